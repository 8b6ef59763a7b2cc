"""What a request says, in a form that is the same for all APIs."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from safari.readers.formats.recording import messages_in
from safari.readers.messages.building import Message
from safari.readers.scalars import as_text
from safari.readers.values import Json
from safari.text.decoding import without_surrogates

_HISTORY_KEYS = ("messages", "input", "contents")


class Part(NamedTuple):
    """One thing that a request says."""

    role: str
    text: str
    tool: str | None = None  # for a call


Parts = tuple[Part, ...]


class RequestReader:
    """Reads a run's requests in turn, and of each only the messages that the one before it lacked."""

    def __init__(self) -> None:
        self._items: list[Any] = []
        self._parts: list[Parts] = []  # of each item

    def parts_in(self, body: Json) -> Parts:
        # This stands for the history that the provider keeps. A conversation has a new id in each run.
        held = as_text(body.get("previous_response_id")) or (
            "conversation" if body.get("conversation") else ""
        )
        opening = [Part("assistant", held, "")] if held else []
        key = next((key for key in _HISTORY_KEYS if isinstance(body.get(key), list)), None)
        if key is None:
            return (*opening, *parts_of(messages_in(body)))
        known = shared_start(self._items, body[key])
        self._items = body[key]
        self._parts[known:] = [tuple(parts_of(messages_in({key: [item]}))) for item in body[key][known:]]
        return (*opening, *parts_of(messages_in(body | {key: [None]})), *chain.from_iterable(self._parts))


def parts_of(messages: Iterable[Message]) -> Iterator[Part]:
    """Without reasoning and the ids of calls, which clients drop or rewrite."""
    for message in messages:
        for output in message.outputs:
            yield _part("user", output.text)  # some agents send a result as the user's message
        if message.text.strip():
            yield _part(message.role, message.text)
        for made in message.calls:
            arguments = json.dumps(made.arguments, sort_keys=True, ensure_ascii=False)
            yield _part("assistant", f"{made.name}({arguments})", made.name)


def _part(role: str, text: str, tool: str | None = None) -> Part:
    return Part(role, sys.intern(without_surrogates(text)), tool)  # each request repeats the earlier texts


def shared_start(these: Iterable[object], those: Iterable[object]) -> int:
    """How many items the two have in common before they differ or one ends."""
    count = 0
    for this, that in zip(these, those, strict=False):
        if this != that:
            break
        count += 1
    return count
