"""A stored reply's JSON, whether it came whole or as server-sent events."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from safari.readers.bytes.parsing import embedded
from safari.readers.formats.recording_lines import ReplyLine
from safari.readers.values import Json, as_dict, as_list, dig

_TEXT_KEYS = ("content", "reasoning", "reasoning_content", "arguments", "text", "thinking", "partial_json")
_PLACE_KEYS = ("type", "index", "item_id", "output_index", "content_index", "summary_index")


class _Piece(NamedTuple):
    """Where an event holds a piece of a longer text."""

    of: object  # the same for all pieces of one text
    holder: Json
    key: str
    is_bare: bool  # the event says nothing else


def event_text(data: Json) -> str:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, separators=(',', ':'))}\n\n"


def changed(reply: ReplyLine, change: Callable[[Any], Any]) -> ReplyLine:
    """With `change` made to the body, or to each event. Texts are joined first, so no value is split."""
    if reply.stream is None:
        return replace(reply, body=change(reply.body))
    events = _joined(_events(reply.stream))
    texts = (event_text(change(each)) if isinstance(each, dict) else each for each in events)
    return replace(reply, stream="".join(texts))


def compact(reply: ReplyLine) -> ReplyLine:
    """As it is stored. An event for each token, and an echo of the request, would dwarf the text."""
    return changed(reply, _without_echo)


def _without_echo(data: Any) -> Any:
    if dig(data, "response", "object") == "response":
        return data | {"response": _without_echo(data["response"])}
    return data | {"instructions": None, "tools": []} if dig(data, "object") == "response" else data


def _events(stream: str) -> Iterator[Json | str]:
    """Each event's data, or its whole text where that is no object of JSON."""
    for event in filter(None, stream.replace("\r\n", "\n").split("\n\n")):
        data = "\n".join(line[5:] for line in event.split("\n") if line.startswith("data:"))
        value = embedded(data.strip())
        yield value if isinstance(value, dict) else event + "\n\n"


def _joined(events: Iterable[Json | str]) -> list[Json | str]:
    kept: list[Json | str] = []
    begun: dict[object, _Piece] = {}  # the texts that are under way; those of parallel calls may take turns
    for event in events:
        piece = _piece(event) if isinstance(event, dict) else None
        if piece and piece.is_bare and (first := begun.get(piece.of)):
            first.holder[first.key] += piece.holder[piece.key]
            continue
        kept.append(event)
        if piece:
            begun[piece.of] = piece
        elif isinstance(event, dict) and event.get("type") != "ping":
            begun.clear()
    return kept


def _piece(event: Json) -> _Piece | None:
    place = repr([event.get(key) for key in _PLACE_KEYS])
    if isinstance(event.get("delta"), str):  # Responses
        return _Piece(place, event, "delta", not event.get("logprobs"))
    if len(choices := as_list(event.get("choices"))) == 1:
        choice = as_dict(choices[0])
        holder, place = as_dict(choice.get("delta")), repr(choice.get("index"))
        more = [choice.get("finish_reason"), choice.get("logprobs"), event.get("usage")]
        if calls := as_list(holder.get("tool_calls")):
            more += [calls[1:], holder.get("content"), dig(calls[-1], "id")]
            holder, place = as_dict(dig(calls[-1], "function")), place + repr(dig(calls[-1], "index"))
    elif len(parts := as_list(dig(event, "candidates", 0, "content", "parts"))) == 1:
        holder, place = as_dict(parts[0]), repr(dig(parts[0], "thought"))
        more = [dig(event, "candidates", 0, "finishReason"), event["candidates"][1:]]
    else:  # Messages
        holder, more = as_dict(event.get("delta")), []
    keys = [key for key in _TEXT_KEYS if holder.get(key) and isinstance(holder[key], str)]
    if len(keys) != 1:
        return None
    more += [value for key, value in holder.items() if key not in (keys[0], "type", "role", "thought")]
    return _Piece((place, keys[0]), holder, keys[0], not any(more))
