import json
import random
from math import exp, log, sqrt
from pathlib import Path
from statistics import fmean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pytest import approx

import safari
from safari.learning.credit.advantages import flat_advantages, turn_advantages
from safari.learning.credit.gradients import RankMeter, RankSettings, effective_rank, sample_turns
from safari.masking import NO_MASK, Mask
from support.investigations import INVOICE, write_log
from support.saved_results import attributed, offline, replayed, save
from support.tiny_models import tiny_model

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "schemas" / "learn-credit.json").read_text())
ONE_OF_TWO = 0.5 / (sqrt(0.5) + 1e-4)  # the advantage of the pass, in a group of a pass and a failure
SECRET = "sk-ant-api03-" + "Zx9Qw7Er5Ty3Ui1Op0As2Df4Gh6Jk8Lm" * 2


def chat(turns=4, opening="Go."):
    """The agent speaks at steps 1, 3, 5 and so on."""
    said = [(opening if n == 0 else f"And then {n}?", f"Reply number {n}.") for n in range(turns)]
    return [
        {"role": r, "content": t} for pair in said for r, t in zip(("user", "assistant"), pair, strict=True)
    ]


def trial(id, task="t", messages=None, **outcome):
    return {"id": id, "task_id": task, "messages": messages or chat(), **outcome}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*trials):
    return {run.id: run for run in safari.load(write_log(Path("runs.jsonl"), trials))}


def report(*records):
    return "--report", save(Path("report.json"), *records), "--trust", "model", "--trust", "finding"


@pytest.fixture
def credit(cli):
    def lines(*flags, code=0, paths=("runs.jsonl",)):
        done = cli("learn", "credit", *paths, *flags, "--json")
        assert done.code == code, done.err
        for record in done.records:
            Draft202012Validator(SCHEMA).validate(record)
        return {record["run"]["id"]: record for record in done.records}

    return lines


@pytest.fixture
def pair():
    return write(trial("good", passed=True), trial("bad", passed=False))


def values(record):
    return [step["advantage"] for step in record["steps"]]


def test_flat_advantages_by_hand():
    # The mean is 1/4, and the sample's deviation is sqrt((9/16 + 3/16) / 3) = 1/2.
    assert flat_advantages([1, 0, 0, 0]) == approx([0.75 / 0.5001, *[-0.25 / 0.5001] * 3], abs=1e-12)
    assert flat_advantages([0.1] * 3) == [0, 0, 0]
    assert flat_advantages([1]) == [0]


def test_turn_advantages_by_hand():
    assert turn_advantages(-0.5, 4, 1) == [0, -2, 0, 0]
    assert turn_advantages(-1, 4, 1, 0.75) == [-0.25, -3.25, -0.25, -0.25]
    assert turn_advantages(0.5, 3, 0) == [0, 0.75, 0.75]
    assert turn_advantages(-0.5, 1, 0) == [-0.5]
    assert turn_advantages(-0.5, 2, None) == [-0.5, -0.5]


@given(st.floats(-5, 5), st.integers(1, 300), st.floats(0, 1), st.data())
def test_the_mean_and_the_sign_are_kept_and_the_blamed_turn_is_lowest(advantage, turns, share, data):
    blamed = data.draw(st.integers(0, turns - 1))
    found = turn_advantages(advantage, turns, blamed, share)
    assert fmean(found) == approx(advantage, abs=1e-12)
    assert found[blamed] == min(found)
    assert all(value * advantage >= 0 for value in found)


@given(st.lists(st.floats(-10, 10), min_size=2, max_size=12), st.randoms(use_true_random=False))
def test_flat_advantages_follow_the_formula_in_any_order(rewards, shuffler):
    found = flat_advantages(rewards)
    assert found == approx([(r - fmean(rewards)) / (stdev(rewards) + 1e-4) for r in rewards], abs=1e-9)
    order = shuffler.sample(range(len(rewards)), len(rewards))
    assert flat_advantages([rewards[n] for n in order]) == [found[n] for n in order]


