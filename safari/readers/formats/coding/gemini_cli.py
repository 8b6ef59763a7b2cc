"""Gemini CLI sessions: one object, or lines in which a message's last copy wins."""

import re
from collections.abc import Iterator

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.messages.building import Message, Output, RunBuilder, placeholder
from safari.readers.messages.content import read_content
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.providers import read_call
from safari.readers.scalars import as_name, as_text, as_time, joined
from safari.readers.values import Json, dicts, dig, has
from safari.trajectory import LabelledRun

_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,4})$", re.MULTILINE)


def recognises(record: Json) -> bool:
    return has(record, "sessionId", "projectHash") or record.get("type") == "gemini"


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    session: str | None = None
    turns: dict[object, list[Message]] = {}  # by message id
    for line, entry in records:
        if entry is DAMAGED:
            turns[object()] = [placeholder(line)]
        if not isinstance(entry, dict):
            continue
        if "projectHash" in entry:
            if session is not None and as_name(entry.get("sessionId")) != session:
                yield _run(turns, session)
                turns = {}
            session = as_name(entry.get("sessionId"))
        if (target := as_name(entry.get("$rewindTo"))) in turns:
            while turns.popitem()[0] != target:
                pass
        listed = entry.get("messages") or dig(entry, "$set", "messages") or ("type" in entry and entry)
        for message in dicts(listed):
            turns[as_name(message.get("id")) or object()] = _turn(message)
    yield _run(turns, session)


def _run(turns: dict[object, list[Message]], session: str | None) -> LabelledRun:
    builder, answered = RunBuilder(), set[str | None]()
    for message in (message for turn in turns.values() for message in turn):
        if message.role == "user":  # newer versions repeat the results in a user message
            message.outputs = [output for output in message.outputs if output.call_id not in answered]
        answered.update(output.call_id for output in message.outputs)
        if message:
            builder.add(message)
    return builder.finish(session)


def _turn(entry: Json) -> list[Message]:
    kind, content = entry.get("type"), read_content(entry.get("content"))
    calls = dicts(entry.get("toolCalls"))
    thoughts = (
        ": ".join(filter(None, (as_text(thought.get("subject")), as_text(thought.get("description")))))
        for thought in dicts(entry.get("thoughts"))
    )
    said = Message(
        "user" if kind == "user" else "assistant" if kind in ("gemini", "model") else "system",
        content.text,
        calls=[read_call(each) for each in calls] or content.calls,
        outputs=content.outputs,
        reasoning=joined(*thoughts) or joined(*content.reasoning),
        is_error=kind == "error",
        source_id=as_name(entry.get("id")),
        time=as_time(entry.get("timestamp")),
        model_call=read_model_call(entry),
    )
    finished = [each for each in calls if each.get("result") or each.get("status") == "error"]
    return [said, *(_result(each, said.source_id) for each in finished)]


def _result(made: Json, source_id: str | None) -> Message:
    content = read_content(made.get("result"))
    text = joined(*(output.text for output in content.outputs), content.text) or as_text(
        made.get("resultDisplay")
    )
    code = _EXIT_CODE.search(text, max(0, len(text) - 300))
    output = Output(text, as_name(made.get("id")), as_name(made.get("name")), made.get("status") == "error")
    output.exit_code = int(code[1]) if code else None
    return Message("tool", outputs=[output], source_id=source_id, time=as_time(made.get("timestamp")))
