"""Have each real coding client write a session, and check that safari reads what was scripted.

    npm install --prefix CLIENTS @openai/codex @anthropic-ai/claude-code @google/gemini-cli opencode-ai \\
        @mariozechner/pi-coding-agent
    npm install --prefix OTHER @opencode/cli    # version 2, whose program has the same name
    python benchmarks/session_clients.py {CLIENTS,OTHER}/node_modules/.bin [--only NAME...] [--keep FOLDER]

Each client runs with an empty home and no network (`unshare -n`, which needs Linux and root), beside the
scripted model. Its session has two requests with a "yes" between them, a failing command and a subagent.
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

sys.path.insert(0, str(Path(__file__).parent / "replay"))

from client_commands import ENVIRONMENT, SETTINGS
from scripted_upstream import Raw, Script, Upstream, messages_in, shell

import safari
from safari.readers.newest_log import newest_log
from safari.signals.requests import requests_of

FIRST, AGREED, SECOND = "Count the notes in this folder.", "yes", "Write a greeting for the visitors."
DELEGATED, ASKING = "Greet the parent agent.", "There are none. Shall I go on?"
FAILS, IN_SUBAGENT, PASSES = "echo no-notes; exit 3", "echo from-the-subagent", "echo welcome"

_CODEX = (
    "codex exec {options} --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -m scripted"
    " -c model_provider=own -c model_providers.own.name=own"
    ' -c model_providers.own.base_url="$OPENAI_BASE_URL"'
)
# How each is started, and what it takes to go on with its session.
CLIENTS = {
    "claude": ("claude {options} --allowedTools Bash -p", "--continue"),
    "codex": (_CODEX, "resume --last"),
    "codex-forked": (_CODEX, "resume --last"),
    "codex-team": (_CODEX + " --enable multi_agent_v2", "resume --last"),
    "codex-code-mode": (_CODEX + " --enable code_mode", "resume --last"),
    "gemini": ("gemini {options} --yolo --skip-trust -m gemini-2.5-flash -p", "--resume latest"),
    "opencode": ("opencode run {options} -m safari/scripted", "--continue"),
    "opencode2": ("opencode2 run {options} --standalone --auto -m safari/scripted", "--continue"),
    "pi": ("pi {options} --offline --provider scripted --model scripted -p", "--continue"),
}
# The options with which each also prints its events. They are given with the first request.
STREAMS = {
    "claude": "--output-format stream-json --verbose",
    "codex": "--json",
    "gemini": "--output-format stream-json",
    "opencode": "--format json",
    "opencode2": "--format json",
    "pi": "--mode json",
}


def _event_stream(item):
    """One item of the Responses API, of a kind that the scripted model has no word for."""
    events = [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ]
    return Raw([f"data: {json.dumps(each)}\n\n".encode() for each in events], kind="text/event-stream")


def _codex_call(name, arguments, namespace="multi_agent_v1"):
    item = {"type": "function_call", "namespace": namespace, "name": name}
    return _event_stream(item | {"arguments": json.dumps(arguments), "call_id": f"call_{name}"})


def _command(client, line):
    if client == "opencode2":
        return {"tool": "shell", "arguments": {"command": line}}
    if client != "codex-code-mode":
        return shell(line)
    script = f"const r = await tools.exec_command({{cmd: {json.dumps(line)}}});\ntext(r.output);"
    if line == PASSES:  # a command that only running the script reveals
        script = f"for (const cmd of {json.dumps([line])}) text((await tools.exec_command({{cmd}})).output);"
    return _event_stream({"type": "custom_tool_call", "name": "exec", "input": script, "call_id": line[5:9]})


def _delegation(client):
    """The turns in which the agent has a subagent do a job."""
    job = {"description": "Greet", "prompt": DELEGATED}
    if client == "claude":
        return [{"tool": "Agent", "arguments": job | {"subagent_type": "general-purpose"}}]
    if client == "opencode":
        return [{"tool": "task", "arguments": job | {"subagent_type": "general"}}]
    if client == "opencode2":
        return [{"tool": "subagent", "arguments": job | {"agent": "general"}}]
    if client == "gemini":
        return [{"tool": "invoke_agent", "arguments": {"agent_name": "generalist", "prompt": DELEGATED}}]
    if client in ("codex", "codex-forked"):
        return [
            _codex_call("spawn_agent", {"message": DELEGATED, "fork_context": client == "codex-forked"}),
            lambda results: _codex_call("wait_agent", {"targets": [json.loads(results[-1])["agent_id"]]}),
        ]
    if client == "codex-team":
        return [
            _codex_call("spawn_agent", {"task_name": "greeter", "message": DELEGATED}, "collaboration"),
            _codex_call("wait_agent", {}, "collaboration"),
        ]
    return []


def _script(client):
    handing_in = {"tool": "complete_task", "arguments": {"result": {"response": "Greeted."}}}
    turns = {
        FIRST: [_command(client, FAILS), *_delegation(client), ASKING],
        DELEGATED: [_command(client, IN_SUBAGENT), handing_in if client == "gemini" else "Greeted."],
        AGREED: ["I went on."],
        SECOND: [_command(client, PASSES), "It is written."],
    }

    def reply(body):
        prompt, results = None, []
        for message in messages_in(body):
            results += [output.text for output in message.outputs]
            said = "" if message.role == "system" else message.text
            if asked := [each for each in turns if re.search(rf'(?m)(?:^|"){re.escape(each)}(?:$|")', said)]:
                prompt, results = asked[-1], []
        turn = turns[prompt][min(len(results), len(turns[prompt]) - 1)] if prompt else "Scripted"
        turn = turn(results) if callable(turn) else turn
        return turn if isinstance(turn, Raw) else Script([turn])(body)

    return reply


def write_session(client):
    """In a namespace with no network, from the project's folder."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with Upstream(_script(client)) as upstream:
        model = {"baseUrl": upstream.url, "api": "openai-completions", "apiKey": "made-up"}
        providers = {"scripted": model | {"models": [{"id": "scripted"}]}}
        for name, text in (
            SETTINGS | {".pi/agent/models.json": json.dumps({"providers": providers})}
        ).items():
            (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
            (Path.home() / name).write_text(text)
        bare = upstream.url.removesuffix("/v1")
        urls = {"OPENAI_BASE_URL": upstream.url, "ANTHROPIC_BASE_URL": bare, "GOOGLE_GEMINI_BASE_URL": bare}
        command, resume = CLIENTS[client]
        for prompt in (FIRST, AGREED, SECOND):
            line = command.format(options=STREAMS.get(client, "") if prompt == FIRST else resume) + ' "$TASK"'
            line += " > ~/stream.jsonl" if prompt == FIRST else ""
            environment = os.environ | ENVIRONMENT | urls | {"TASK": prompt}
            subprocess.run(["sh", "-c", line], env=environment, stdin=subprocess.DEVNULL, timeout=120)
        (Path.home() / "requests.json").write_text(json.dumps(upstream.bodies))


def _commands(run):
    return [
        (made.arguments.get("command") or made.arguments.get("cmd"), step, run.steps[made.result_step])
        for step in run.steps
        for made in step.tool_calls
        if isinstance(made.arguments, dict) and made.arguments.keys() & {"command", "cmd"}
    ]


def misreadings(client):
    """How the session that `--last` finds differs from what was scripted."""
    (run,) = safari.load(newest_log())
    commands = _commands(run)
    delegated = [IN_SUBAGENT] if _delegation(client) else []
    found_and_scripted = {
        "warnings": (run.warnings, []),
        "requests": ([each.text.strip('"') for each in requests_of(run)], [FIRST, SECOND]),
        "user's turns": (sum(step.agent == "user" for step in run.steps), 3),
        "commands": ([line for line, _, _ in commands], [FAILS, *delegated, PASSES]),
        "subagent's commands": ([line for line, step, _ in commands if step.agent != "assistant"], delegated),
        "exit codes": ([result.results[0].exit_code for line, _, result in commands if line == FAILS], [3]),
        "last step": (run.steps[-1].text, "It is written."),
    }
    if client in STREAMS:
        (stream,) = safari.load(Path.home() / "stream.jsonl")
        line, _, result = _commands(stream)[0]
        found = (stream.warnings, line, "no-notes" in result.text, stream.steps[-1].text)
        found_and_scripted["stream"] = (found, ([], FAILS, True, ASKING))
    if not client.startswith("opencode"):  # whose folder holds its own files too
        folder = next(each for each in newest_log().parents if each.name in ("projects", "sessions", "chats"))
        found_and_scripted["runs in its folder"] = (len(safari.load(folder)), 1)
    return [
        f"{name}: {found}, not {due}" for name, (found, due) in found_and_scripted.items() if found != due
    ]


def check(client, programs, home):
    project = home / "project"
    project.mkdir(parents=True)
    path = os.pathsep.join(
        [*programs, str(Path(shutil.which("node")).parent), "/usr/sbin", "/usr/bin", "/bin"]
    )
    isolated = ["unshare", "-n", "env", "-i", f"HOME={home}", f"PATH={path}", sys.executable, __file__]
    with (home / "output.txt").open("w") as output:
        subprocess.run([*isolated, "--write", client], cwd=project, stdout=output, stderr=output)
    return subprocess.run([*isolated, "--read", client], cwd=project).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("programs", nargs="*", type=os.path.abspath, help="folders that hold the clients")
    parser.add_argument("--only", nargs="+", choices=CLIENTS, default=CLIENTS)
    parser.add_argument("--keep", type=Path, help="leave each client's home in this new folder")
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("--read", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        return write_session(options.write)
    if options.read:
        wrong = misreadings(options.read)
        print(f"{options.read}: {'; '.join(wrong) or 'read as scripted'}")
        return bool(wrong)
    with tempfile.TemporaryDirectory() as scratch:
        homes = (options.keep or Path(scratch)).resolve()
        return not all([check(client, options.programs, homes / client) for client in options.only])  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