def test_the_order_of_the_runs_does_not_matter(credit):
    shuffler, seen = random.Random(0), []
    trials = [trial(f"r{n}", f"t{n % 5}", chat(2 + n % 3), reward=shuffler.random() * 0.9) for n in range(20)]
    for _ in range(3):
        shuffler.shuffle(trials)
        lines = credit(*report(*(replayed(run, 3) for run in write(*trials).values())))
        assert list(lines) == [each["id"] for each in trials]
        seen.append({id: (line["advantage"], line["steps"], line["group"]) for id, line in lines.items()})
    assert seen[0] == seen[1] == seen[2]
    assert any(len(set(values(line))) > 1 for line in lines.values())


def test_with_no_report_a_run_is_flat_even_if_it_has_a_finding(credit):
    runs = write(trial("good", passed=True), trial("bad", messages=INVOICE, passed=False))
    bad = credit()["bad"]
    assert (bad["run"]["task_id"], bad["run"]["passed"], bad["label"]) == ("t", False, None)
    assert [step["step"] for step in bad["steps"]] == [1, 3, 4]
    assert values(bad) == [bad["advantage"]] * 3 == approx([-ONE_OF_TWO] * 3)
    bad = credit(*report(offline(runs["bad"])))["bad"]
    assert (values(bad), bad["label"]["source"]) == (approx([0, -3 * ONE_OF_TWO, 0]), "finding")


@pytest.mark.parametrize(
    ("trust", "blamed"),
    [
        ((), {"r"}),
        (("model",), {"r", "m"}),
        (("finding",), {"r", "f"}),
        (("model", "finding"), {"r", "m", "f"}),
    ],
)
def test_blame_moves_only_where_replay_confirms_it_unless_more_is_trusted(trust, blamed, credit):
    failed = [trial(name, messages=INVOICE if name == "f" else None, passed=False) for name in "rmf"]
    runs = write(trial("good", passed=True), *failed)
    saved = save(Path("report.json"), replayed(runs["r"], 3), attributed(runs["m"], 3), offline(runs["f"]))
    lines = credit("--report", saved, *(f"--trust={source}" for source in trust))
    assert {id for id, line in lines.items() if len(set(values(line))) > 1} == blamed
    assert {id for id, line in lines.items() if line["label"]} == blamed
    assert {id for id, line in lines.items() if line["unused_label"]} == {"r", "m", "f"} - blamed
    from_python = safari.credit("runs.jsonl", report=saved, trust=trust)
    assert [run.to_json()["steps"] for run in from_python.runs] == [line["steps"] for line in lines.values()]


def test_unused_labels_are_counted_with_what_to_do(cli):
    runs = write(*(trial(name, messages=INVOICE, passed=name == "a") for name in "abcd"))
    records = [attributed(runs[name], 4) for name in "abc"]  # the one of the passing run could move nothing
    saved = save(Path("report.json"), *records, offline(runs["d"]))
    said = " ".join(cli("learn", "credit", "runs.jsonl", "--report", saved).err.split())
    assert "3 labels were left unused (2 by a model, 1 by a finding)" in said
    assert "safari replay" in said and "--trust finding --trust model" in said
    assert safari.credit("runs.jsonl", report=saved, trust="finding").runs[1].label.step == 3


def test_trust_needs_a_known_source_and_a_report(cli, pair):
    assert "not 'guess'" in cli("learn", "credit", "runs.jsonl", "--trust", "guess").err
    with pytest.raises(safari.UsageError, match="needs --report"):
        safari.credit("runs.jsonl", trust="model")


def test_each_message_is_masked_once_and_with_the_users_patterns(monkeypatch):
    write(*(trial(name, messages=chat(20, "I am K-2071."), passed=name == "a") for name in "ab"))
    masked, mask_json = [], Mask.json
    monkeypatch.setattr(Mask, "json", lambda mask, *given: masked.append(given[0]) or mask_json(mask, *given))
    assert safari.credit("runs.jsonl", output="o.jsonl", mask=r"K-\d+").rows == 40
    assert masked.count(chat()[1]) == 2
    assert "K-2071" not in Path("o.jsonl").read_text()


def test_a_guess_leaves_the_run_flat(credit, pair):
    bad = credit(*report(offline(pair["bad"])))["bad"]
    assert values(bad) == approx([-ONE_OF_TWO] * 4)
    assert bad["label"] is None and "guesses" in bad["reason"]


