"""Real tools run again only if the user has agreed."""

import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def unasked(failed, cli, upstream, agent):
    return lambda *flags: cli("replay", "run.jsonl", "--upstream", upstream.url, *flags, "--", *agent)


def test_with_no_terminal_nothing_runs(unasked, upstream):
    Path("pyproject.toml").write_text('[tool.safari]\nyes = true\nreset = "true"')
    done = unasked("--from", 6)
    assert done.code == 2 and "--reset COMMAND" in done.err and "--yes" in done.err
    assert not upstream.bodies


@pytest.mark.parametrize("flags", [["--yes"], ["--reset", "true"], ["--dry-run"]])
def test_a_flag_settles_it(unasked, flags):
    assert unasked("--from", 6, "--samples", 1, *flags).code == 0


@pytest.mark.parametrize(("answer", "code", "calls"), [(b"y\n", 0, 3), (b"\n", 2, 0)])
def test_in_a_terminal_the_user_is_asked(failed, upstream, agent, answer, code, calls):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    flags = ["--from", "6", "--samples", "1", "--quiet", "--upstream", upstream.url]
    command = [sys.executable, "-m", "safari", "replay", "run.jsonl", *flags, "--", *agent]
    done = subprocess.run(command, stdin=terminal, stderr=terminal)
    screen = os.read(keyboard, 4096).decode()
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, len(upstream.bodies)) == (code, calls) and "[y/N]" in screen


def test_the_next_line_works_as_printed(failed, replay, cli):
    printed = replay("--find").out.split("Next: safari ")[1]
    done = cli(*shlex.split(printed))
    assert done.code == 0 and "with the advice" in done.out
