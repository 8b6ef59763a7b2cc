"""JSON as programs really write it: orjson where that is exact, and a lenient parser for the rest."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import orjson

from safari.readers.bytes.limits import REFUSED_NESTING

_DIGITS_TO_ZERO = bytes(48 if 48 <= byte <= 57 else 32 for byte in range(256))
_LONG_NUMBER = re.compile(rb"[\[:,]\s*(?:-\d{19}|\d{20})")
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)
_OPENS_JSON = re.compile(r'\s*[{\["]').match
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1e\x1a]++|(?<=[\]}])\x00++|(?<=\n)```\w*+)*+")


def _whole_number(digits: str) -> int | str:
    # Kept as its digits beyond 64 bits: nothing is rounded, and every JSON writer can write it again.
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


def _fraction(digits: str) -> float | str:
    return number if math.isfinite(number := float(digits)) else digits


LENIENT = json.JSONDecoder(parse_int=_whole_number, parse_float=_fraction, parse_constant=str, strict=False)


def _has_long_number(data: bytes) -> bool:
    """Whether orjson might round an integer in `data`. Looks at every third byte first, for speed."""
    sample = data[::3].translate(_DIGITS_TO_ZERO)
    at = sample.find(b"000000")
    while at >= 0:
        if _LONG_NUMBER.search(data, max(0, 3 * at - 64), 3 * at + 24):
            return True
        end = sample.find(b" ", at)
        at = -1 if end < 0 else sample.find(b"000000", end)
    return False


def exact(data: bytes) -> Any:
    """Parse one strictly valid JSON value. Raises ValueError where `lenient` has to take over."""
    value = orjson.loads(data)
    if not _is_all_text(value) and _has_long_number(data):
        raise ValueError("an integer beyond 64 bits")
    return value


def _is_all_text(value: Any) -> bool:
    """The test for long numbers costs as much as parsing, and most messages and arguments need none."""
    if type(value) is not dict or len(value) > 4:
        return False
    for key, item in value.items():
        if type(item) is str or item is None:
            continue
        if key != "tool_calls" or type(item) is not list or len(item) != 1 or type(item[0]) is not dict:
            return False
        function = item[0].get("function")
        if type(function) is not dict or type(function.get("arguments")) is not str:
            return False
    return True


def without_surrogates(text: str) -> str:
    """JSON text whose escapes for lone surrogates, which no output can encode, stand for U+FFFD."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _SURROGATE.sub(lambda found: "\\ufffd" if found[1] else found[0], text)


def lenient(text: str) -> Iterator[tuple[int, Any]]:
    """Each value in `text`, with the count of lines before it. Raises JSONDecodeError or RecursionError."""
    text, has_commas = without_surrogates(text), True
    end = counted = lines = 0
    while (start := _skip_filler(text, end)) < len(text):
        try:
            value, end = LENIENT.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if not (has_commas and _is_trailing_comma(error)):
                raise
            text, has_commas = _STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or " ", text), False
            continue
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > REFUSED_NESTING and reaches_depth(value, REFUSED_NESTING):
            raise RecursionError  # as Python 3.11's parser does; later ones go deeper than the rest can
        lines += text.count("\n", counted, start)
        counted = start
        yield lines, value


def reaches_depth(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return bool(level)


def _is_trailing_comma(error: json.JSONDecodeError) -> bool:
    return re.search(r",\s*[\]}]", error.doc[max(0, error.pos - 200) : error.pos + 200]) is not None


def _skip_filler(text: str, start: int) -> int:
    filler = _BETWEEN_VALUES.match(text, start)
    return filler.end() if filler else start


def embedded(value: Any) -> Any:
    """The JSON inside a string, even if it was encoded twice; any other value as it is."""
    if not isinstance(value, str) or not _OPENS_JSON(value):
        return value
    try:
        parsed = exact(value.encode())
    except ValueError:
        try:
            ((_, parsed),) = lenient(value)
        except (ValueError, RecursionError):
            return value
    return embedded(parsed) if isinstance(parsed, str) else parsed
