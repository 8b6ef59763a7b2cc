"""The grader's output, whose fault it is, and `--ask`. Scripted replies test the plumbing only."""

import pytest

import safari
from safari.investigation.engine import InvestigationSettings, investigate
from safari.trajectory import Labels
from support.investigations import AGREE, DOUBT, FAULT, INVOICE, in_the_loop, model_flags, submit, write_log
from support.jobs import atif, harbor_trial
from support.provider import Provider
from support.scripted import all_text, call, last_text, refusal, scripted_client

OUTPUT = "Setting up.\nrun-tests.sh: line 4: pytest: command not found\n"
PROOF = [{"step": -2, "quote": "pytest: command not found"}]
BROKEN = call("submit", faults=[], party="grader", answer="No test ran.", evidence=PROOF)
SESSION = [
    {"role": "user", "content": "Add a migration that renames the orders table."},
    {"role": "assistant", "content": "I wrote the migration. It drops the old table first."},
    {"role": "user", "content": "Next, change the colour of the login button to green."},
    {"role": "assistant", "content": "The button is green now."},
]


def attempt(run, script, labels=None, **options):
    client = scripted_client(script)
    return investigate(run, InvestigationSettings(**options), client, labels), client.adapter.requests


def graded(run, script):
    return attempt(run, script, Labels(passed=False, grader_log=OUTPUT), use_grader=True)


def test_the_graders_output_is_first_read_in_a_call_without_the_run(invoice_run):
    result, (diagnosis, first, *_) = graded(invoice_run, ["The tests never started.", submit(), AGREE])
    assert "command not found" in last_text(diagnosis) and "4,100" not in all_text(diagnosis)
    assert not diagnosis.tools and "The tests never started." in last_text(first)
    assert result.diagnosis == "The tests never started."


def test_a_fault_can_quote_the_grader_and_say_where_it_showed(invoice_run):
    answer = submit(evidence=[*FAULT["evidence"], *PROOF], showed_at=4)
    result, requests = graded(invoice_run, ["Read.", answer, AGREE])
    fault, (quote,) = result.faults[0], result.faults[0].grader_evidence
    assert OUTPUT[quote.start : quote.end] == quote.quote and "«pytest: command" in last_text(requests[2])
    assert (result.party, fault.party, fault.showed_at) == ("agent", "agent", 4)


def test_an_invented_quote_of_the_grader_is_rejected(invoice_run):
    invented = call("submit", faults=[], party="grader", evidence=[{"step": -2, "quote": "the disk is full"}])
    _, requests = graded(invoice_run, ["Read.", invented, BROKEN, AGREE])
    assert "does not contain" in last_text(requests[2])


def test_when_the_fault_is_anothers_no_step_of_the_agent_is_blamed(invoice_run):
    muddled = call("submit", faults=[FAULT], party="environment")
    result, _ = attempt(invoice_run, [muddled, AGREE])
    assert (result.status, result.party, result.faults) == ("not_the_agent", "environment", ())
    assert [quote.step for quote in result.party_evidence] == [2, 3]


def test_the_claim_against_another_party_must_pass_the_evaluator(invoice_run):
    result, requests = graded(invoice_run, ["Read.", BROKEN, DOUBT, submit(), AGREE])
    assert "not of a choice that the agent made" in last_text(requests[2]) and result.status == "attributed"


@pytest.mark.parametrize(("gate", "code"), [([], 0), (["--fail-on", "fault"], 3)])
def test_not_the_agent_passes_no_gate(cli, tmp_path, gate, code):
    (tmp_path / "grader.txt").write_text(OUTPUT)
    (tmp_path / "labels.csv").write_text("id,passed,grader_log\nrun,false,grader.txt\n")
    with Provider(in_the_loop(lambda _: BROKEN)) as model:
        flags = [
            write_log(tmp_path / "run.jsonl"),
            *model_flags(model),
            "--labels",
            tmp_path / "labels.csv",
            *gate,
        ]
        shown, record = cli("investigate", *flags), cli("investigate", *flags, "--json").record
    assert shown.code == code and "The fault is the grader's. No test ran." in shown.out
    assert (record["status"], record["party"], record["faults"]) == ("not_the_agent", "grader", [])
    assert [(quote["step"], quote["quote"]) for quote in record["party_evidence"]] == [
        (None, PROOF[0]["quote"])
    ]


