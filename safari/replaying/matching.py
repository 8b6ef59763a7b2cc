"""What a request says, in a form that is the same for all APIs."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from safari.readers.formats.recording import RequestReader
from safari.readers.messages.building import Message
from safari.readers.scalars import as_text
from safari.readers.values import Json
from safari.text.decoding import without_surrogates


class Part(NamedTuple):
    """One thing that a request says."""

    role: str
    text: str
    tool: str | None = None  # for a call


Parts = tuple[Part, ...]


def request_parts(body: Json, reader: RequestReader[Part]) -> Parts:
    """History that the provider keeps is one part. A conversation's id is new in each run."""
    held = as_text(body.get("previous_response_id")) or ("conversation" if body.get("conversation") else "")
    return (*([Part("assistant", held, "")] if held else []), *reader.read(body))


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
