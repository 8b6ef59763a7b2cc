import json
import shlex
from pathlib import Path

import safari
from support.replay_upstream import failure
from support.suites import FINAL, PROMPT, shop_model


def test_a_suite_is_recorded_into_a_folder_that_needs_no_labels(cli, as_json, suite):
    done = cli("record", "--suite", suite(["plain", "final"]), "--trials", 2, "--jobs", 3, "-o", "runs")
    assert done.code == 0 and "4 runs in runs · 2 passed · 2 failed" in done.out
    assert "run 4 of 4" in done.err
    names = sorted(path.name for path in Path("runs").glob("*.jsonl"))
    assert names == ["final1-1.jsonl", "final1-2.jsonl", "plain0-1.jsonl", "plain0-2.jsonl"]
    assert cli(*shlex.split(done.out.partition("Next: safari ")[2])).code == 0
    compared = as_json("compare", "runs", "runs", "--fail-on", "regression").record
    assert (compared["paired"], compared["pass_rate"]["old"], compared["errors"]) == (2, 0.5, [])


def test_a_task_is_data_and_never_reaches_a_shell(suite, upstream):
    text = "plain A-1 $(touch x) `touch x`; \"'\n é"
    path = suite([])
    path.write_text(path.read_text() + f'[[task]]\nid = "$(touch x)"\ninput = {json.dumps(text)}\n')
    assert safari.record(suite=path, output="runs").passed
    assert upstream.bodies[0]["messages"][1]["content"] == text
    assert not list(Path().rglob("x"))


def test_only_missing_and_unfinished_runs_are_made_again(as_json, suite, upstream):
    arguments = ("record", "--suite", suite(["plain", "final"]), "-o", "runs")
    as_json(*arguments)
    cut = Path("runs/plain0-1.jsonl")
    cut.write_text("".join(cut.read_text().splitlines(keepends=True)[:-1]))
    upstream.bodies.clear()
    record = as_json(*arguments, "--trials", 2).record
    assert (record["resumed"], record["remaining"], len(record["runs"])) == (1, 0, 4)
    assert len(upstream.bodies) == 3 * 3 and len(list(Path("runs").glob("[!.]*"))) == 4


def test_runs_of_two_versions_are_not_mixed(cli, suite):
    arguments = ("record", "--suite", suite(["final"]), "-o", "runs")
    cli(*arguments)
    Path("shop/prompt.txt").write_text(PROMPT + FINAL)
    done = cli(*arguments)
    assert done.code == 2 and "prompt.txt has changed since the runs in runs were made" in done.err


def test_an_outage_is_not_graded_and_is_made_up_for_later(as_json, suite, upstream):
    arguments = ("record", "--suite", suite(["plain"]), "--trials", 20, "-o", "runs")
    upstream.script = lambda body: failure(503, "overloaded")
    done = as_json(*arguments)
    assert (done.code, done.record["remaining"], len(upstream.bodies)) == (3, 20, 8)
    assert {run["passed"] for run in done.record["runs"]} == {None}
    upstream.script = shop_model
    assert as_json(*arguments, "--trials", 8).code == 0


def test_an_agent_that_never_starts_is_quoted_and_one_that_hangs_fails(as_json, suite):
    done = as_json("record", "--suite", suite(["crash", "slow"]), "--timeout", 2, "--jobs", 2, "-o", "runs")
    crashed, slow = done.record["runs"]
    assert done.code == 3 and crashed["passed"] is None and "no settings found" in crashed["reason"]
    assert slow["passed"] is False


def test_one_budget_holds_for_all_runs(as_json, suite, upstream, monkeypatch):
    monkeypatch.setenv("AGENT_MODEL", "gpt-4o")
    done = as_json("record", "--suite", suite(["plain"] * 4), "--max-cost", 0.001, "-o", "runs")
    assert (done.code, upstream.bodies, len(done.record["runs"])) == (3, [], 1)
    assert "--max-cost" in done.record["reason"]


def test_replay_takes_the_agent_and_its_task_from_the_suite(cli, as_json, suite):
    path = suite(["final"])
    cli("record", "--suite", path, "-o", "runs")
    Path("shop/prompt.txt").write_text(PROMPT + FINAL)
    done = as_json("replay", "runs/final0-1.jsonl", "--from", 0, "--samples", 2, "--suite", path)
    assert [(trial["passed"], trial["total"]) for trial in done.record["trials"]] == [(2, 2)]
    assert "leave out the one after --" in cli("replay", "runs", "--find", "--suite", path, "--", "sh").err


def test_a_single_run_refuses_a_suites_options_unless_they_are_only_defaults(cli, upstream):
    assert "--trials is for the runs of a suite" in cli("record", "--trials", 2, "--", "true").err
    Path("pyproject.toml").write_text("[tool.safari]\njobs = 4\nsuite = 'other.toml'\n")
    done = cli("record", "--upstream", upstream.url, "--", "true")
    assert done.code == 3 and "suite is ignored there" in done.err
