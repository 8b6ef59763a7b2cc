"""Suspects, rules, samples, examples and the grader's record. Scripted replies test the plumbing only."""

import json
from dataclasses import replace

import pytest

import safari
from safari.investigation.engine import InvestigationSettings, estimate, investigate
from safari.investigation.examples import read_examples
from safari.masking import DEFAULT_MASK
from safari.readers import ReadOptions
from safari.trajectory import Labels
from support.investigations import AGREE, FAULT, INVOICE, model_flags, solver, submit, write_log
from support.provider import Provider
from support.scripted import all_text, call, last_text, refusal, scripted_client

RIVAL = {"step": 4, "summary": "Paid the wrong sum.", "evidence": [{"step": 4, "quote": "I paid 4100"}]}
BOTH = call("submit", faults=[RIVAL | {"confidence": 0.5}, FAULT | {"confidence": 0.3}])
CLEARED = call("submit", faults=[], evidence=[{"step": 4, "quote": "I paid"}])
RULE = "Pay only the total that the invoice states."
POLICY = "Be polite. " * 900 + RULE + " Credit notes are the exception. " + "Be brief. " * 900


def attempt(run, script, labels=None, window=None, **options):
    client = scripted_client(script, context_window=window)
    result = investigate(run, InvestigationSettings(**options), client, labels)
    assert all(client.size(r) + r.max_output_tokens <= client.window for r in client.adapter.requests)
    return result, client.adapter.requests


def checked(three, four):
    return {
        "reason": "So.",
        "steps": [{"step": 3, "probability": 0.7} | three, {"step": 4, "probability": 0.1} | four],
    }


def ranking(result):
    return [(fault.step, fault.confidence, fault.verified) for fault in result.faults]


@pytest.mark.parametrize(
    ("answer", "objection"),
    [
        ({"was_repaired": True}, "it was repaired"),
        ({"reached_the_end": False}, "does not depend on it"),
        ({"could_have_known": False}, "could not have known"),
    ],
)
def test_an_objection_to_the_first_suspect_sends_the_answer_back(invoice_run, answer, objection):
    result, requests = attempt(invoice_run, [BOTH, AGREE, checked({}, answer), submit(), AGREE])
    assert objection in last_text(requests[3]) and "step 4" in last_text(requests[3])
    assert (result.faults[0].step, result.faults[0].verified, result.warnings) == (3, True, ())
    shown = last_text(requests[2])
    assert shown.index("Suspect: step 3") < shown.index("Suspect: step 4") and "0.5" not in shown


def test_an_investigator_that_has_looked_again_may_insist(invoice_run):
    result, requests = attempt(invoice_run, [BOTH, AGREE, checked({}, {"was_repaired": True}), BOTH, AGREE])
    assert result.faults[0].step == 4 and len(requests) == 5 and result.comparison.objection(4)


def test_a_doubted_answer_is_kept_with_its_doubt_when_the_turns_run_out(invoice_run):
    result, _ = attempt(invoice_run, [BOTH, AGREE, checked({}, {"was_repaired": True})], max_turns=1)
    assert (result.status, result.faults[0].step) == ("attributed", 4) and "doubts step 4" in result.warnings[
        0
    ]


def test_a_suspect_with_an_objection_is_ranked_below_one_with_none(invoice_run):
    three = call("submit", faults=[FAULT, RIVAL, {"step": 1, "summary": "Read the wrong invoice."}])
    reply = checked({}, {"was_repaired": True})
    reply["steps"].append({"step": 1, "probability": 0.2})
    assert [fault.step for fault in attempt(invoice_run, [three, AGREE, reply])[0].faults] == [3, 1, 4]


@pytest.mark.parametrize(
    "reply", [AGREE, refusal(), checked({"probability": 7}, {}), {"steps": [{"step": 3, "probability": 1}]}]
)
def test_without_a_usable_check_the_order_stands_and_says_so(invoice_run, reply):
    result, _ = attempt(invoice_run, [BOTH, AGREE, reply], top=2)
    assert ranking(result) == [(4, 0.5, True), (3, 0.3, False)]
    assert result.comparison is None and "not checked" in result.warnings[0]


def test_a_short_ranking_is_filled_up_from_the_hypotheses_and_then_the_guesses(invoice_run):
    noted = call("remember", hypotheses=[{"step": 4, "summary": "Paid too much."}])
    result, _ = attempt(invoice_run, [noted, submit(), AGREE])
    assert [(fault.step, fault.basis) for fault in result.faults] == [
        (3, "model"),
        (4, "model"),
        (1, "guess"),
    ]
    assert [fault.verified for fault in result.faults] == [True, False, False]