def test_replay_moves_the_measured_fall_and_outranks_a_model(credit, pair):
    by_model = save(Path("model.json"), attributed(pair["bad"], 5))
    assert values(credit("--report", by_model, "--trust", "model")["bad"]) == approx(
        [0, 0, -4 * ONE_OF_TWO, 0]
    )
    bad = credit(*report(replayed(pair["bad"], 3, redo=7, keep=1)), "--report", by_model)["bad"]
    assert values(bad) == approx([-ONE_OF_TWO * each for each in (0.4, 2.8, 0.4, 0.4)])
    assert (bad["label"]["source"], bad["label"]["fall"]) == ("replay", approx(0.6))


def test_a_passing_run_is_not_blamed_even_below_the_mean(credit):
    runs = write(trial("slow", passed=True, reward=2), trial("quick", passed=True, reward=3))
    slow = credit(*report(attributed(runs["slow"], 3)))["slow"]
    assert (values(slow), slow["label"]) == (approx([-ONE_OF_TWO] * 4), None)


def test_a_failed_run_is_not_rewarded_for_its_mistake(credit):
    runs = write(trial("near", passed=False, reward=0.5), trial("far", passed=False, reward=0))
    near, advantage = credit(*report(attributed(runs["near"], 3)))["near"], 0.25 / (sqrt(0.125) + 1e-4)
    assert (near["reward"], values(near)) == (0.5, approx([n * advantage / 3 for n in (4, 0, 4, 4)]))


def test_a_step_of_the_users_is_not_blamed_on_the_agent(credit, pair):
    bad = credit(*report(attributed(pair["bad"], 2)))["bad"]
    assert (values(bad), bad["label"]) == (approx([-ONE_OF_TWO] * 4), None)


def test_a_changed_log_stays_flat_with_a_warning(credit, pair):
    flags = report(attributed(pair["bad"], 3))
    write(trial("good", passed=True), trial("bad", messages=chat(opening="Stop."), passed=False))
    bad = credit(*flags)["bad"]
    assert values(bad) == approx([-ONE_OF_TWO] * 4)
    assert "the log has changed" in bad["warnings"][0]


def test_groups_with_no_gradient_are_counted(credit, cli):
    outcomes = {"won": [1, 1], "lost": [0, 0], "alone": [0], "mixed": [0, 1]}
    runs = write(*(trial(f"{t}{n}", t, reward=r) for t in outcomes for n, r in enumerate(outcomes[t])))
    flags = report(attributed(runs["lost0"], 3), attributed(runs["mixed0"], 3))
    lines = credit(*flags)
    counts = {
        "total": 4,
        "no_gradient": 3,
        "all_passed": 1,
        "none_passed": 1,
        "equal_rewards": 0,
        "single_run": 1,
    }
    assert [line["groups"] for line in lines.values()] == [counts] * 7
    assert values(lines["lost0"]) == [0] * 4
    shown = cli("learn", "credit", "runs.jsonl", *flags).out
    assert "7 runs in 4 groups, of which 3 give no gradient." in shown
    assert "1 by a model" in shown and "-2.83 · each other turn +0.00" in shown


def test_every_run_is_accounted_for(credit, cli):
    write(trial("good", reward=1), trial("bad", reward=0), trial("ungraded"), trial("stray", None, reward=0))
    lines = credit(code=3, paths=["runs.jsonl", "missing.jsonl"])
    assert [line["status"] for line in lines.values()] == [
        "ok",
        "ok",
        "inconclusive",
        "inconclusive",
        "error",
    ]
    assert (lines["ungraded"]["reason"], lines["stray"]["reason"]) == (
        "it has no outcome",
        "it has no task id",
    )
    assert lines["good"]["advantage"] == approx(ONE_OF_TWO)
    done = cli("learn", "credit", "runs.jsonl", "missing.jsonl")
    assert all(name in done.err for name in ("#ungraded", "#stray", "missing.jsonl"))


def test_a_run_that_is_given_twice_counts_once(pair):
    result = safari.credit([".", "runs.jsonl"])
    assert [run.advantage for run in result.runs] == approx([ONE_OF_TWO, -ONE_OF_TWO])
    assert "given twice" in result.warnings[0]


