"""Replay's own doing never makes a harmless step look decisive. benchmarks/replay/traps.py has the rates."""

import os
import time
from pathlib import Path

import pytest

import safari
from safari.readers.formats.recording import Contents
from safari.readers.formats.recording_lines import EndLine
from safari.replaying.deaths import new_death_of_agent, new_death_of_check
from safari.replaying.edits import Edits
from support.replay_upstream import Upstream
from support.ticket_desk import AGENT, FAULT, TRAPS, Desk, search

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    go()\n'


@pytest.mark.parametrize("name", ["a write that takes a moment", "the code is mended midway"])
def test_the_real_fault_is_confirmed(name):
    result = search(TRAPS[name], seed=1, redo=1)
    assert (result.status, result.step, len(result.falls), result.resumed) == ("confirmed", FAULT, 1, 0)
    assert any("plugin.py has changed" in each for each in result.warnings) == TRAPS[name].is_mended


@pytest.mark.parametrize(
    ("name", "error"),
    [("the agent dies", "No module named 'no_such_module'"), ("the check dies", "signal 9")],
)
def test_an_error_that_the_recording_lacks_confirms_nothing_and_is_shown(name, error):
    result = search(TRAPS[name], seed=1, redo=1)
    assert (result.status, result.stopped_by) == ("inconclusive", "error") and error in result.reason


@pytest.mark.parametrize("ways", ["uuid", "serial", "conversation prefixed", "previous uuid"])
def test_keeping_the_harmless_steps_does_no_harm(ways):
    command = [*AGENT, *ways.split()]
    with Upstream(desk := Desk(0, redo=1)) as upstream:
        safari.record(command, "run.jsonl", upstream=upstream.url)
        desk.is_recording = False
        result = safari.replay("run.jsonl", command, from_step=FAULT, samples=2, upstream=upstream.url)
    assert (result.trials, result.discarded) == ((safari.Trial(FAULT, 2, 2),), ())
    assert (result.ignored[0].step, result.ignored[0].carried) == (2, True)


def test_an_agent_that_always_dies_gives_no_rate_of_passing(failed, replay, agent):
    dying = ["sh", "-c", f"\"$@\"; printf '{TRACE}OSError: disk gone\\n' >&2; exit 1", "sh", *agent]
    done = replay("--from", 10, "--samples", 2, "--json", command=dying)
    assert (done.code, done.record["stopped_by"]) == (3, "error") and "disk gone" in done.record["reason"]
    assert [(each["tries"], each["kind"]) for each in done.record["errors"]] == [(2, "error")]


@pytest.mark.parametrize(
    ("code", "printed", "logged", "death"),
    [
        (1, "wrong card", None, None),
        (1, TRACE + "AssertionError: wrong card", None, None),
        (1, TRACE + "KeyError: 'b'", "KeyError: 'a'", None),
        (1, TRACE + "KeyError: 'b'", None, "KeyError: 'b'"),
        (1, "TypeError: x is null\n    at go (/app/a.js:3:1)\n", None, "TypeError: x is null"),
        (137, "", None, "killed by signal 9"),
        (70, "database is locked", None, "exit code 70, after printing: database is locked"),
    ],
)
def test_a_death_is_told_from_a_failure(code, printed, logged, death):
    log = Contents(2, end=EndLine(0, 1, False, logged, 1, TRACE + logged if logged else ""))
    assert new_death_of_agent(code, printed, log, was_cut_short=False) == death
    assert new_death_of_check(code, printed, log) == death


def test_a_log_that_names_no_error_may_have_ended_in_this_one():
    old = Contents(1, end=EndLine(0, 1, False))
    assert new_death_of_agent(1, TRACE + "RuntimeError: not solved", old, was_cut_short=False) is None
    assert new_death_of_agent(1, TRACE + "RuntimeError: not solved", old, was_cut_short=True)
    assert new_death_of_check(1, TRACE + "ModuleNotFoundError: No module named 'x'", old)


def write(name, text="x"):
    time.sleep(0.02)  # a file's time moves in ticks
    Path(name).write_text(text)


def test_an_edit_between_tries_is_told_from_the_agents_own_work():
    for name in ("library.py", "solution.py", "restored.py"):
        write(name)
    edits, seen = Edits(["python"], [], []), []
    for names in (["solution.py"], ["restored.py"], ["restored.py", "library.py"], ["solution.py"], []):
        for name in names:
            write(name)
        seen.append(edits.after_tries())
    assert seen == [None, None, None, Path("library.py").resolve(), None]


def test_an_installed_package_counts_as_an_edit():
    Path("node_modules").mkdir()
    edits, moment = Edits(["true"], [], []), time.time_ns()
    assert edits.since(moment) is None
    write("node_modules/left-pad")
    assert edits.since(moment) == Path.cwd() / "node_modules"


def test_tries_begin_anew_after_an_edit_during_the_replay(failed, replay):
    write("library.py")
    reset = 'echo >> count.log; test "$(wc -l < count.log)" != 2 || touch library.py'
    done = replay("--from", 10, "--samples", 3, "--reset", reset, "--json")
    assert (done.record["replays"], done.record["trials"][0]["total"]) == (6, 3)
    assert done.record["warnings"] == ["library.py was edited, so the tries began anew"]


def test_tries_are_not_resumed_with_other_variables_but_are_with_a_new_key(failed, replay, monkeypatch):
    flags = ("--from", 10, "--max-replays", 1, "--json")
    write("result.json", replay(*flags).out)
    monkeypatch.setenv("OPENAI_API_KEY", "renewed")
    assert replay(*flags).record["resumed"] == 1
    monkeypatch.setenv("PROMPT_FILE", os.devnull)
    assert replay(*flags).record["resumed"] == 0
