"""Codex's several ways to log a command or a patch, as one plain call."""

import re
import shlex
from contextlib import suppress
from typing import Any

from safari.readers.messages.building import Message, Output, call, failure
from safari.readers.messages.content import text_of
from safari.readers.scalars import as_int, as_name, as_text, joined
from safari.readers.values import Json, as_dict, first
from safari.trajectory import ToolCall

_SHELL = re.compile(r"(?:.*[/\\])?(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?", re.IGNORECASE)
_RUNS_A_LINE = re.compile(r"-[a-z]{0,3}c|-command|/c", re.IGNORECASE)
_SHELL_TOOLS = ("shell", "local_shell", "container.exec", "exec_command", "shell_command", "unified_exec")
_HEADINGS = {"add": "Add", "delete": "Delete"}


def command_line(command: Any) -> str:
    """The line that `["bash", "-lc", LINE]` runs, or the words of any other command joined."""
    words = command
    if isinstance(command, str):  # `codex exec --json` has joined them already
        with suppress(ValueError):
            words = shlex.split(command) if _SHELL.fullmatch(command.partition(" ")[0]) else command
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        return as_text(command)
    if len(words) > 2 and _SHELL.fullmatch(words[0]) and _RUNS_A_LINE.fullmatch(words[-2]):
        return str(words[-1])
    return command if isinstance(command, str) else shlex.join(words)


def make_plain(made: ToolCall) -> None:
    """A list of arguments becomes the command that it runs, as checks and detectors read other agents'."""
    arguments = as_dict(made.arguments)
    key = "command" if "command" in arguments else "cmd"
    words = arguments.get(key)
    if made.name not in _SHELL_TOOLS or not isinstance(words, list):
        return
    if len(words) == 2 and words[0] == "apply_patch":
        made.name, made.arguments = "apply_patch", as_text(words[1])
    else:
        arguments[key] = command_line(words)


def call_of(item: Json) -> ToolCall:
    """The call behind a finished item that no call records."""
    if "command" in item:
        return call("exec_command", {"cmd": command_line(item["command"])}, item.get("id"))
    if isinstance(item.get("changes"), dict):
        files = (_patched(path, as_dict(change)) for path, change in item["changes"].items())
        return call("apply_patch", joined("*** Begin Patch", *files, "*** End Patch"), item.get("id"))
    return call(item.get("tool") or item.get("type"), item.get("arguments"), item.get("id"))


def _patched(path: str, change: Json) -> str:
    kind = as_text(change.get("type"))
    added = (f"+{line}" for line in as_text(change.get("content")).splitlines() if kind == "add")
    diff = as_text(change.get("unified_diff")).rstrip("\n")
    return joined(f"*** {_HEADINGS.get(kind, 'Update')} File: {path}", diff, *added)


def output_of(item: Json, call_id: str | None) -> Output:
    returned = text_of(first(item, "aggregated_output", "stdout", "result", "error", "status"))
    failed, declined = item.get("status") in ("failed", "declined"), item.get("status") == "declined"
    return Output(returned, call_id, None, failed, as_int(item.get("exit_code")), declined)


def messages_of(item: Json) -> list[Message]:
    """An item of `codex exec --json`, which holds a call together with its result."""
    kind, item_id = as_text(item.get("type")), as_name(item.get("id"))
    if kind in ("agent_message", "reasoning"):
        return [Message("assistant", as_text(item.get("text")))]
    if kind == "error":
        return [failure(item.get("message"))]
    arguments = item.get("arguments") or {
        key: command_line(item[key]) if key == "command" else item[key]
        for key in ("command", "changes", "query", "items")
        if key in item
    }
    made = call(item.get("tool") or kind, arguments, item_id)
    return [Message("assistant", calls=[made]), Message("tool", outputs=[output_of(item, item_id)])]
