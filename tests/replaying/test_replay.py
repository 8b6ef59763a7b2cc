import json
import re
from pathlib import Path

import pytest

import safari
from safari.readers.messages.export import chat_messages
from support.provider import Provider
from support.replay_upstream import Raw, failure, say, turn_of
from support.scripted import refusal

ONCE = ("--samples", 1, "--json")


def counts(record):
    return [(trial["from"], trial["passed"], trial["total"]) for trial in record["trials"]]


@pytest.mark.parametrize(("start", "passed", "live"), [(0, 1, 5), (6, 1, 3), (7, 0, 2), (11, 0, 0)])
def test_replies_before_the_step_come_from_the_log(failed, replay, upstream, start, passed, live):
    done = replay("--from", start, *ONCE)
    assert (done.code, done.record["status"], counts(done.record)) == (0, "ok", [(start, passed, 1)])
    usage = done.record["usage"]
    assert (len(upstream.bodies), usage["calls"], usage["cached_calls"]) == (live, live, 5 - live)
    assert (usage["cost"] > 0) == (live > 0)
    assert done.err.index("tools really run again") < done.err.index("try 1")


def test_a_chat_log_without_its_system_prompt_is_replayed(failed, replay):
    Path("chat.json").write_text(json.dumps(chat_messages(safari.load("run.jsonl")[0])[1:]))
    assert [counts(replay("--from", n, *ONCE, log="chat.json").record) for n in (5, 7)] == [
        [(5, 1, 1)],
        [(7, 0, 1)],
    ]


def test_subagents_may_call_in_another_order(record, replay, upstream, monkeypatch):
    monkeypatch.setenv("WORKERS", "apples pears")
    monkeypatch.setenv("THREADS", "1")
    record()
    pears = next(step.index for step in safari.load("run.jsonl")[0].steps if step.text == "pears")
    upstream.bodies.clear()
    monkeypatch.setenv("WORKERS", "pears apples")  # which goes live before the other has begun
    done = replay("--from", pears + 3, *ONCE)
    assert (done.record["status"], done.record["discarded"]) == ("ok", [])
    assert [body["messages"][1]["content"] for body in upstream.bodies] == ["pears"] * 4
    monkeypatch.setenv("WORKERS", "pears plums")
    (discarded,) = replay("--from", pears + 3, "--max-replays", 1, "--json").record["discarded"]
    assert discarded["drift"] == {"step": 1, "logged": "apples", "sent": "plums"}


def test_drift_does_not_count_and_is_shown(failed, replay, upstream, monkeypatch):
    monkeypatch.setenv("TOOL_TEXT", "13 left \x1b[2J password=hunter2hunter2")
    done = replay("--from", 6, "--html", "report.html")
    assert done.code == 3 and not upstream.bodies
    assert "4 tries do not count: the agent drifted from the log at step 5" in done.out
    assert re.search(r"log  12 left.*\n.*now  13 left", done.out)
    for text in (done.out, Path("report.html").read_text()):
        assert "13 left" in text and "\x1b" not in text and "hunter2" not in text
    assert counts(replay("--from", 5, *ONCE).record) == [(5, 1, 1)]  # step 5 itself may differ


def test_an_agent_that_ends_early_or_calls_no_model_does_not_count(failed, replay, monkeypatch):
    monkeypatch.setenv("QUIT_AT", "1")
    (early,) = replay("--from", 6, "--max-replays", 1, "--json").record["discarded"]
    assert early["drift"]["step"] == 4 and "out of patience" in early["message"]
    silent = replay("--find", "--json", command=["sh", "-c", "echo no key; exit 1"])
    assert (silent.code, silent.record["replays"], silent.record["trials"]) == (3, 1, [])
    assert "after printing: no key" in silent.record["discarded"][0]["message"]


def test_advice_is_tested_beside_the_same_point_without_it(failed, replay, model, upstream):
    model.is_wrong = True
    done = replay("--from", 6, "--advice", "Look twice", "--samples", 4, "--jobs", 3, "-o", "new", "--json")
    assert [(t["advice"], t["passed"], t["total"]) for t in done.record["trials"]] == [
        (False, 0, 4),
        (True, 4, 4),
    ]
    assert done.record["advice"] == {"text": "Look twice", "p_value": pytest.approx(1 / 70), "helps": True}
    assert [turn_of(body) for body in upstream.bodies if "Look twice" in json.dumps(body)] == [2] * 4
    assert (
        sorted(run.steps[6].text.startswith("Look") for run in safari.load("new")) == [False] * 4 + [True] * 4
    )
    assert "No clear gain" in replay("--from", 6, "--advice", "Look twice", "--samples", 1).out


