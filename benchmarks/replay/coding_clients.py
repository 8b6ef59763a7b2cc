"""Record and replay the real Codex, Claude Code, Gemini CLI and OpenCode against a scripted upstream.

    npm install --prefix clients @openai/codex @anthropic-ai/claude-code @google/gemini-cli opencode-ai
    python benchmarks/replay/coding_clients.py clients/node_modules/.bin [CLIENT...] [--find]

Each runs on Linux with no network (`unshare -n`), an empty home folder and made-up keys. The scripted model
opens a ticket, whose id is new in every run, and closes it with a priority that is wrong in the recording.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from client_commands import COMMANDS, ENVIRONMENT, KEY, SETTINGS
from scripted_upstream import Script, Upstream, shell

import safari

OPEN = 'id=$(node -p "crypto.randomUUID()"); touch tickets/$id; echo "ticket $id"; date'
RESET = "rm -rf tickets; mkdir tickets"
CHECK = 'test "$(cat tickets/* | xargs)" = "billing high" && test "$(ls tickets | wc -l)" = 1'


def script(priority):
    def write(word):
        return lambda results: shell(f"echo {word} >> tickets/{ticket_in(results[0])}")

    return Script([shell(OPEN), write("billing"), write(priority), "The ticket is filed."])


def ticket_in(result):
    return re.search(r"ticket ([0-9a-f-]{36})", result)[1]


def measure(client, find):
    command, log = (
        ["sh", "-c", f"{COMMANDS[client]} </dev/null >>$HOME/printed.log 2>&1"],
        Path.home() / "run.jsonl",
    )
    subprocess.run(RESET, shell=True, check=True)
    with Upstream(script("low")) as upstream:
        task = "File a ticket for billing, with high priority."
        recorded = safari.record(command, log, upstream=upstream.url, check=CHECK, task=task)
    assert recorded.output and not recorded.passed, (
        recorded,
        (Path.home() / "printed.log").read_text()[-2000:],
    )
    assert not recorded.warnings and KEY not in log.read_text(), recorded.warnings
    (run,) = safari.load(log)
    wrong = next(step.index for step in run.steps if step.tool_calls and "echo low" in step.text)
    row = {"client": client, "calls": recorded.calls, "steps": len(run.steps), "bytes": log.stat().st_size}
    with Upstream(script("high")) as upstream:
        given = {"upstream": upstream.url, "check": CHECK, "reset": RESET, "cache": False}
        for name, start, passes in (("redone", wrong, 1), ("kept", wrong + 1, 0)):
            result = safari.replay(log, command, from_step=start, samples=1, max_replays=1, **given)
            assert result.status == "ok" and result.trials[0].passed == passes, result
            assert any(each.carried for each in result.ignored), result.ignored
            row[name] = f"{result.usage.cached_calls} served, {result.usage.calls} live"
        if find:
            result = safari.replay(log, command, find=True, **given)
            assert (result.status, result.step, result.discarded) == ("confirmed", wrong, ()), result
            row["tries to confirm"] = result.replays
    print(json.dumps(row), flush=True)


def in_isolation(programs, client, find):
    """Run this script again where the client finds no network, no login and no other copy of itself."""
    with tempfile.TemporaryDirectory() as home:
        for name, text in SETTINGS.items():
            Path(home, name).parent.mkdir(parents=True, exist_ok=True)
            Path(home, name).write_text(text)
        Path(home, "work").mkdir()
        path = [programs.resolve(), Path(shutil.which("node")).parent, "/usr/bin", "/bin", "/usr/sbin"]
        environment = ENVIRONMENT | {"HOME": home, "PATH": os.pathsep.join(map(str, path))}
        environment["PYTHONPATH"] = str(Path(safari.__file__).parents[1])
        script = [sys.executable, Path(__file__).resolve(), programs, client, "--inside", *["--find"] * find]
        command = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *script]
        return subprocess.run(command, env=environment, cwd=Path(home, "work")).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds the clients' commands")
    parser.add_argument("clients", nargs="*", default=list(COMMANDS))
    parser.add_argument("--find", action="store_true", help="also search, which takes about 15 tries")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        measure(given.clients[0], given.find)
    else:
        sys.exit(max([in_isolation(given.programs, client, given.find) for client in given.clients]))
