"""What `gemini --output-format stream-json` prints."""

from collections.abc import Iterator

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.endings import add_ending
from safari.readers.format import EventFormat
from safari.readers.messages.building import Message, Output, RunBuilder, call, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import merge
from safari.readers.scalars import as_name, as_text, as_time, error_text, joined
from safari.readers.values import Json, as_dict, has
from safari.trajectory import LabelledRun


def recognises(record: Json) -> bool:
    kind = record.get("type")
    if kind == "init":
        return has(record, "session_id", "model")
    return (kind == "tool_use" and has(record, "tool_id", "tool_name")) or (
        kind == "tool_result" and has(record, "tool_id", "status")
    )


def may_be_own(record: Json) -> bool:
    return is_bare_message(record)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    events: list[Record] = []
    session = None
    for line, event in records:
        if as_dict(event).get("type") == "init":
            if session not in (None, event.get("session_id")):
                yield _run(events)
                events = []
            session = event.get("session_id")
        events.append((line, event))
    yield _run(events)


def _run(events: list[Record]) -> LabelledRun:
    builder, session, ending = RunBuilder(), None, None
    messages: list[Message] = []
    for line, value in events:
        event = as_dict(value)
        kind = event.get("type")
        if kind == "init":
            session, builder.run.model = event.get("session_id"), read_model_call(event).model
        elif kind == "result":
            failed = event.get("status") == "error"
            ending = (error_text(event.get("error")) or "The run ended with an error.") if failed else None
        elif message := placeholder(line) if value is DAMAGED else _message(event):
            message.source_id = f"line {line}" if line else None
            message.time = as_time(event.get("timestamp"))
            if message.calls and messages and messages[-1].calls:  # parallel calls
                merge(messages[-1], message)
            else:
                messages.append(message)
        elif kind != "message":
            pass_over(builder.unread, kind, event)
    for message in messages:
        builder.add(message)
    labelled = builder.finish(session)
    add_ending(labelled.run, ending)
    return labelled


def _message(event: Json) -> Message | None:
    kind, call_id = event.get("type"), as_name(event.get("tool_id"))
    if kind == "message":
        text = text_of(event.get("content"))
        if event.get("role") == "user":
            return Message("user", text)
        return Message("assistant", text, is_fragment=event.get("delta") is True)
    if kind == "tool_use":
        return Message("assistant", calls=[call(event.get("tool_name"), event.get("parameters"), call_id)])
    if kind == "tool_result":
        text, error = text_of(event.get("output")), error_text(event.get("error"))
        text = text if error in text else joined(text, error)
        return Message("tool", outputs=[Output(text, call_id, None, event.get("status") == "error")])
    if kind == "error":
        return Message("system", as_text(event.get("message")), is_error=event.get("severity") != "warning")
    return None


FORMAT = EventFormat("gemini-stream", recognises, read, may_be_own)