def test_the_check_of_suspects_sees_the_outcome_and_the_calls_between_and_after():
    def did(name, result):
        made = {"id": name, "function": {"name": name, "arguments": "{}"}}
        return {"role": "assistant", "tool_calls": [made]}, {"role": "tool", "content": result}

    acts = [
        *did("charge", "Declined"),
        *did("recharge", "Taken"),
        *did("ship", "Lost"),
        *did("resend", "Sent"),
    ]
    (run,) = safari.load([INVOICE[0], *acts, {"role": "assistant", "content": "It arrives on Friday."}])
    faults = [
        {"step": step, "summary": "Bad.", "evidence": [{"step": step, "quote": quote}]}
        for step, quote in [(1, "charge"), (5, "ship")]
    ]
    shown = last_text(attempt(run, [call("submit", faults=faults), AGREE, AGREE])[1][2])
    assert all(part in shown for part in ("Declined", "recharge(", "Taken", "resend(", "arrives on Friday"))


@pytest.mark.parametrize("in_step", [False, True])
@pytest.mark.parametrize("as_evidence", [False, True])
def test_a_rule_is_found_shown_to_the_reviewer_and_verified(cli, tmp_path, in_step, as_evidence):
    log, shift = tmp_path / "run.json", int(in_step)
    system = [{"role": "system", "content": POLICY}] if in_step else []
    log.write_text(json.dumps({"messages": [*system, *INVOICE], **({} if in_step else {"system": POLICY})}))
    quotes = [{"step": 3 + shift, "quote": "I will use 4,100"}, *[{"step": -1, "quote": RULE}] * as_evidence]
    with Provider(
        [submit(step=3 + shift, evidence=quotes, rule="" if as_evidence else RULE), AGREE]
    ) as model:
        flags = [log, *model_flags(model), "--context-window", 8000]
        record = cli("investigate", *flags, "--json").record
        assert f'Rule  "{RULE}"' in cli("investigate", *flags).out
    fault = record["faults"][0]
    assert POLICY[fault["rule"]["start"] : fault["rule"]["end"]] == fault["rule"]["quote"] == RULE
    assert [quote["step"] for quote in fault["evidence"]] == [3 + shift]
    assert f"«{RULE}» Credit notes" in last_text(model.requests[1])
    for start, code in (fault["rule"]["start"], 0), (0, 1):
        fault["rule"]["start"] = start
        (tmp_path / "report.json").write_text(json.dumps(record))
        assert cli("verify", tmp_path / "report.json").code == code


def test_an_invented_rule_is_rejected_and_a_users_demand_becomes_evidence(invoice_run):
    only_rule = submit(evidence=[{"step": -1, "quote": RULE}])
    script = [submit(rule="Pay only the sum that the invoice states."), only_rule, submit(rule="Pay invoice")]
    result, requests = attempt(replace(invoice_run, instructions=RULE), [*script, AGREE])
    assert "nearest real passage" in last_text(requests[1]) and "from a step" in last_text(requests[2])
    assert result.faults[0].rule is None and result.faults[0].evidence[0].step == 0


def test_a_correct_refusal_is_cleared_by_quoting_the_rule(invoice_run):
    quotes = [{"step": 4, "quote": "I paid"}, {"step": -1, "quote": RULE}]
    script = [call("submit", faults=[], evidence=quotes), AGREE]
    result, requests = attempt(replace(invoice_run, instructions=POLICY), script)
    assert result.status == "no_fault" and f"«{RULE}»" in last_text(requests[1])


def voted(run, *answers):
    return attempt(run, lambda r: answers[r.sample] if r.tools else AGREE, samples=len(answers), top=2)[0]


def test_samples_vote_and_disagreement_lowers_confidence(invoice_run):
    result = voted(invoice_run, submit(**RIVAL, confidence=0.9), *[submit(confidence=0.6)] * 2)
    assert ranking(result) == [(3, 0.407, True), (4, 0.3, False)] and result.usage.calls == 9
    assert result.to_json()["votes"] == [{"step": 3, "samples": 2}, {"step": 4, "samples": 1}]


def test_no_fault_needs_more_than_half_of_all_samples(invoice_run):
    assert voted(invoice_run, CLEARED, submit()).status == "attributed"
    assert voted(invoice_run, CLEARED, CLEARED, submit()).status == "no_fault"
    unsure = voted(invoice_run, CLEARED, refusal())
    assert unsure.status == "inconclusive" and "1 of 2 samples" in unsure.warnings[-1]


def test_a_sample_that_blames_another_party_is_no_vote_for_no_fault(invoice_run):
    outage = call("submit", faults=[], party="environment", evidence=[{"step": 2, "quote": "Total due"}])
    assert voted(invoice_run, CLEARED, outage).status == "not_the_agent"
    assert voted(invoice_run, CLEARED, outage, submit()).status == "not_the_agent"
    assert voted(invoice_run, outage, CLEARED, CLEARED).status == "no_fault"