def test_a_quote_across_a_gap_of_the_fold_counts_as_two(invoice_run):
    result, _ = attempt(
        invoice_run, [submit(evidence=[{"step": 3, "quote": "I will … as the total"}]), AGREE]
    )
    assert [quote.quote for quote in result.faults[0].evidence] == ["I will", "as the total"]


def test_a_rule_that_is_also_evidence_is_printed_once(cli, tmp_path):
    rule = "Pay only the total that the invoice states."
    log = write_log(tmp_path / "run.jsonl", [{"role": "system", "content": rule}, *INVOICE])
    quotes = [{"step": 4, "quote": "I will use 4,100"}, {"step": 0, "quote": rule}]
    with Provider([submit(step=4, evidence=quotes, rule=rule), AGREE]) as model:
        assert cli("investigate", log, *model_flags(model)).out.count(rule) == 1


def answering(words):
    fault = {"step": 1, "summary": "It drops the table.", "evidence": [{"step": 1, "quote": "drops the old"}]}
    return call("submit", faults=[fault], answer=words)


def test_ask_finds_the_request_and_answers_in_words():
    (run,) = safari.load(SESSION)
    words = 'At step 1 the agent said "It drops the old table first", which lost the orders.'
    result, requests = attempt(run, [{"request": 1}, answering(words), AGREE], ask="production lost its data")
    assert "Request 2: Next, change" in last_text(requests[0])
    opening = last_text(requests[1])
    assert "production lost its data" in opening and "The button is green" not in opening
    assert "change the colour" in opening  # what the user said next may be a correction
    assert (result.request.number, result.answer, result.coverage.turns) == (1, words, 1)


def test_an_answer_may_not_invent_a_quote():
    (run,) = safari.load(SESSION)
    script = [
        {"request": 1},
        answering('It said "I have made a full backup of the table".'),
        answering("It did."),
        AGREE,
    ]
    result, requests = attempt(run, script, ask="why?")
    assert "is in no step that you cite" in last_text(requests[2]) and result.answer == "It did."


def test_with_no_model_ask_finds_the_request_by_its_words(cli, tmp_path):
    log = write_log(tmp_path / "run.jsonl", SESSION)
    record = cli("investigate", log, "--ask", "the migrations broke prod", "--json").record
    assert (record["request"]["number"], record["answer"]) == (1, None)


def test_an_empty_reply_can_be_quoted():
    (run,) = safari.load([*INVOICE[:3], {"role": "assistant", "content": ""}])
    answer = call("submit", faults=[], party="provider", evidence=[{"step": 3, "quote": "(empty)"}])
    result, requests = attempt(run, [answer, AGREE])
    assert (result.status, result.party_evidence[0].quote) == ("not_the_agent", "")
    assert "«(empty)»" in last_text(requests[1]) and "empty last reply" in last_text(requests[1])


def test_a_secret_that_only_the_grader_or_the_question_names_is_masked_where_it_recurs(cli, tmp_path):
    secret, asked = "Zq8vLm2Xw9Rt4Kp7", "Hy6nTc3Vb8Qs5Jd2"
    output = f"export DB_PASSWORD={secret}\nusing {secret}\ntest.sh: line 9: {secret}: command not found\n"
    trial, page = harbor_trial(tmp_path / "job", "sum", 0, output=output), tmp_path / "page.html"
    answer = call("submit", faults=[], party="grader", evidence=[{"step": -2, "quote": "command not found"}])
    with Provider(in_the_loop(lambda _: answer)) as model:
        ask = f"With API_TOKEN={asked} it broke. Is {asked} wrong?"
        done = cli("investigate", trial, *model_flags(model), "--ask", ask, "--json", "--html", page)
    assert done.record["status"] == "not_the_agent" and not done.record["run"]["graded"]
    for text in done.out, done.err, page.read_text(), str(model.bodies):
        assert secret not in text and asked not in text
    (report := tmp_path / "report.jsonl").write_text(done.out)
    assert cli("verify", report).code == 0


