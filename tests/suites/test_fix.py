"""`safari fix` from end to end, with a real agent's process and scripted models."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

import safari
from support.replay_upstream import failure, say
from support.suites import FINAL, GIFT, PROMPT, shop_model

SIX = ["final"] * 4 + ["plain"] * 2
FEW_RUNS = ("--max-replays", 59, "--jobs", 2)  # so that the suite is run only once at the start


@pytest.fixture
def fix(as_json, suite):
    def invoke(kinds, *arguments, **keys):
        return as_json("fix", "--suite", suite(kinds, **keys), *FEW_RUNS, *arguments)

    return invoke


def outcomes(record):
    return [each["outcome"] for each in record["candidates"]]


def proposing(upstream, *replies):
    """The flags of a model that gives these replies in turn, and the list of what it is asked."""
    asked, waiting = [], list(replies)

    def script(body):
        if body["model"] != "editor":
            return shop_model(body)
        asked.append(body["messages"][-1]["content"])
        return say(json.dumps(waiting.pop(0)))

    upstream.script = script
    return ("--model", "openai/editor", "--base-url", upstream.url, "--context-window", 32000), asked


def test_an_edit_becomes_a_patch_and_a_check_and_no_file_is_changed(cli, suite):
    path = suite(SIX, prompt=PROMPT.replace("\n", "\r\n"))
    before = Path("shop/prompt.txt").read_bytes()
    tries = ("--try", "Be careful.", "--try", FINAL)
    done = cli("fix", "--suite", path, *tries, "--max-replays", 75, "--pin", "checks.toml", "--keep", "runs")
    assert done.code == 0 and done.err.startswith("The agent will run about")
    assert "Fixed: 50% → 100% on 4 tasks that did not suggest it" in done.out and f"+ {FINAL}" in done.out
    assert Path("shop/prompt.txt").read_bytes() == before
    assert cli("check", "runs/before", "--checks", "checks.toml").code == 1
    assert cli("check", "runs/edit-1", "--checks", "checks.toml").code == 0
    evidence, following = (line.partition(": ")[2] for line in done.out.splitlines()[-2:])
    assert "better" in cli(*shlex.split(evidence)[1:]).out
    subprocess.run(shlex.split(following), check=True, capture_output=True)
    assert Path("shop/prompt.txt").read_bytes() == before + f"{FINAL}\r\n".encode()


def test_a_model_mends_one_cause_after_another_and_never_sees_a_held_out_task(fix, upstream):
    replies = [
        {"edits": [{"text": "Decline A-100 and A-101."}, {"text": FINAL}]},
        {"edits": [{"text": GIFT}]},
    ]
    model, asked = proposing(upstream, *replies)
    record = fix(["final", "gift"] * 5, *model, "--max-replays", 190).record
    assert (record["status"], outcomes(record)) == ("fixed", ["refused", "accepted", "accepted"])
    assert (record["pass_rate"]["old"], record["pass_rate"]["new"], record["failing"]) == (0, 1, [])
    assert record["diff"].endswith(f"+{FINAL}\n+{GIFT}\n") and record["output"] == "fix.patch"
    assert "wrong: gift refund" in asked[1] and FINAL in asked[1]
    orders = {task: f"A-10{task[-1]}" for task in record["held_out"]}
    assert not any(
        f" {order}\n" in text or f'"{order}"' in text for text in asked for order in orders.values()
    )


def test_with_no_prompt_lines_are_added_to_the_system_prompt(cli, suite):
    path = suite(["final"] * 6, prompt=PROMPT)
    path.write_text(path.read_text().replace('prompt = "prompt.txt"\n', ""))
    cli("record", "--suite", path, "-o", "runs")
    result = safari.fix("runs", suite=path, edits=FINAL, max_replays=40)
    assert (result.status, result.diff, result.output) == ("fixed", f"+{FINAL}\n", None)
    assert result.replays <= 40 and not Path("fix.patch").exists()


def test_an_edit_that_breaks_passing_tasks_is_no_fix(fix):
    done = fix(SIX, "--try", "Decline everything.", "--max-replays", 80)
    assert (done.code, done.record["diff"], outcomes(done.record)) == (1, None, ["regressed"])
    assert done.record["regressed"] and set(done.record["regressed"]) <= {"plain4", "plain5"}
    assert not Path("fix.patch").exists()


def test_with_too_few_tasks_it_says_what_it_could_not_show(fix):
    done = fix(["final", "final"], "--try", FINAL, "--max-replays", 19)
    assert (done.code, outcomes(done.record)) == (3, ["unproven"])
    assert "too few tasks to hold any out" in done.record["reason"]


def test_where_nothing_fails_or_the_model_sees_no_edit_it_says_so(fix, upstream):
    assert "nothing to mend: all 3 runs passed" in fix(["plain"], "--try", FINAL).record["reason"]
    model, _ = proposing(upstream, {"edits": [], "why_none": "The grader is wrong."})
    done = fix(["final"], *model)
    assert done.code == 1 and done.record["reason"].endswith("The grader is wrong.")


def test_failures_that_are_the_providers_are_not_mended(fix, upstream):
    upstream.script = lambda body: say("")
    done = fix(SIX, "--try", FINAL)
    assert done.code == 1 and "not the agent's doing" in done.record["reason"] and done.record["replays"] == 6


def test_an_outage_or_a_small_budget_is_never_a_no(fix, upstream):
    done = fix(SIX, "--try", FINAL, "--max-replays", 17)
    assert (done.code, done.record["replays"]) == (3, 0) and "--max-replays" in done.record["reason"]
    upstream.script = lambda body: failure(503) if FINAL in str(body) else shop_model(body)
    done = fix(SIX, "--try", FINAL)
    assert (done.code, outcomes(done.record)) == (3, ["undecided"]) and "not graded" in done.record["reason"]


def test_a_dry_run_prices_the_recordings_and_runs_nothing(cli, as_json, suite, upstream, monkeypatch):
    monkeypatch.setenv("AGENT_MODEL", "gpt-4o")
    path = suite(["final", "plain"])
    cli("record", "--suite", path, "-o", "runs")
    upstream.bodies.clear()
    estimate = as_json("fix", "runs", "--suite", path, "--try", FINAL, "--dry-run").record["estimate"]
    assert 0 < estimate["cost"] < estimate["max_cost"] and not upstream.bodies


def test_a_prompt_that_no_request_holds_is_an_error(cli, suite):
    path = suite(["final"])
    Path("shop/other.txt").write_text("Today is {date}.")
    path.write_text(path.read_text().replace('"prompt.txt"', '"other.txt"'))
    done = cli("fix", "--suite", path, "--try", FINAL)
    assert done.code == 2 and "do not hold the text of shop/other.txt" in done.err


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((), "give --model"),
        (("--try", " "), "--try is empty"),
        (("--try", FINAL, "-o", "shop/prompt.txt"), "is an input"),
        (("--try", FINAL, "-o", "shop/agent.py"), "would be overwritten"),
        (("--try", FINAL, "--keep", "shop"), "needs a new folder"),
        (("--try", FINAL, "--reset", ""), "--yes"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(cli, suite, upstream, arguments, error):
    done = cli("fix", "--suite", suite(SIX), *arguments)
    assert done.code == 2 and error in done.err and not upstream.bodies
