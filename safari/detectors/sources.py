"""Whether a value or an identifier was in the run before an agent used it."""

import re
import sys
import unicodedata
from collections.abc import Collection
from functools import cached_property

from safari.text.amounts import WrittenNumber, amounts_in, values_of
from safari.text.substrings import SubstringIndex
from safari.trajectory import Run, Step

_MOST_INDEXED = 2_000_000  # characters; in a longer run, only the latest ones are looked through
_MOST_KEPT = 32  # texts whose amounts are remembered
_NEVER = -1  # as the index of a step
_NOT_A_LETTER = re.compile(r"\W")
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())


def letters_of(text: str) -> str:
    """The same for "#W-123" and "w123", and for a telephone number however it is spaced."""
    encoded = unicodedata.normalize("NFKC", text).encode(errors="ignore")
    kept = encoded.translate(None, _ASCII_MARKS).decode()  # many times faster than the pattern
    return (kept if kept.isascii() else _NOT_A_LETTER.sub("", kept)).lower()


class Sources:
    """An index of the steps before a given one. Each part is built only when a detector asks for it."""

    def __init__(self, run: Run, steps: list[Step]) -> None:
        self._steps = steps
        self._given = f"{run.instructions}\n{run.task}\n{run.tools}"
        self._indexed = 0
        self._values: dict[float, int] = {}  # with the latest step that holds each
        self._letters = SubstringIndex()  # of what others supplied, a line for each step
        self._unread_for_values: list[Step] = []
        self._unread_for_letters = [self._given]
        self._size = 0
        # Whether every earlier step is in the index, so that absence proves something.
        self.is_complete = not run.opens_midway
        self._parsed: dict[str, list[WrittenNumber]] = {}

    @cached_property
    def _given_values(self) -> set[float]:
        return values_of(self._given)

    def amounts_in(self, text: str) -> list[WrittenNumber]:
        """Each figure of a turn is held against the same few texts, so the latest are parsed only once."""
        if text not in self._parsed:
            if len(self._parsed) == _MOST_KEPT:
                del self._parsed[next(iter(self._parsed))]
            self._parsed[text] = list(amounts_in(text))
        return self._parsed[text]

    def last_use(self, values: Collection[float], before: int) -> int | None:
        """The latest step that holds one of the values. What the task holds is always at hand."""
        self._catch_up(before)
        if not self._given_values.isdisjoint(values):
            return sys.maxsize
        unread = self._unread_for_values
        # The newest first, as most figures come from the last few steps.
        while unread and self._latest(values) < unread[-1].index:
            step = unread.pop()
            for value in values_of(step.text[:_MOST_INDEXED]):
                self._values[value] = max(step.index, self._values.get(value, _NEVER))
        latest = self._latest(values)
        return None if latest == _NEVER else latest

    def _latest(self, values: Collection[float]) -> int:
        return max((self._values.get(value, _NEVER) for value in values), default=_NEVER)

    def has_text(self, text: str, before: int) -> bool:
        """Whether anyone but the assistant supplied it. A no means something only while `is_complete`."""
        self._catch_up(before)
        for unread in self._unread_for_letters:
            self._letters.add(letters_of(unread) + "\n")
        self._unread_for_letters.clear()
        return letters_of(text) in self._letters

    def _catch_up(self, before: int) -> None:
        first, room = before, _MOST_INDEXED
        while first > self._indexed and room > 0:
            first -= 1
            room -= len(self._steps[first].text)
        if room <= 0:
            self.is_complete = False
        for step in self._steps[first:before]:
            self._take(step)
        self._indexed = max(self._indexed, before)

    def _take(self, step: Step) -> None:
        text = step.text[:_MOST_INDEXED]
        self._unread_for_values.append(step)
        self._size += len(text)
        if self._size > 2 * _MOST_INDEXED:
            self.is_complete = False
        # An agent that browses reports pages in its own turns.
        is_own = step.role == "assistant" and not step.results and "://" not in text[:500]
        if self.is_complete and not is_own:
            self._unread_for_letters.append(text)
