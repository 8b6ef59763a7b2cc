"""Record and replay real clients end to end, against a scripted upstream on loopback.

    python -m venv /tmp/clients
    /tmp/clients/bin/pip install litellm openai-agents 'pydantic-ai-slim[openai,anthropic]' mini-swe-agent
    python benchmarks/replay/clients.py /tmp/clients/bin/python [CLIENT...]

The clients get an empty environment with made-up keys, and with telemetry, tracing and downloads off.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import safari
from support.replay_upstream import Upstream, say, turn_of

CLIENTS = ("litellm", "agents-sdk", "pydantic-ai", "mini-swe-agent")
KEY = "made-up-key-0451"
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "OPENAI_API_KEY": KEY,
    "ANTHROPIC_API_KEY": KEY,
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "MSWEA_SILENT_STARTUP": "1",
}


def model(second_shelf):
    def reply(body):
        shelf = ("first", second_shelf, None)[turn_of(body)]
        if "bash" in json.dumps(body["tools"]):
            command = f"echo {shelf}; date" if shelf else "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
            return say("Counting.", "bash", command=command)
        return say("Counting.", "count", shelf=shelf) if shelf else say("There are 24.")

    return reply


def check(python, client, folder):
    agent = [python, Path(__file__).resolve().with_name("client_agents.py"), client]

    def run(*arguments, second_shelf="right"):
        with Upstream(model(second_shelf)) as upstream:
            command = [sys.executable, "-m", "safari", *arguments, "--json", "--upstream", upstream.url]
            environment = ENVIRONMENT | {"HOME": str(folder)}
            done = subprocess.run([*command, "--", *agent], cwd=folder, env=environment, capture_output=True)
        assert done.stdout, done.stderr.decode()
        return json.loads(done.stdout), len(upstream.bodies), done.stderr.decode()

    def replay(log, start):
        result, live, _ = run(
            "replay", log, "--yes", "--from", str(start), "--samples", "1", "--max-replays", "1"
        )
        assert result["status"] == "ok", result
        return result["trials"][0]["passed"], result["usage"]["cached_calls"], live

    def first_wrong(log):
        return next(step.index for step in safari.load(folder / log)[0].steps if "wrong" in step.text)

    recorded, calls, printed = run("record", "-o", "run.jsonl", second_shelf="wrong")
    assert "Traceback" not in printed and (recorded["calls"], recorded["passed"]) == (calls, False), printed
    assert KEY not in (folder / "run.jsonl").read_text()
    (whole,) = safari.load(folder / "run.jsonl")
    assert sum(step.role == "assistant" for step in whole.steps) == calls
    assert all(call.result_step for step in whole.steps[:-1] for call in step.tool_calls)
    logs = ["run.jsonl"]
    if (own_log := folder / "mini.traj.json").exists():
        logs.append(own_log.rename(folder / "own.traj.json").name)
    assert replay("run.jsonl", len(whole.steps)) == (0, calls, 0)
    for log in logs:
        passed, served, live = replay(log, first_wrong(log))
        assert passed and served and served + live == calls
        print(
            f"{client}, {log}: {calls} calls; passes with {served} from the log and {live} live", flush=True
        )


if __name__ == "__main__":
    for name in sys.argv[2:] or CLIENTS:
        with tempfile.TemporaryDirectory() as temporary:
            check(sys.argv[1], name, Path(temporary))
