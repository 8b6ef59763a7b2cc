"""Where each value first appeared, and whether a person, an instruction or a tool supplied it.

A value is a number of three or more digits, alone or inside an identifier.
"""

import re
from collections.abc import Iterator
from typing import Any

from safari.text.numbers import keys_of, number_tokens, values_in

BEFORE_THE_RUN = -1  # the origin of what the task and the instructions supply

_MOST_KEYS = 1_000_000
_MOST_PER_STEP = 48
_TEXT_KEPT = 200_000
_IDENTIFIER = re.compile(r"(?=.*[\d@])(?=.*[A-Za-z])[\w.@#+-]{5,80}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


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
        self._supplied_text = ""  # searched for identifiers such as "ab7cd", until it grows past _TEXT_KEPT

    def supply(self, step: int, text: str) -> None:
        """Take in what a person, an instruction or a tool said."""
        if len(self._supplied_text) < _TEXT_KEPT:
            self._supplied_text += "\n" + text[:_TEXT_KEPT].lower()
        origin = self.origin
        if len(origin) >= _MOST_KEYS:
            return
        for token in set(number_tokens(text)).difference(origin):
            if len(token) <= 2:
                continue
            if token.isdigit():
                origin.setdefault(token, step)
                continue
            for key in keys_of(token):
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
        """The identifiers and amounts among the arguments that nothing has supplied; not free text."""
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


class NoProvenance(Provenance):
    """For callers that need no values."""

    def supply(self, step: int, text: str) -> None:
        pass

    def state(self, step: int, text: str) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
        return (), ()

    def unsupported_arguments(self, arguments: Any) -> list[str]:
        return []