@pytest.mark.parametrize("fault", [failure(500), failure(401), Raw([b"<html>Sign in"], kind="text/html")])
def test_a_failing_provider_is_not_the_agent_failing(failed, replay, upstream, fault):
    upstream.script = lambda _: fault
    done = replay("--from", 6, "--max-replays", 1, "--json")
    assert (done.code, done.record["status"], counts(done.record)) == (4, "inconclusive", [(6, 0, 0)])


def test_a_retry_that_succeeds_counts_and_keeps_the_advice(failed, replay, upstream, model):
    model.is_wrong, faults = True, [failure(503)]
    upstream.script = lambda body: faults.pop() if faults and "Look" in json.dumps(body) else model(body)
    assert counts(replay("--from", 6, "--advice", "Look twice", *ONCE).record) == [(6, 0, 1), (6, 1, 1)]


def test_filling_the_window_is_the_agent_failing(failed, replay, upstream):
    upstream.script = lambda _: failure(400, "prompt is too long")
    assert counts(replay("--from", 6, *ONCE).record) == [(6, 0, 1)]


def test_a_time_out_is_not_the_agent_failing(failed, replay, monkeypatch):
    monkeypatch.setenv("HANG_AT", "0")
    done = replay("--from", 6, "--timeout", 0.3, "--max-replays", 1, "--json")
    assert (done.code, done.record["stopped_by"], counts(done.record)) == (3, "timeout", [(6, 0, 0)])


def test_reset_runs_before_each_try_and_check_after(failed, replay):
    shell = ("--reset", "echo reset >> notes", "--check", "echo check $SAFARI_JOB >> notes")
    assert counts(replay("--from", 8, "--samples", 2, *shell, "--json").record) == [(8, 2, 2)]
    assert Path("notes").read_text() == "reset\ncheck 0\n" * 2
    assert "cannot run the command of --check" in replay("--from", 11, "--check", "no-such-check").err


def test_a_config_file_cannot_run_a_command_or_redirect_the_agent(failed, replay):
    Path("pyproject.toml").write_text(
        '[tool.safari.replay]\nreset = "touch ran"\ncheck = "touch ran"\nadvice = "x"'
    )
    done = replay("--from", 8, *ONCE)
    assert counts(done.record) == [(8, 0, 1)] and done.err.count("ignored") == 3 and not Path("ran").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either --from N"),
        (["--from", 1, "--find"], "either --from N"),
        (["--from", 5], "between 0 and 4"),
        (["--find", "--advice", "x"], "--advice needs --from"),
        (["--from", 4, "--advice", "x"], "the last reply is step 3"),
        (["--find", "--html", "run.jsonl"], "would be overwritten"),
        (["--find", "-o", "run.jsonl"], "cannot write"),
        (["--find", "--reset", "echo locked; exit 5"], "exited with 5, after printing: locked"),
        (["--find", "--reset", "no-such-reset"], "cannot run the command of --reset"),
    ],
)
def test_mistakes_are_named(cli, upstream, agent, flags, message):
    Path("run.jsonl").write_text(Path(__file__).with_name("recording_v1.jsonl").read_text())
    done = cli("replay", "run.jsonl", "--upstream", upstream.url, "--yes", *flags, "--", *agent)
    assert done.code == 2 and message in done.err and not upstream.bodies


def test_find_resumes_confirms_and_plots(failed, replay):
    Path("tries").touch()
    flags = ("--find", "--reset", "echo >> tries")
    short = replay(*flags, "--max-replays", 7, "--json")
    assert (short.code, short.record["status"], short.record["step"]) == (3, "inconclusive", None)
    done = replay(*flags, "--html", "report.html")
    assert done.code == 0 and "Confirmed: step 6 decides this run." in done.out
    assert re.search(r"redo step 6 and on +5 of 5 pass\n +keep it, redo the rest +0 of 5 pass", done.out)
    assert f"{len(Path('tries').read_text())} tries (7 resumed)" in done.out
    assert re.search(r"step 6 +·+─+● +(\d+) of \1 +← decides\nstep 8 +●─+·+ +0 of", done.out)
    page = Path("report.html").read_text()
    assert re.search(r'<desc id="plot-text">.*step 8: 0 of \d+ pass', page)
    assert replay(*flags, "--max-replays", 1, "--json").record["resumed"] == 0


def test_too_few_samples_never_confirm(failed, replay):
    record = replay("--find", "--samples", 2, "--jobs", 2, "--json").record
    assert (record["status"], record["step"], record["lead"]) == ("inconclusive", None, 6)
    assert (record["confirmation"]["redo"]["total"], record["confirmation"]["keep"]["total"]) == (2, 2)


