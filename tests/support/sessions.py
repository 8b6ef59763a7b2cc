"""Writing small sessions of coding agents, line by line."""

import json
import re
from itertools import count


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


class Claude:
    """A session of Claude Code. Each line follows the last, a second later."""

    _numbers = count()

    def __init__(self, **common):
        self.records, self._common, self.parent = [], {"sessionId": "s", **common}, None

    def line(self, kind, **fields):
        number = next(self._numbers)
        record = {"type": kind, "uuid": f"u{number}", "parentUuid": self.parent, "timestamp": 10**9 + number}
        self.records.append(record | self._common | fields)
        self.parent = record["uuid"]
        return self

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def says(self, content):
        return self.line("assistant", message={"role": "assistant", "content": content})

    def calls(self, name, call_id=None, **arguments):
        self.call_id = call_id or f"t{next(self._numbers)}"
        return self.says([{"type": "tool_use", "id": self.call_id, "name": name, "input": arguments}])

    def gets(self, text, is_error=False, call_id=None, **fields):
        result = {"type": "tool_result", "tool_use_id": call_id or self.call_id, "content": text}
        return self.user([result | {"is_error": is_error}], **fields)

    def runs(self, command, output="", is_error=False):
        return self.calls("Bash", command=command).gets(output, is_error)

    def command(self, name, arguments=""):
        return self.user(f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")

    def save(self, path):
        return save(path, self.records)


def keep_session(project, session, name):
    """Where Claude Code would, in the home folder that the fixture `project` sets."""
    folder = re.sub("[^A-Za-z0-9]", "-", str(project))
    return session.save(project.parent / "home" / ".claude" / "projects" / folder / f"{name}.jsonl")


def codex_meta(name, parent=None, **spawn):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent, **spawn}}} if parent else "cli"
    return {"type": "session_meta", "payload": {"id": name, "source": source}}


def codex_item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def codex_says(role, text):
    return codex_item("message", role=role, content=[{"type": "input_text", "text": text}])


def codex_call(name, call_id, output, **arguments):
    return [
        codex_item("function_call", name=name, call_id=call_id, arguments=json.dumps(arguments)),
        codex_item("function_call_output", call_id=call_id, output=output),
    ]


def speakers(run):
    """Each step as its agent, and its call's command or else its text."""
    return [(step.agent, _gist(step)) for step in run.steps]


def _gist(step):
    if not step.tool_calls:
        return step.text
    arguments = step.tool_calls[0].arguments
    fields = arguments if isinstance(arguments, dict) else {}
    return fields.get("command") or fields.get("cmd") or step.tool_calls[0].name
