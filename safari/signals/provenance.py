"""Where each value first appeared, and whether a person, an instruction or a tool supplied it.

A value is a number of three or more digits, alone or inside an identifier. Spellings of one number
("1,400", "1400.00") share a key.
"""

import re
from collections.abc import Iterator
from typing import Any

from safari.text.excerpts import Span

BEFORE_THE_RUN = -1  # the origin of what the task and the instructions supply

_MOST_KEYS = 1_000_000
_MOST_PER_STEP = 48
_TEXT_KEPT = 200_000
_ONLY_NUMBERS = bytes(code if chr(code) in "0123456789.," else 32 for code in range(256))
_WELL_FORMED = re.compile(rb"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_NUMBER = re.compile(r"\d[\d.,]*", re.ASCII)
_IDENTIFIER = re.compile(r"(?=.*[\d@])(?=.*[A-Za-z])[\w.@#+-]{5,80}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _tokens(text: str) -> list[bytes]:
    # Many times faster than a regular expression, which matters for 100 MB of tool output.
    return text.encode("utf-8", "replace").translate(_ONLY_NUMBERS).split()


def _keys(token: bytes) -> tuple[bytes, ...]:
    token = token.strip(b".,")
    if len(token) < 3:
        return ()
    if token.isdigit():
        return (token,)
    if b"," in token and not _WELL_FORMED.fullmatch(token):  # a row of values
        return tuple([key for part in token.split(b",") if len(part) > 2 for key in _keys(part)])
    key = token.replace(b",", b"")
    if key.count(b".") != 1:
        return (key,)
    key = key.rstrip(b"0").rstrip(b".")
    return (key,) if len(key) > 2 + (b"." in key) else ()


def values_in(text: str) -> list[bytes]:
    """The keys of the values in a text, in order, each once."""
    return list(dict.fromkeys([key for token in _tokens(text) if len(token) > 2 for key in _keys(token)]))


def locate(key: bytes, text: str, start: int = 0, end: int | None = None) -> Span | None:
    """Where a value is first written in a text, in whichever spelling."""
    for match in _NUMBER.finditer(text, start, len(text) if end is None else end):
        if match.end() - match.start() > 2 and key in _keys(match[0].encode()):
            return match.start(), match.start() + len(match[0].rstrip(".,"))
    return None


def leaves(arguments: Any) -> Iterator[str]:
    """The first few hundred strings and numbers in a call's arguments."""
    waiting = [arguments]
    for _ in range(300):
        if not waiting:
            return
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(list(value.values() if isinstance(value, dict) else value))
        elif isinstance(value, str | int | float) and not isinstance(value, bool):
            yield str(value)


class Provenance:
    """Feed it texts in the order of the run."""

    def __init__(self) -> None:
        self.origin: dict[bytes, int] = {}  # the step where each value first appeared
        self.unsupplied: set[bytes] = set()  # those that an agent was first to state
        self._supplied_text = ""  # for identifiers with few digits; given up on in long runs

    def supply(self, step: int, text: str) -> None:
        """Take in what a person, an instruction or a tool said."""
        if len(self._supplied_text) < _TEXT_KEPT:
            self._supplied_text += "\n" + text[:_TEXT_KEPT].lower()
        origin = self.origin
        if len(origin) >= _MOST_KEYS:
            return
        for token in set(_tokens(text)).difference(origin):
            if len(token) <= 2:
                continue
            if token.isdigit():
                origin.setdefault(token, step)
                continue
            for key in _keys(token):
                origin.setdefault(key, step)
            if b"," in token:  # 181,375 may be two cells of a row
                for part in token.split(b","):
                    if len(part) > 2:
                        origin.setdefault(part, step)

    def state(self, step: int, text: str) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
        """Take in what an agent said. Returns its values, and those of them that are new to the run."""
        values = values_in(text)
        if not values:
            return (), ()
        # Once the index is full, a value that it lacks may well have been supplied.
        new = [key for key in values if key not in self.origin] if len(self.origin) < _MOST_KEYS else []
        self.origin.update(dict.fromkeys(new, step))
        self.unsupplied.update(new)
        return tuple(values[-_MOST_PER_STEP:]), tuple(new[-_MOST_PER_STEP:])

    def unsupported_arguments(self, arguments: Any) -> list[str]:
        """The identifiers and amounts among the arguments that nothing has supplied. Free text is let be."""
        found = []
        for value in leaves(arguments):
            if not 2 < len(value) <= 80 or " " in value or _DATE.match(value):
                continue
            if len(self._supplied_text) < _TEXT_KEPT and _IDENTIFIER.fullmatch(value):
                if value.lower().lstrip("#") not in self._supplied_text:
                    found.append(value)
            elif any(key in self.unsupplied for key in values_in(value)):
                found.append(value)
        return found