def test_a_failure_outside_the_model_is_not_confirmed(failed, replay):
    done = replay("--find", "--check", "true", "--json")
    assert (done.code, done.record["status"]) == (0, "not_confirmed") and "outside" in done.record["reason"]


def test_the_search_goes_on_before_a_step_that_always_drifts(record, replay, upstream, monkeypatch):
    first_reply = ["wrong"]
    upstream.script = lambda body: (
        say("done") if turn_of(body) == 4 else say(first_reply.pop() if first_reply else "right", "count")
    )
    record()
    monkeypatch.setenv("TOOL_TEXT", "13 left")
    found = replay("--find", "--json").record
    assert (found["status"], found["step"]) == ("confirmed", 2)


def test_the_budget_stops_it_and_a_dry_run_runs_nothing(failed, replay, upstream, monkeypatch):
    estimate = replay("--from", 6, "--dry-run", "--reset", "touch ran", "--json").record["estimate"]
    assert estimate["replays"] == 10 and estimate["cost"] > 0
    assert "at most 100" in replay("--find", "--dry-run").out
    assert not upstream.bodies and not Path("ran").exists()
    spent = replay("--from", 6, "--max-cost", 0.267, "--json").record  # the longest reply costs $0.262
    assert (spent["status"], spent["stopped_by"]) == ("inconclusive", "max_cost")
    assert 0 < spent["usage"]["cost"] <= 0.267
    monkeypatch.setenv("MODEL", "home-made")
    assert "price of home-made is not known" in replay("--find", "--max-cost", 5, "--json").record["reason"]


def test_a_model_is_asked_for_the_ranking(failed, replay):
    with Provider(lambda _: refusal()) as provider:
        flags = ("--model", "openai/test", "--base-url", provider.url, "--max-replays", 1, "--json")
        record = replay("--find", *flags).record
    assert provider.bodies and record["suspects"] and "no verified ranking" in record["warnings"][0]


def test_each_ignored_difference_is_reported(record, replay, monkeypatch):
    monkeypatch.setenv("TOOL_TEXT", "tags [a, b], password=0a1b2c3d4e5f")
    record()
    monkeypatch.setenv("TOOL_TEXT", "tags [b, a], password=f5e4d3c2b1a0")
    flags = ("--from", 6, "--samples", 1, "--vary", r"\[.*?\]")
    done = replay(*flags, "--json", "--html", "report.html")
    assert {"step": 5, "logged": "[a, b]", "sent": "[b, a]", "carried": False} in done.record["ignored"]
    assert [each["step"] for each in done.record["ignored"] if each["step"]] == [3, 3, 5, 5, 5, 5]
    shown = replay(*flags).out
    assert re.search(r"Ignored \d differences(.*\n)+ +step 5 +\[a, b\] → \[b, a\]", shown)
    for text in (done.out, shown, Path("report.html").read_text()):
        assert "[b, a]" in text and "0a1b2c3d4e5f" not in text and "f5e4d3c2b1a0" not in text
    assert replay("--from", 0, *ONCE).record["ignored"] == []
    assert "not a regular expression" in replay("--from", 6, "--vary", "(").err


def save_report(cli, *steps):
    report = cli("investigate", "run.jsonl", "--json").record
    report["faults"] = [{"step": step, "agent": "assistant", "evidence": []} for step in steps]
    Path("report.json").write_text(json.dumps(report))


def test_a_saved_report_gives_the_step_or_the_suspects(failed, replay, cli, monkeypatch):
    save_report(cli, 7, 6, 2)  # step 7 is the result of the call at step 6
    done = replay("--report", "report.json", *ONCE)
    assert counts(done.record) == [(6, 1, 1)] and "step 6 is only a guess" in done.err
    with Provider(lambda _: refusal()) as provider:
        monkeypatch.setenv("SAFARI_MODEL", "openai/test")
        found = replay("--report", "report.json", "--find", "--base-url", provider.url, "--json")
    assert (found.record["suspects"], found.record["step"], provider.bodies) == ([6, 2], 6, [])
    Path("found.json").write_text(found.out)
    assert replay("--report", "found.json", "--advice", "Look twice", *ONCE).record["step"] == 6


def test_a_report_that_gives_no_step_of_this_run_is_refused(failed, record, replay, cli):
    save_report(cli)
    assert "blames no step" in replay("--report", "report.json").err
    assert "both name the step" in replay("--report", "report.json", "--from", 6).err
    record()
    assert "has changed since" in replay("--report", "report.json", "--find").err
