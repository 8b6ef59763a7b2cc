import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from safari.errors import InputError
from safari.readers import ReadOptions
from safari.scoring.engine import Scorer, ScoreSettings, score
from safari.scoring.follow import Follower
from support.risk_runs import refund

LINES = refund("stuck").lines()
WHOLE = score(refund("stuck").run())


@pytest.fixture
def follower():
    return Follower("chat.jsonl", ReadOptions(), ScoreSettings())


@contextmanager
def watching(*arguments):
    command = [sys.executable, "-m", "safari", "score", "--follow", "--json", "--idle", "60", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("strict", [False, True])
def test_half_written_lines_wait_and_each_step_is_scored_once(monkeypatch, strict):
    added, add = [], Scorer.add
    monkeypatch.setattr(Scorer, "add", lambda self, step: added.append(step.index) or add(self, step))
    follower, content = Follower("chat.jsonl", ReadOptions(strict=strict), ScoreSettings()), b"".join(LINES)
    for size in [*range(len(LINES[0]), len(content), 37), len(content)]:
        run, result = follower.update(content[:size])
        assert len(run.run.steps) == content[: size + 1].count(b"\n")
        assert not run.run.warnings
    assert result == WHOLE
    assert added == list(range(len(LINES)))


def test_a_replaced_log_is_scored_afresh(follower):
    follower.update(b"".join(LINES))
    clean = refund("clean")
    assert follower.update(b"".join(clean.lines()))[1] == score(clean.run())


def test_tools_that_are_declared_late_count_as_in_a_whole_read(follower):
    messages = [
        {"role": "user", "content": "Cancel my order."},
        {"role": "assistant", "content": "I have cancelled your order."},
    ]
    tools = [{"type": "function", "function": {"name": "cancel_order", "parameters": {}}}]
    _, without = follower.update(json.dumps({"messages": messages}).encode())
    latest, result = follower.update(json.dumps({"messages": messages, "tools": tools}).encode())
    assert result == score(latest.run)
    assert result.risk > without.risk


def test_a_document_that_is_rewritten_whole(follower):
    document = json.dumps(refund("stuck").messages, indent=1).encode()
    assert follower.update(document)[1] == WHOLE
    with pytest.raises(InputError):
        follower.update(document[:20])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_alarm_is_reported_while_the_log_is_still_growing(tmp_path, stop):
    path, alarm = tmp_path / "live.jsonl", WHOLE.first_alarm_step
    path.touch()
    with watching(path) as process, path.open("ab", buffering=0) as log:
        log.write(b"".join(LINES[: alarm + 1]) + LINES[alarm + 1][:9])
        sounded = json.loads(process.stdout.readline())
        assert (sounded["event"], sounded["first_alarm_step"]) == ("alarm", alarm)
        assert (sounded["run"]["steps"], sounded["warnings"]) == (alarm + 1, [])
        process.send_signal(stop)
        assert json.loads(process.stdout.readline())["event"] == "end"
        assert process.wait(30) == 0


def test_a_pipe_is_followed_to_its_end():
    with watching("-") as process:
        process.stdin.write(b"".join(LINES[:-2]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["event"] == "alarm"
        (end,) = process.communicate(b"".join(LINES[-2:]), timeout=30)[0].splitlines()
    assert json.loads(end)["risk"] == WHOLE.risk


def test_the_terminal_shows_the_alarm_and_the_gate_ends_the_watch(cli, tmp_path):
    path = refund("stuck").write(tmp_path / "live.jsonl")
    finished = cli("score", path, "--follow", "--fail-above", 0.5)
    assert finished.code == 1
    assert f"ALARM at step {WHOLE.first_alarm_step}" in finished.out
    assert cli("score", path, "--follow", "--idle", 0).code == 0


def test_what_cannot_be_followed_is_an_error(cli, tmp_path):
    (junk := tmp_path / "junk.jsonl").write_text("{broken\n")
    for arguments, complaint in [
        ([tmp_path / "none.jsonl"], "no such file"),
        ([tmp_path], "needs a file"),
        ([junk, junk], "one log"),
        ([junk, "--only-failed"], "cannot be used with --only-failed"),
        ([junk], "junk.jsonl"),
    ]:
        finished = cli("score", *arguments, "--follow", "--idle", 0)
        assert finished.code == 2
        assert complaint in finished.err


def test_the_output_is_the_same_in_every_process(tmp_path):
    path = refund("stuck").write(tmp_path / "chat.jsonl")
    outputs = {
        subprocess.check_output(
            [sys.executable, "-m", "safari", "score", path, "--json"],
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1