def test_labels_give_tasks_and_replace_rewards(credit):
    write(trial("a", None, reward=0.2), trial("b", None))
    Path("labels.csv").write_text("id,passed,task\na,true,7\nb,false,7\n")
    a = credit("--labels", "labels.csv")["a"]
    assert (a["reward"], a["run"]["task_id"], a["advantage"]) == (1, "7", approx(ONE_OF_TWO))


def test_labels_give_rewards_and_their_unused_rows_are_pointed_out():
    write(trial("a", passed=True), trial("b"), trial("c"))
    Path("labels.csv").write_text("id;reward\na;0\nb;0,5\nc;1\ntypo;1\n")
    result = safari.credit("runs.jsonl", labels="labels.csv")
    assert [(run.reward, run.run.passed) for run in result.runs] == [(0, False), (0.5, None), (1, True)]
    assert "no run fits 1 of its 4 rows, such as 'typo' on line 5" in result.warnings[0]


def test_a_copy_of_a_file_is_pointed_out(pair, cli):
    Path("second.jsonl").write_bytes(Path("runs.jsonl").read_bytes())
    assert cli("learn", "credit", ".").err.count("second.jsonl is a copy of") == 1
    done = cli("learn", "credit", ".", "--quiet")
    assert (done.code, done.out, done.err) == (0, "", "")


def test_a_greeting_has_no_row_and_masking_can_be_turned_off(cli):
    messages = [{"role": "assistant", "content": "Hi!"}, *chat(1, SECRET)]
    write(trial("good", messages=messages, passed=True), trial("bad", messages=messages, passed=False))
    assert cli("learn", "credit", "runs.jsonl", "-o", "o.jsonl", "--no-redact").err == ""
    assert Path("o.jsonl").stat().st_mode & 0o077 == 0
    rows = [json.loads(line) for line in Path("o.jsonl").read_text().splitlines()]
    assert [(row["origin"]["step"], row["prompt"]) for row in rows] == [(2, messages[:2])] * 2


def test_tau2_gives_graded_rewards_and_keeps_domains_apart(cli):
    for domain, model, rewards in ("air", "x", [0.5, 0]), ("shop", "x", [1]), ("shop", "y", [1]):
        info = {"environment_info": {"domain_name": domain}, "agent_info": {"llm": model}}
        trials = [trial(f"{domain}{r}", "0", reward_info={"reward": r}) for r in rewards]
        Path(f"{domain}-{model}.json").write_text(json.dumps({"info": info, "simulations": trials}))
    result = safari.credit(".")
    assert [(g.task, g.runs, g.mean) for g in result.groups] == [("air/0", 2, 0.25), ("shop/0", 2, 1)]
    assert "different models share a group in 1 of 2 tasks" in result.warnings[0]


def test_a_report_of_other_runs_is_pointed_out(pair, invoice_run):
    (warning,) = safari.credit("runs.jsonl", report=report(offline(invoice_run))[1]).warnings
    assert "none of its results" in warning


def test_rows_hold_each_turn_with_an_advantage_masked(cli):
    messages = [{"role": "user", "content": f"Pay invoice 77 with {SECRET}."}, *INVOICE[1:3], chat()[1]]
    messages[1] = messages[1] | {"name": None}
    runs = write(trial("good", messages=chat(2), passed=True), trial("bad", messages=messages, passed=False))
    for _ in range(2):  # its own earlier rows may be replaced
        assert (
            cli("learn", "credit", "runs.jsonl", *report(attributed(runs["bad"], 1)), "-o", "o.jsonl").code
            == 0
        )
    text = Path("o.jsonl").read_text()
    assert SECRET not in text and not list(Path().glob("*.bak"))
    rows = [json.loads(line) for line in text.splitlines()]
    assert [(row["origin"]["id"], row["origin"]["step"], row["label"]) for row in rows] == [
        ("good", 1, True),
        ("good", 3, True),
        ("bad", 1, False),
    ]
    assert (rows[1]["prompt"], rows[1]["completion"]) == (chat(2)[:3], chat(2)[3:])
    assert (rows[2]["advantage"], rows[2]["origin"]["source"]) == (approx(-2 * ONE_OF_TWO), "model")
    assert rows[2]["completion"][0]["tool_calls"][0]["function"]["arguments"] == {"number": 77}