@pytest.mark.parametrize(("passed", "code"), [("true", 0), ("false", 3)])
def test_a_failed_run_that_the_model_clears_passes_no_gate(cli, tmp_path, passed, code):
    (labels := tmp_path / "labels.csv").write_text(f"id,passed\nrun,{passed}\n")
    cleared = call("submit", faults=[], evidence=[{"step": 4, "quote": "I paid"}])
    with Provider(in_the_loop(lambda _: cleared)) as model:
        flags = [*model_flags(model), "--labels", labels, "--fail-on", "fault"]
        done = cli("investigate", write_log(tmp_path / "run.jsonl"), *flags)
    assert done.code == code and ("recorded as failed" in done.err) == bool(code)


def test_an_earlier_request_that_ask_finds_does_not_get_the_sessions_outcome(cli, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("id,passed\nrun,true\n")
    with Provider([{"request": 1}, answering("It drops the table."), AGREE]) as model:
        flags = [*model_flags(model), "--labels", labels, "--ask", "the migration broke prod", "--json"]
        run = cli("investigate", write_log(tmp_path / "run.jsonl", SESSION), *flags).record["run"]
    assert (run["request"], run["passed"]) == (1, None) and "The run passed" not in str(model.bodies)


def test_each_request_has_a_memory_of_its_own(cli, tmp_path):
    cleared = call("submit", faults=[], evidence=[{"step": 3, "quote": "is green"}])
    noting = call("remember", notes="The table is gone.")
    log, memory = write_log(tmp_path / "run.jsonl", SESSION), tmp_path / "memory.json"
    with Provider(in_the_loop([noting, answering(""), cleared, answering("")])) as model:
        flags = [log, *model_flags(model), "--memory", memory, "--json", "--request"]
        records = [cli("investigate", *flags, number).record for number in (1, 2, 1)]
    assert [len(record["memory"]["notes"]) for record in records] == [1, 0, 1]
    assert not any(record["warnings"] for record in records)


def test_a_trial_with_no_log_gets_no_command_to_show_it(cli, tmp_path):
    trial = harbor_trial(tmp_path, "sum", None, log=False, output="", raised=("RuntimeError", "no image"))
    shown = cli("investigate", trial).out
    assert "never started" in shown and "Next:" not in shown


def test_the_user_is_told_where_the_model_lacks_a_trials_task(cli, tmp_path):
    log = atif()
    trial = harbor_trial(tmp_path, "sum", 0, log=log | {"steps": log["steps"][1:]})
    with Provider(lambda _: refusal()) as model:
        assert "give it with --task" in cli("investigate", trial, *model_flags(model)).err
        assert "--task" not in cli("investigate", trial, *model_flags(model), "--task", "Sum.").err


def test_a_batchs_line_does_not_say_a_findings_title_twice(cli, tmp_path):
    for task in "sum", "count":
        harbor_trial(tmp_path, task, 0, output=OUTPUT)
    assert cli("investigate", tmp_path).out.splitlines()[0].lower().count("the grader ran no") == 1


def test_a_search_also_finds_the_graders_output(invoice_run):
    _, requests = graded(invoice_run, ["Read.", call("search", pattern="not found"), BROKEN, AGREE])
    assert "read_segment(start=-2)" in last_text(requests[2]) and "pytest: command" in last_text(requests[2])
