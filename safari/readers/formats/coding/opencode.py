"""OpenCode: `opencode export`, `opencode run --format json`, its database and its `storage` folder."""

from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.endings import ending_in
from safari.readers.format import EventFormat
from safari.readers.formats.coding.opencode_stores import stored_messages
from safari.readers.formats.events import note_last_error
from safari.readers.label_fields import labels_in
from safari.readers.messages.building import Message, Output, RunBuilder, call, failure, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.model_calls import ModelCall
from safari.readers.scalars import as_int, as_name, as_text, as_time, error_text, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, has
from safari.readers.withdrawn import note_withdrawn
from safari.trajectory import LabelledRun, Role, TokenCount

_MARKERS = ("step-start", "step-finish", "snapshot", "patch", "agent", "compaction", "retry")


def recognises(record: Json) -> bool:
    listed = first(record, "messages", "data")
    return (
        _is_message(record)
        or _is_message(dig(listed, 0))
        or _is_session(record)
        or _is_session(record.get("info"))
        or (has(record, "sessionID", "type", "timestamp") and ("part" in record or "error" in record))
    )


def may_be_own(record: Json) -> bool:
    return is_bare_message(record)


def _is_session(value: Any) -> bool:
    return isinstance(value, dict) and has(value, "id", "projectID", "time")


def _is_message(value: Any) -> bool:
    """`{info, parts}`, or as version 2 of the API gives it, with a `type`."""
    if not isinstance(value, dict):
        return False
    if "parts" in value:
        return isinstance(dig(value, "info", "role"), str)
    return (
        "type" in value
        and dig(value, "time", "created") is not None
        and as_text(value.get("id"))[:4] == "msg_"
    )


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    loose: dict[str | None, dict[object, Json]] = {}  # by session, then by message
    session, has_exports = None, False
    for position, (line, value) in enumerate(records):
        record = as_dict(value)
        if _is_session(record):
            yield _run(record, stored_messages(record, source), source)
        elif isinstance(listed := first(record, "messages", "data"), list):
            has_exports = True
            labelled = _run(as_dict(record.get("info")), dicts(listed), source)
            labelled.labels = labels_in(record)
            yield labelled
        elif has_exports:
            source.skip(position, line, None if value is DAMAGED else "is not a session", value)
        else:
            session = as_name(record.get("sessionID") or dig(record, "info", "sessionID")) or session
            _gather(loose.setdefault(session, {}), line, value)
    for session, messages in loose.items():
        yield _run({"id": session}, list(messages.values()), source)


def _gather(messages: dict[object, Json], line: int | None, value: Any) -> None:
    """Add a message, or an event of `opencode run`, which gives the reply's parts and not the prompt."""
    record = as_dict(value)
    info = {"role": "assistant", "time": {"created": record.get("timestamp")}}
    if value is DAMAGED:
        messages[object()] = {"damaged": line}
    elif part := as_dict(record.get("part")):
        name = as_name(part.get("messageID"))
        parts = messages.setdefault(name, {"info": {**info, "id": name}, "parts": []})["parts"]
        parts[:] = [*(each for each in parts if each.get("id") != part.get("id", True)), part]
    elif _is_message(record):
        messages[object()] = record
    else:
        messages[object()] = {
            "info": {**info, "error": record.get("error")},
            "parts": [] if "error" in record else [record],
        }


def _run(info: Json, messages: list[Json], source: Source) -> LabelledRun:
    live, reverted = _without_reverted([_with_parts(each) for each in messages], as_dict(info.get("revert")))
    instructions = next((text for each in live if (text := dig(each, "info", "system"))), "")
    instructions = (
        joined(*map(as_text, instructions)) if isinstance(instructions, list) else as_text(instructions)
    )
    labelled = _build(live).finish(info.get("id"), instructions=instructions)
    note_last_error(labelled.run)
    note_withdrawn(labelled.run, _build(reverted), source)
    return labelled


def _with_parts(message: Json) -> Json:
    """A message of version 2 in the shape of version 1."""
    if "type" not in message:
        return message
    kind, parts = message["type"], dicts(message.get("content"))
    if kind == "shell":
        state = {
            "status": "completed",
            "input": {"command": message.get("command")},
            "output": message.get("output"),
        }
        parts = [{"type": "tool", "tool": "bash", "callID": message.get("callID"), "state": state}]
    if kind == "idle" and message.get("outcome") == "interrupted":
        parts = [{"type": "text", "text": "The turn was interrupted."}]
    role = "user" if kind == "shell" else kind
    return {
        "info": {**message, "role": role},
        "parts": parts or [{"type": "text", "text": first(message, "text", "summary")}],
    }


