"""JSON as programs really write it: msgspec where it is valid, and a lenient parser for the rest."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import orjson

from safari.text.decoding import decode_utf8

# One strictly valid value. Integers of any length are exact; see `with_long_integers_as_text`.
exact = msgspec.json.Decoder().decode
NOT_EXACT = (ValueError, msgspec.DecodeError, RecursionError)  # where `lenient` has to take over

_SURROGATE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)
_OPENS_JSON = re.compile(r'\s*[{\["]').match
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1e\x1a]++|(?<=[\]}])\x00++|(?<=\n)```\w*+)*+")


def _whole_number(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


def _fraction(digits: str) -> float | str:
    return number if math.isfinite(number := float(digits)) else digits


_LENIENT = json.JSONDecoder(parse_int=_whole_number, parse_float=_fraction, parse_constant=str, strict=False)


def with_long_integers_as_text(value: Any) -> Any:
    """The value with each integer beyond 64 bits as a string, which any JSON reader keeps whole."""
    try:
        orjson.dumps(value)  # the quickest test for one
    except TypeError:
        return _LENIENT.decode(json.dumps(value))
    return value


def parse_one(data: bytes | str) -> Any:
    """The one value in a small file or a string. Raises ValueError or RecursionError."""
    try:
        return exact(data)
    except NOT_EXACT:
        ((_, value),) = lenient(data if isinstance(data, str) else decode_utf8(data)[0])
        return value


def lenient(text: str) -> Iterator[tuple[int, Any]]:
    """Each value in `text`, with the count of lines before it. Raises JSONDecodeError or RecursionError."""
    if "\\ud" in text or "\\uD" in text:  # the escape of a lone surrogate, which no output can encode
        text = _SURROGATE.sub(lambda found: "\\ufffd" if found[1] else found[0], text)
    has_commas, end, counted, lines = True, 0, 0, 0
    while (filler := _BETWEEN_VALUES.match(text, end)) and (start := filler.end()) < len(text):
        try:
            value, end = _LENIENT.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if not (has_commas and _is_trailing_comma(error)):
                raise
            text, has_commas = _STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or " ", text), False
            continue
        lines += text.count("\n", counted, start)
        counted = start
        yield lines, value


def _is_trailing_comma(error: json.JSONDecodeError) -> bool:
    return re.search(r",\s*[\]}]", error.doc[max(0, error.pos - 200) : error.pos + 200]) is not None


def embedded(value: Any) -> Any:
    """The JSON inside a string, even if it was encoded twice; any other value as it is."""
    if not isinstance(value, str) or not _OPENS_JSON(value):
        return value
    try:
        parsed = parse_one(value)
    except NOT_EXACT:
        return value
    return embedded(parsed) if isinstance(parsed, str) else parsed