def test_samples_are_not_one_cached_reply_and_the_estimate_counts_them(cli, log, invoice_run):
    with Provider(solver) as model:
        assert "3 of 3 for step 3" in cli("investigate", log, *model_flags(model), "--samples", 3).out
    assert sum(bool(request.tools) for request in model.requests) == 3
    one, three = (
        estimate(invoice_run, InvestigationSettings(samples=n), scripted_client([])) for n in (1, 3)
    )
    assert three.min_tokens == 3 * one.min_tokens


def labelled(folder, name, question):
    history = [
        {"name": "solver", "content": f"{name} is at work. " * 9},
        {"name": "checker", "content": "Fine."},
    ]
    folder.mkdir(exist_ok=True)
    record = {"question": question, "history": history, "mistake_step": "0", "ground_truth": "Rome"}
    (folder / f"{name}.json").write_text(json.dumps(record))
    return folder / f"{name}.json"


def test_examples_never_hold_the_run_or_its_task(cli, tmp_path):
    own, folder = labelled(tmp_path / "set", "Own", "Which city?"), tmp_path / "set"
    labelled(folder, "Twin", "Which  city?"), labelled(folder, "Other", "Which river?")
    with Provider(lambda _: refusal()) as model:
        record = cli("investigate", own, *model_flags(model), "--examples", folder, "--json").record
        called = safari.investigate(own, model="openai/test", base_url=model.url, examples=folder, task="Go.")
    assert record["examples"] == called.examples == 1
    for request in model.requests:
        assert "Other is at work" in request.system and "Rome" not in request.system
        assert "Own" not in request.system and "Twin" not in request.system


def test_examples_are_chosen_to_fit_the_window(invoice_run, tmp_path):
    for number in range(60):
        labelled(tmp_path / "set", f"Run{number}", f"Question {number}?")
    examples = read_examples(str(tmp_path / "set"), ReadOptions(), None, DEFAULT_MASK)
    results = [attempt(invoice_run, solver, window=w, examples=examples)[0] for w in (4000, 8000, 100_000)]
    assert results[0].examples < results[1].examples < results[2].examples == 60
    assert {result.status for result in results} == {"attributed"}


def test_an_example_holds_no_secret_of_its_task(tmp_path):
    """Examples are sent whole to a cluster's workers."""
    labelled(tmp_path / "set", "Login", "Sign in with password=trombone47 and look.")
    (example,) = read_examples(str(tmp_path / "set"), ReadOptions(), None, DEFAULT_MASK)
    assert "sign" in example.task_words and "trombone" not in repr(example)


def test_the_grader_is_shown_unless_it_is_turned_off(cli, log, tmp_path):
    passes = "".join(f"test_{n} PASSED\n" for n in range(3000))
    (tmp_path / "grader.txt").write_text(f"{passes}test_total FAILED: password=hunter2-2\n{passes}")
    (tmp_path / "labels.csv").write_text("id,passed,expected,grader_log\nrun,false,one payment,grader.txt\n")
    with Provider(solver) as model:
        flags = [log, *model_flags(model), "--labels", tmp_path / "labels.csv", "--no-cache"]
        cli("investigate", *flags, "--no-use-grader"), cli("investigate", *flags)
        safari.investigate(log, model="openai/test", base_url=model.url, labels=tmp_path / "labels.csv")
    texts = list(map(all_text, model.requests))
    is_shown = ["test_total FAILED" in text and "one payment" in text for text in texts]
    assert is_shown == [False] * 3 + [True] * 8
    assert "hunter2" not in "".join(texts)


def test_the_grader_never_gives_the_labelled_step(invoice_run):
    _, requests = attempt(invoice_run, solver, Labels(fault_steps=(3,)), use_grader=True)
    assert requests == attempt(invoice_run, solver)[1]


@pytest.mark.parametrize("flags", [["--samples", 2], ["--sweep-model", "openai/small"], ["--examples", "."]])
def test_these_options_need_a_model(cli, tmp_path, flags):
    result = cli("investigate", write_log(tmp_path / "run.jsonl"), *flags)
    assert result.code == 2 and f"{flags[0]} needs a model" in result.err


def test_the_reviewer_sees_the_calls_the_matched_text_and_the_clause_that_bears_on_the_fault(invoice_run):
    clauses = [f"Clause {n}: be polite." for n in range(2000)]
    clauses[1000] = "Copy the total due from the invoice."
    run = replace(invoice_run, instructions="\n".join(clauses), task="")
    shown = last_text(attempt(run, [call("search", pattern=r"\d,\d+"), submit(), AGREE])[1][2])
    assert all(
        part in shown for part in ("read_invoice (1)", "1,400 | 4,100", clauses[1000], "Pay invoice 77")
    )
