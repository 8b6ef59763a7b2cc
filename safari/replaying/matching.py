"""Telling which logged request the agent is making again: by what it says, and not by times or ids."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from safari.readers.formats.recording import messages_in
from safari.readers.messages.building import Message
from safari.readers.scalars import as_text
from safari.readers.values import Json
from safari.text.decoding import without_surrogates

_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:s?day|nesday|rsday|urday)?,? "
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_NUMERIC_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{4})"
_WORDED_DATE = rf"(?:{_MONTH} +\d\d?(?:st|nd|rd|th)?|\d\d? {_MONTH})(?:,? \d{{4}})?"
# What differs between two runs that do the same. Other numbers, such as an amount or a count, must agree.
_VARYING = re.compile(
    r"(?:/private)?/(?:tmp|var/folders/[^/\s]+/[^/\s]+/T)/[\w.-]+(?:/pytest-\d+)?"  # a temporary folder
    r"|(?<![A-Za-z0-9])(?:"
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    rf"|(?:{_DAY})?{_NUMERIC_DATE}(?:[T ]{_CLOCK})?"
    rf"|(?:{_DAY})?{_WORDED_DATE}(?![\d:])"
    r"|\d{8}[T_-]\d{6}Z?"
    r"|(?:127\.0\.0\.1|localhost):\d+"
    rf"|{_CLOCK}"
    r"|1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"  # since the epoch
    r"|\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|(?:milli)?seconds?)"
    r"|(?i:(?:elapsed|duration|latency|took)(?:_[a-z]+)?|pid)[\"']?[:= ]+\d+(?:\.\d+)?(?:e-\d+)?(?: ?m?s)?"
    r"|(?i:(?:request|trace|span|session|correlation|run|job)[_ -]?id)[\"']?[:= ]+[\"']?[\w-]+"
    r"|(?:(?i:id)[\"']?[:= ]+[\"']?|(?<=[A-Za-z][_-]))[0-9a-f]{8,}"  # by chance it may have no letter
    r"|0x[0-9a-f]{6,}"
    r"|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}"  # a hash
    r"|(?:call|toolu|msg|req|resp|run|chatcmpl)[_-][A-Za-z0-9]{8,}"
    r"|(?=[A-Za-z]*\d)(?=[A-Z0-9]*[a-z])(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{20,}"  # a random token
    r")(?![A-Za-z0-9])"
)


class Part(NamedTuple):
    """One thing that a request says, the same in all three APIs."""

    role: str
    text: str


Parts = tuple[Part, ...]


def request_parts(body: Json) -> Parts:
    earlier = as_text(body.get("previous_response_id"))  # it stands for the history that the server keeps
    return (*([Part("assistant", earlier)] if earlier else ()), *parts_of(messages_in(body)))


def parts_of(messages: Iterable[Message]) -> Iterator[Part]:
    """Without reasoning and the ids of calls, which clients drop or rewrite."""
    for message in messages:
        for output in message.outputs:
            yield _part("user", output.text)  # some agents send a result as the user's message
        if message.text.strip():
            yield _part(message.role, message.text)
        for made in message.calls:
            arguments = json.dumps(made.arguments, sort_keys=True, ensure_ascii=False)
            yield _part("assistant", f"{made.name}({arguments})")


def _part(role: str, text: str) -> Part:
    return Part(role, sys.intern(without_surrogates(text)))  # each request repeats the earlier texts


@lru_cache(maxsize=2**14)
def steady(text: str) -> str:
    """The text with a mark for each time and id, and with single spaces."""
    return " ".join(_VARYING.sub("<varies>", text).split())


def varying_values(logged: str, sent: str) -> Iterator[tuple[str, str]]:
    """The times and ids that differ between two texts that `steady` makes the same."""
    pairs = zip(_VARYING.findall(logged), _VARYING.findall(sent), strict=False)
    return ((old, new) for old, new in pairs if old != new)


def is_date(value: str) -> bool:
    """With no time of day. Such a value is the likeliest to be the task's own data, and not the clock's."""
    return re.fullmatch(rf"(?:{_DAY})?(?:{_NUMERIC_DATE}|{_WORDED_DATE})", value) is not None


def loosely(parts: Parts) -> Parts:
    return tuple(Part(role, steady(text)) for role, text in parts)


def shared_start(these: Iterable[object], those: Iterable[object]) -> int:
    """How many items the two have in common before they differ or one ends."""
    count = 0
    for this, that in zip(these, those, strict=False):
        if this != that:
            break
        count += 1
    return count
