"""`--map steps=...,agent=...,text=...`: JSON of any shape, with its fields named by the user."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from safari.errors import UsageError
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.messages.building import Message, Output, RunBuilder, call, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.providers import speaker
from safari.readers.scalars import as_name, as_text, as_time, joined
from safari.readers.values import as_dict
from safari.trajectory import LabelledRun

_FIELDS = ("steps", "text", "agent", "role", "tool", "arguments", "error", "time", "task", "id")


def parse_map(text: str) -> dict[str, str]:
    fields = {}
    for pair in filter(str.strip, text.split(",")):
        name, _, path = (part.strip() for part in pair.partition("="))
        if name.lower() not in _FIELDS or not path:
            raise UsageError(
                f"--map cannot use {pair.strip()!r}. Write NAME=PATH; the names are {', '.join(_FIELDS)}"
            )
        fields[name.lower()] = path
    return fields


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    fields = parse_map(source.options.field_map or "")
    if fields.get("steps", ".") in (".", "$", "[]"):
        yield _run(records, {}, fields, source)
        return
    keys, found = None, False
    for position, (line, document) in enumerate(records):
        steps = _at(document, fields["steps"])
        if isinstance(steps, list):
            found = True
            yield _run(((None, step) for step in steps), document, fields, source)
        else:
            keys = keys or _keys(document)
            cause = None if document is DAMAGED else f"has no list at {fields['steps']}"
            source.skip(position, line, cause, document)
    if not found:
        raise source.not_a_log(
            f"--map found no list at steps={fields['steps']}. The keys are: {keys or 'none'}"
        )


def _run(steps: Iterable[Record], document: Any, fields: dict[str, str], source: Source) -> LabelledRun:
    builder, keys = RunBuilder(), ""
    unseen = {name for name in ("text", "agent", "role") if name in fields}
    for line, step in steps:
        if step is DAMAGED:
            builder.add(placeholder(line))
            continue
        values = {name: _at(step, path) for name, path in fields.items() if name not in ("steps", "text")}
        texts = [_at(step, path) for path in fields.get("text", ".").split("+")]
        values["text"] = None if all(text is None for text in texts) else joined(*map(text_of, texts))
        unseen -= {name for name in unseen if values[name] is not None}
        keys = keys or _keys(step)
        if values["text"] is None and not values.get("tool"):
            values["text"] = as_text(step)  # a step of another shape is shown whole rather than lost
        builder.add(_message(values))
    if unseen and builder.steps:
        name = min(unseen)
        raise source.not_a_log(
            f"--map found {name}={fields[name]} in no step. The keys are: {keys or 'none'}"
        )
    task, run_id = (_at(document, fields[name]) if name in fields else None for name in ("task", "id"))
    return builder.finish(run_id, text_of(task))


def _message(values: dict[str, Any]) -> Message:
    agent, text = as_name(values.get("agent")), values["text"] or ""
    role, named = speaker(as_name(values.get("role")) or agent or "assistant")
    failed = bool(values.get("error")) and str(values["error"]).lower() != "false"
    message = Message(role, text, agent or named, is_error=failed, time=as_time(values.get("time")))
    if role == "tool":
        message.text, message.outputs = "", [Output(text, name=as_name(values.get("tool")), is_error=failed)]
    elif values.get("tool"):
        message.calls = [call(values["tool"], values.get("arguments"))]
    return message


def _at(value: Any, path: str) -> Any:
    """Follow a dotted path, in which a number picks from a list."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for part in re.findall(r"[^.\[\]*]+", path.removeprefix("$")):
        if isinstance(value, list) and part.isdecimal() and int(part[:18]) < len(value):
            value = value[int(part)]
        else:
            value = as_dict(value).get(part)
    return value


def _keys(value: Any) -> str:
    return ", ".join(key[:30] for key in list(as_dict(value))[:12])


FORMAT = EventFormat("mapped", lambda record: False, read)  # it is tried last, or asked for