def test_rows_do_not_replace_a_log(cli, pair):
    before = Path("runs.jsonl").read_text()
    assert cli("learn", "credit", "runs.jsonl", "-o", "runs.jsonl").code == 2
    assert Path("runs.jsonl").read_text() == before


def test_effective_rank_by_hand():
    assert effective_rank([[2, 0, 0], [0, 2, 0]]) == approx(2)
    assert effective_rank([[1, 2], [-2, -4]]) == approx(1)
    assert effective_rank([[3, 0], [0, 1]]) == approx(exp(-0.75 * log(0.75) - 0.25 * log(0.25)))
    assert effective_rank([[0, 0]]) == 0


def test_a_sample_of_turns_has_the_blamed_one_and_the_runs_mean():
    runs = write(trial("good", passed=True), trial("bad", messages=chat(10), passed=False))
    _, bad = safari.credit("runs.jsonl", report=report(replayed(runs["bad"], 19))[1]).runs
    sample = sample_turns(bad, 4)
    assert [(turn.step, weight) for turn, weight in sample] == [(19, 0.1), (3, 0.3), (9, 0.3), (15, 0.3)]
    assert sum(turn.advantage * weight for turn, weight in sample) == approx(bad.advantage)


def test_ranks_match_those_of_whole_gradients(credit):
    folder = tiny_model(Path("tiny"), width=128)  # more weights than the sketch has numbers
    import torch

    def with_call(number):
        call = {"id": "c", "function": {"name": "pay", "arguments": json.dumps({"to": number})}}
        return [*chat(1), chat(2)[2], {"role": "assistant", "tool_calls": [call]}]

    # The runs differ only in their calls, which this model's chat template drops.
    runs = write(*(trial(n * 9, messages=with_call(n * 9), passed=n == "a") for n in "abc"))
    flags = report(attributed(runs["b" * 9], 3))
    lines = credit(*flags, "--local-model", folder)
    rank = lines["a" * 9]["group"]["effective_rank"]
    assert (rank["runs"], rank["turns"], rank["turns_left_out"], rank["turns_cut"]) == (3, 6, 0, 0)

    meter = RankMeter(RankSettings(model=str(folder), max_groups=4, max_turns=4, max_length=512), NO_MASK)
    model, rows = meter._model, {"flat": [], "per_step": []}
    for id, line in lines.items():
        gradients = []
        for step in 1, 3:
            context, reply = meter._chat.turn_ids(with_call(id)[:step], with_call(id)[step], [])
            loss = model(
                torch.tensor([context + reply]), labels=torch.tensor([[-100] * len(context) + reply])
            ).loss
            gradients.append(torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())]))
        rows["flat"].append((line["advantage"] * sum(gradients)).tolist())
        rows["per_step"].append(sum(a * g for a, g in zip(values(line), gradients, strict=True)).tolist())
    assert [rank[key] for key in rows] == approx([effective_rank(each) for each in rows.values()], abs=0.01)
    assert 1.5 < rank["flat"] < rank["per_step"] - 0.05


@pytest.mark.parametrize("where", ["torch.nn.Module.to", "torch.Tensor.backward"])
def test_a_model_that_does_not_fit_in_memory_is_a_plain_error(cli, monkeypatch, where):
    def refuse(*_):
        raise RuntimeError("MPS backend out of memory")

    write(trial("a", passed=True), trial("b", passed=False))
    folder = tiny_model(Path("tiny"))
    monkeypatch.setattr(where, refuse)
    finished = cli("learn", "credit", "runs.jsonl", "--local-model", folder)
    assert finished.code == 2 and "ran out of memory" in finished.err and "--local-model" in finished.err


def test_long_runs_are_cut_and_that_is_said(cli):
    write(*(trial(f"{t}{n}", t, chat(6), passed=bool(n)) for t in "ab" for n in (0, 1)))
    flags = "--local-model", tiny_model(Path("tiny")), "--max-groups", 1, "--max-turns", 2, "--max-length", 16
    shown = cli("learn", "credit", "runs.jsonl", *flags).out.splitlines()
    assert shown[-3] == "Effective rank, in 1 of 2 groups with a gradient"
    assert shown[-1].split() == ["a", "2", "1.00", "1.00", "4", "8", "4"]
