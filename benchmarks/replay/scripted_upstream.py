"""A scripted model on loopback for Codex, Claude Code, Gemini CLI and OpenCode. It tests plumbing only.

    with Upstream(Script([shell("echo hello"), "It printed hello."])) as upstream: ...
    python benchmarks/replay/scripted_upstream.py PORT '[{"shell": "echo hello"}, "It printed hello."]'

It speaks Responses, Messages, Chat Completions and Gemini, streamed or not. `upstream.url` ends in /v1, which
Claude Code and Gemini CLI want left off. `client_commands.py` says how each client is pointed at it.
"""

import json
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from safari.readers.formats.recording import messages_in
from safari.readers.messages.model_calls import read_model_call
from support.replay_upstream import Raw, Upstream, say

# Each client's tool for running a command, and the arguments that it takes.
_SHELLS = {
    "exec_command": lambda line: {"cmd": line},
    "shell_command": lambda line: {"command": line},
    "shell": lambda line: {"command": ["sh", "-c", line]},
    "Bash": lambda line: {"command": line, "description": "Run it"},
    "bash": lambda line: {"command": line, "description": "Run it"},
    "run_shell_command": lambda line: {"command": line},
}


def shell(line):
    return {"shell": line}


@dataclass
class Script:
    """The reply to a request that holds n results of tools is the nth of `turns`, or else the last.

    A turn is a text, `shell(LINE)`, `{"tool": NAME, "arguments": {...}}`, or a function that takes the
    results so far and gives one of these. A request that offers no tool, as for a title, gets `aside`.
    """

    turns: list
    aside: str | None = "Scripted"  # None to follow `turns` there too

    def __call__(self, body):
        messages = messages_in(body)
        if not body.get("model"):
            return Raw([b"{}"])
        tools = {tool.name for tool in read_model_call(body).tools}
        if not tools and self.aside is not None:
            return say(self.aside)
        results = [output.text for message in messages for output in message.outputs]
        turn = self.turns[min(len(results), len(self.turns) - 1)]
        turn = turn(results) if callable(turn) else turn
        if isinstance(turn, str):
            return say(turn)
        if "shell" in turn:
            name = next(name for name in _SHELLS if name in tools)
            return say(turn.get("text", ""), name, **_SHELLS[name](turn["shell"]))
        return say(turn.get("text", ""), turn["tool"], **turn["arguments"])


if __name__ == "__main__":
    with Upstream(Script(json.loads(sys.argv[2])), int(sys.argv[1])) as upstream:
        print(upstream.url, flush=True)
        threading.Event().wait()
