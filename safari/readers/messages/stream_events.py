"""Logs that keep a record for each event of a stream, or the same message in several records."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import Record
from safari.readers.messages.dialects import read_message
from safari.readers.messages.streams import response_of, whole_response
from safari.readers.scalars import as_name
from safari.readers.values import Json, as_dict, dicts, dig, first

_ANTHROPIC_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_", "ping")
_FIRST_EVENTS = ("message_start", "response.created")


def is_stream_event(value: Any) -> bool:
    """Of Chat Completions, Responses, Anthropic's Messages or LangChain."""
    if not isinstance(value, dict) or "role" in value:
        return False
    if isinstance(kind := value.get("type"), str) and kind.startswith((*_ANTHROPIC_EVENTS, "response.")):
        return True
    is_chunk = value.get("object") == "chat.completion.chunk" or "delta" in as_dict(dig(value, "choices", 0))
    return is_chunk or _is_langchain_chunk(value)


def _is_langchain_chunk(value: Json) -> bool:
    return "AIMessageChunk" in (value.get("type"), dig(value, "id", -1))


def as_whole_response(value: Any) -> Any:
    """A response that was saved as JSON in a string, as server-sent events, or as a list of chunks."""
    if isinstance(value, str) and value.startswith(("data: {", "event: ")):
        return whole_response(value)
    value = embedded(value) if isinstance(value, str) else value
    return _whole(dicts(value)) if isinstance(value, list) and is_stream_event(dig(value, 0)) else value


def with_whole_responses(records: Iterable[Record]) -> Iterator[Record]:
    """Each stream's events as one record: the response that an unstreamed call gives."""
    for is_streamed, group in groupby(records, lambda record: is_stream_event(record[1])):
        if not is_streamed:
            yield from group
            continue
        held: list[Record] = []
        for record in group:
            if held and _opens_another(record[1], held[-1][1]):
                yield held[0][0], _whole([event for _, event in held])
                held = []
            held.append(record)
        yield held[0][0], _whole([event for _, event in held])


def _opens_another(event: Json, last: Json) -> bool:
    ids = [as_name(_fields(each).get("id")) for each in (event, last)]
    return event.get("type") in _FIRST_EVENTS or (all(ids) and ids[0] != ids[1])


def _fields(event: Json) -> Json:
    return as_dict(first(event, "kwargs", "data")) or event


def _whole(events: list[Json]) -> Json:
    if not _is_langchain_chunk(events[0]):
        return response_of(events, is_done=True)
    if len(events) == 1:  # chunks that were added up keep their class
        return events[0]
    chunks = [{"choices": [{"delta": _langchain_delta(event)}]} for event in events]
    said = as_dict(dig(response_of(chunks, is_done=True), "choices", 0, "message"))
    usage = next(filter(None, (_fields(event).get("usage_metadata") for event in reversed(events))), None)
    return {"content": "", **said, "id": _fields(events[0]).get("id"), "usage_metadata": usage}


def _langchain_delta(chunk: Json) -> Json:
    message = read_message(chunk)
    calls = [
        {"index": each.get("index"), "id": each.get("id")}
        | {"function": {"name": each.get("name"), "arguments": each.get("args")}}
        for each in dicts(_fields(chunk).get("tool_call_chunks"))
    ]
    return {"content": message.text, "reasoning": message.reasoning, "tool_calls": calls}


def without_copies(records: Iterable[Record]) -> Iterator[Record]:
    """Without a record that is written again under its id. Of copies in a row that grow, the last is kept."""
    digests: dict[str, int | None] = {}  # None for an id that different messages share
    held: list[Record] = []
    held_id = None
    for record in records:
        value = as_dict(record[1])
        name = value.get("id")
        if not isinstance(name, str):
            name = None
        elif name not in digests:
            digests[name] = _digest(value)
        elif digests[name] is not None and _is_named_by_its_id(value):
            if digests[name] == (digest := _digest(value)):
                continue
            is_update = name == held_id and _extends(value, held[0][1])
            digests[name] = digest if is_update else None
            held = [] if is_update else held
        else:
            digests[name] = None
        yield from held
        held, held_id = [record], name
    yield from held


def _digest(value: Json) -> int:
    return hash(msgspec.json.encode(value))


def _is_named_by_its_id(value: Json) -> bool:
    """The id of a fragment is its reply's, and that of a result may be its call's."""
    message = read_message(value)
    return not (message.is_fragment or message.outputs)


def _extends(later: Json, earlier: Json) -> bool:
    new, old = read_message(later), read_message(earlier)
    has_calls = {made.id for made in old.calls} <= {made.id for made in new.calls}
    is_longer = new.text.startswith(old.text) and new.reasoning.startswith(old.reasoning)
    return new.role == old.role and is_longer and has_calls and not old.is_fragment
