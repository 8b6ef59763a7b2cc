"""Gemini CLI sessions: one object, or lines in which a message's last copy wins."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from safari.readers.bytes.records import DAMAGED, Record, take_head
from safari.readers.bytes.source import Source
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.format import EventFormat
from safari.readers.formats.coding import gemini_stream
from safari.readers.messages.building import Message, Output, RunBuilder, placeholder
from safari.readers.messages.content import read_content
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.providers import read_call
from safari.readers.scalars import as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, dicts, dig, has
from safari.readers.withdrawn import note_withdrawn
from safari.trajectory import LabelledRun, Unread

_KINDS = ("user", "gemini", "model", "info", "warning", "error")
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,4})$", re.MULTILINE)


def recognises(record: Json) -> bool:
    return has(record, "sessionId", "projectHash") or record.get("type") == "gemini"


def may_be_own(record: Json) -> bool:
    return is_bare_message(record)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    head = take_head(records, source)
    is_stream = any(
        gemini_stream.recognises(as_dict(entry)) for _, entry in head
    )  # under --format gemini-cli
    return (gemini_stream.read if is_stream else _sessions)(chain(head, records), source)


def _sessions(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    session: str | None = None
    turns: dict[object, list[Message]] = {}  # by message id
    rewound: list[list[Message]] = []
    unread = Unread()
    for line, entry in records:
        if entry is DAMAGED:
            turns[object()] = [placeholder(line)]
        if not isinstance(entry, dict):
            continue
        if "projectHash" in entry:
            if session is not None and as_name(entry.get("sessionId")) != session:
                yield _run(turns, rewound, unread, session, source)
                turns, rewound, unread = {}, [], Unread()
            session = as_name(entry.get("sessionId"))
        if (target := as_name(entry.get("$rewindTo"))) in turns:
            while target in turns:
                rewound.append(turns.popitem()[1])
        listed = entry.get("messages") or dig(entry, "$set", "messages") or ("type" in entry and entry)
        for message in dicts(listed):
            if message.get("type") in _KINDS or "content" in message:
                turns[as_name(message.get("id")) or object()] = _turn(message)
            else:
                pass_over(unread, message.get("type"), message)
        if not listed and entry.keys().isdisjoint(("projectHash", "$set", "$rewindTo")):
            pass_over(unread, next(iter(entry), ""), entry)
    yield _run(turns, rewound, unread, session, source)


def _run(
    turns: dict[object, list[Message]],
    rewound: list[list[Message]],
    unread: Unread,
    session: str | None,
    source: Source,
) -> LabelledRun:
    labelled = _build(turns.values()).finish(session)
    labelled.unread = unread
    note_withdrawn(labelled.run, _build(reversed(rewound)), source)
    return labelled


def _build(turns: Iterable[list[Message]]) -> RunBuilder:
    builder, answered = RunBuilder(), set[str | None]()
    for message in (message for turn in turns for message in turn):
        if message.role == "user":  # newer versions repeat the results in a user message
            message.outputs = [output for output in message.outputs if output.call_id not in answered]
        answered.update(output.call_id for output in message.outputs)
        if message:
            builder.add(message)
    return builder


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


FORMAT = EventFormat("gemini-cli", recognises, read, may_be_own)
