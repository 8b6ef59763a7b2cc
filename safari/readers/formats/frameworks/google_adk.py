"""Google ADK: sessions, their events one to a line, `.adk/session.db`, and the results of `adk eval`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.doubts import pass_over
from safari.readers.endings import ending_in
from safari.readers.format import EventFormat
from safari.readers.formats.events import note_last_error
from safari.readers.label_fields import labels_in
from safari.readers.messages.building import Message, Output, RunBuilder, failure, placeholder
from safari.readers.messages.content import read_content, text_of
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import read_tool_output
from safari.readers.scalars import as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, dicts, dig, first
from safari.readers.withdrawn import note_withdrawn
from safari.trajectory import LabelledRun, Labels

if TYPE_CHECKING:
    from sqlite3 import Connection

TABLES = frozenset({"sessions", "events", "app_states"})
_VERDICTS = {"1": True, "PASSED": True, "2": False, "FAILED": False}
_SIGNATURES = frozenset({"thought", "thoughtSignature", "thought_signature"})  # a part may hold nothing else
_CODE_TOOL = "code_execution"


def recognises(record: Json) -> bool:
    return (
        _is_event(record)
        or _is_event(dig(record, "events", 0))
        or ("events" in record and ("appName" in record or "app_name" in record))
        or "eval_case_results" in record
        or "evalCaseResults" in record
    )


def _is_event(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("author"), str)):
        return False
    return "invocationId" in value or "invocation_id" in value or bool(dig(value, "content", "parts", 0))


def _field(record: Any, name: str) -> Any:
    """The field, in Python's spelling or in the camel case of ADK's API."""
    head, *rest = name.split("_")
    return first(as_dict(record), name, head + "".join(map(str.title, rest)))


def read_database(database: "Connection") -> Iterator[Json]:
    for *key, session in database.execute("SELECT app_name, user_id, id FROM sessions ORDER BY rowid"):
        rows = database.execute(
            "SELECT event_data FROM events WHERE (app_name, user_id, session_id) = (?, ?, ?) "
            "ORDER BY timestamp, rowid",
            (*key, session),
        )
        if events := [embedded(text) for (text,) in rows]:  # `adk web` opens a session with each page
            yield {"id": session, "app_name": key[0], "events": events}


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    loose: list[Record] = []  # events outside any session
    has_sessions = False
    for position, (line, value) in enumerate(records):
        if sessions := list(_sessions(value)):
            has_sessions = True
            for session, labels in sessions:
                events: list[Record] = [(None, event) for event in dicts(session.get("events"))]
                yield _run(events, session.get("id"), labels, source)
        elif has_sessions:
            source.skip(position, line, None if value is DAMAGED else "is not a session", value)
        else:
            loose.append((line, value))
    if any(_is_event(value) for _, value in loose):
        yield _run(loose, None, Labels(), source)


def _sessions(value: Any) -> Iterator[tuple[Json, Labels]]:
    record = {"events": value} if isinstance(value, list) else as_dict(value)
    if "events" in record:
        yield record, labels_in(record)
    for case in dicts(_field(record, "eval_case_results")):
        name, verdict = _field(case, "eval_id"), as_text(_field(case, "final_eval_status"))
        labels = Labels(_VERDICTS.get(verdict), task_key=as_name(name))
        yield {**as_dict(_field(case, "session_details")), "id": name}, labels


def _run(events: list[Record], name: Any, labels: Labels, source: Source) -> LabelledRun:
    live, rewound = _without_rewound(events)
    labelled = _build(live).finish(name, labels=labels)
    note_last_error(labelled.run)
    note_withdrawn(labelled.run, _build(rewound), source)
    return labelled


def _without_rewound(events: list[Record]) -> tuple[list[Record], list[Record]]:
    starts: dict[str | None, int] = {}
    for position, (_, event) in enumerate(events):
        starts.setdefault(as_name(_field(event, "invocation_id")), position)
    gone: set[int] = set()
    for position in reversed(range(len(events))):  # a rewind may itself have been rewound
        target = as_name(_field(dig(events[position][1], "actions"), "rewind_before_invocation_id"))
        if target and position not in gone:
            gone.update(range(starts.get(target, position), position))
    return [e for n, e in enumerate(events) if n not in gone], [events[n] for n in sorted(gone)]


def _build(events: list[Record]) -> RunBuilder:
    builder, seen = RunBuilder(), dict[str | None, Json]()
    for line, event in events:
        if event is DAMAGED:
            builder.add(placeholder(line))
        elif isinstance(event, dict) and seen.get(name := as_name(event.get("id"))) != event:
            if name and not event.get("partial"):
                seen[name] = event
            if "author" not in event and "error" not in event:
                pass_over(builder.unread, "events with no author", event)
                continue
            for message in filter(None, _messages(event)):
                message.source_id, message.time = name, as_time(event.get("timestamp"))
                builder.add(message)
    return builder


def _messages(event: Json) -> Iterator[Message]:
    """What was said and called, and each result as a message of its own."""
    said: list[Json] = []
    messages: list[Message] = []
    for part in dicts(dig(event, "content", "parts")):
        if output := _output(part):
            messages += (_reply(event, said), Message("tool", outputs=[output]))
            said = []
        elif any(value is not None and key not in _SIGNATURES for key, value in part.items()):
            said.append(_block(part))
    if not (messages or said) and event.get("output") is not None:  # of a workflow's node
        said = [{"text": text_of(event["output"])}]
    messages = [message for message in (*messages, _reply(event, said)) if message]
    if messages:
        messages[0].model_call = read_model_call(event)
    yield from messages
    if not event.get("partial"):
        yield from _notices(event, as_name(event.get("author")))


def _reply(event: Json, parts: list[Json]) -> Message:
    content, author = read_content(parts), as_name(event.get("author"))
    reply = Message("user", content.text) if author == "user" else Message("assistant", content.text, author)
    reply.calls, reply.reasoning, reply.is_raw = content.calls, joined(*content.reasoning), content.is_raw
    reply.is_fragment = event.get("partial") is True
    return reply


def _block(part: Json) -> Json:
    if code := _field(part, "executable_code"):
        return {"functionCall": {"name": _CODE_TOOL, "args": {"code": dig(code, "code")}}}
    if file := _field(part, "file_data"):
        return {"text": f"[file {as_text(_field(file, 'file_uri'))[:200]}]"}
    return part


def _output(part: Json) -> Output | None:
    if ran := as_dict(_field(part, "code_execution_result")):
        failed = ran.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        return Output(as_text(ran.get("output")), None, _CODE_TOOL, failed)
    if not (given := as_dict(_field(part, "function_response"))):
        return None
    response = value = as_dict(given.get("response"))
    if list(response) in (["result"], ["error"]):  # ADK's wrapping for whatever is no dict
        (value,) = response.values()
    output = read_tool_output(value)
    output.call_id, output.name = as_name(given.get("id")), as_name(given.get("name"))
    output.is_error |= bool(response.get("error")) or as_text(response.get("status")).lower() == "error"
    return output


def _notices(event: Json, author: str | None) -> Iterator[Message]:
    code, text = as_text(_field(event, "error_code")), as_text(_field(event, "error_message"))
    if code not in ("", "STOP") or text:
        yield Message("system", ": ".join(filter(None, (code, text))), author, is_error=True)
    elif ending := ending_in({key: _field(event, key) for key in ("error", "finish_reason")}):
        yield failure(ending)
    if summary := _field(dig(event, "actions", "compaction"), "compacted_content"):
        yield Message("system", read_content(dig(summary, "parts")).text)
    yield Message("user", as_text(dig(_field(event, "input_transcription"), "text")))
    yield Message("assistant", as_text(dig(_field(event, "output_transcription"), "text")), author)


FORMAT = EventFormat("google-adk", recognises, read, reads_lists=True)