def _without_reverted(messages: list[Json], revert: Json) -> tuple[list[Json], list[Json]]:
    """`/undo` only marks the place, until the next prompt deletes what follows it."""
    for position, message in enumerate(messages if revert.get("messageID") else ()):
        if dig(message, "info", "id") == revert["messageID"]:
            parts = dicts(message.get("parts"))
            kept = next(
                (n for n, part in enumerate(parts) if part.get("id", True) == revert.get("partID")), 0
            )
            before = [{**message, "parts": parts[:kept]}] if kept else []
            return [*messages[:position], *before], [
                {**message, "parts": parts[kept:]},
                *messages[position + 1 :],
            ]
    return messages, []


def _build(messages: list[Json]) -> RunBuilder:
    builder = RunBuilder()
    for message in messages:
        _add(builder, message, in_subagent=False)
    return builder


def _add(builder: RunBuilder, message: Json, *, in_subagent: bool) -> None:
    info = as_dict(message.get("info"))
    if "damaged" in message:
        builder.add(placeholder(message["damaged"]))
    if in_subagent and info.get("role") == "user":  # the prompt that the call holds
        return
    groups = _requests(dicts(message.get("parts")))
    for parts in groups:
        for retry in (part for part in parts if part.get("type") == "retry"):
            builder.add(_failure(retry.get("error")))
        said = _said(builder, info, parts)
        said.agent = as_name(first(info, "agent", "mode")) if in_subagent else None
        usage = dig(parts, -1, "tokens") or (info.get("tokens") if parts is groups[-1] else None)
        model = info.get("modelID") or dig(info, "model", "modelID") or dig(info, "model", "id")
        said.model_call = ModelCall(as_name(model), (), _tokens(as_dict(usage)))
        if said:
            builder.add(said)
        for part in (part for part in parts if part.get("type") == "tool"):
            for inner in dicts(part.get("messages")):
                _add(builder, _with_parts(inner), in_subagent=True)
            if result := _result(part):
                builder.add(result)
    if info.get("error"):
        builder.add(_failure(info["error"]))
    elif ending := ending_in({"finish_reason": info.get("finish") or dig(groups, -1, -1, "reason")}):
        builder.add(failure(ending))


def _requests(parts: list[Json]) -> list[list[Json]]:
    """One message may hold several requests to the model, each of which ends in `step-finish`."""
    groups: list[list[Json]] = [[]]
    for part in parts:
        if dig(groups, -1, -1, "type") == "step-finish":
            groups.append([])
        groups[-1].append(part)
    return groups


def _said(builder: RunBuilder, info: Json, parts: list[Json]) -> Message:
    role: Role = "user" if info.get("role") == "user" else "assistant"
    texts, thoughts, calls = [], [], []
    for part in parts:
        kind = part.get("type")
        if kind == "text":
            texts.append("" if part.get("ignored") else as_text(part.get("text")))
        elif kind == "reasoning":
            thoughts.append(as_text(part.get("text")))
        elif kind == "tool":
            calls.append(
                call(first(part, "tool", "name"), dig(part, "state", "input"), first(part, "callID", "id"))
            )
        elif kind == "file":
            texts.append(f"[file {as_text(first(part, 'filename', 'mime'))[:200]}]")
        elif kind == "subtask":
            texts.append(as_text(part.get("prompt")))
        elif kind not in _MARKERS:
            pass_over(builder.unread, kind, part)
    typed = [part for part in parts if part.get("type") == "text"]
    is_summary = info.get("summary") is True or info.get("role") not in ("user", "assistant")
    if is_summary or (typed and not calls and all(part.get("synthetic") for part in typed)):
        role = "system"  # OpenCode's own words, such as "Continue if you have next steps"
    said = Message(role, joined(*texts), calls=calls, reasoning=joined(*thoughts))
    said.source_id, said.time = as_name(info.get("id")), as_time(dig(info, "time", "created"))
    return said


def _result(part: Json) -> Message | None:
    state = as_dict(part.get("state"))
    if state.get("status") not in ("completed", "error"):
        return None
    failed, details = state["status"] == "error", as_dict(first(state, "metadata", "structured"))
    text = text_of(first(state, "output", "content") or (details.get("output") if failed else None))
    text = joined(
        text, error_text(state.get("error")), *("[file]" for _ in as_list(state.get("attachments")))
    )
    output = Output(text, as_name(first(part, "callID", "id")), None, failed, as_int(details.get("exit")))
    time = as_time(dig(state, "time", "end") or dig(part, "time", "completed"))
    return Message("tool", outputs=[output], source_id=as_name(part.get("id")), time=time)


def _failure(error: Any) -> Message:
    name, text = as_text(dig(error, "name")), as_text(dig(error, "data", "message"))
    return failure(": ".join(filter(None, (name, text))) or error)


def _tokens(usage: Json) -> TokenCount | None:
    cache = as_dict(usage.get("cache"))
    given = sum(as_int(count) or 0 for count in (usage.get("input"), cache.get("read"), cache.get("write")))
    made = sum(as_int(usage.get(key)) or 0 for key in ("output", "reasoning"))
    return TokenCount(given, made) if given or made else None


FORMAT = EventFormat("opencode", recognises, read, may_be_own)
