"""Whether a value or an identifier was in the run before an agent used it."""

import re
import sys
import unicodedata
from collections.abc import Iterable

from safari.text.amounts import WrittenNumber, amounts_in, values_of
from safari.text.substrings import SubstringIndex
from safari.trajectory import Run, Step

_MOST_INDEXED = 2_000_000  # characters; in a longer run, only the latest ones are looked through
_MOST_KEPT, _LONGEST_KEPT = 32, 6000  # texts whose amounts are remembered, and their characters
_NOT_A_LETTER = re.compile(r"[\W_]+")
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())


def letters_of(text: str) -> str:
    """The same for "#W-123" and "w123", and for a telephone number however it is spaced."""
    if text.isascii():  # the same, many times faster
        return text.encode().translate(None, _ASCII_MARKS).decode().lower()
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", text)).lower()


class Sources:
    """An index of the steps before a given one. It is built only when a detector first asks."""

    def __init__(self, run: Run, steps: list[Step]) -> None:
        self._steps = steps
        self._given = f"{run.instructions}\n{run.task}\n{run.tools}"
        self._indexed = 0
        self._always: dict[float, int] = {}
        self._values: dict[float, int] = {}  # with the latest step that holds each
        self._letters = SubstringIndex()  # of what others supplied, a line for each step
        self._has_read_the_task = False
        self._size = 0
        # Whether every earlier step is in the index, so that absence proves something.
        self.is_complete = not run.opens_midway
        self._parsed: dict[str, list[WrittenNumber]] = {}

    def amounts_in(self, text: str) -> list[WrittenNumber]:
        """Each figure of a turn is held against the same few texts, so the latest are parsed only once."""
        if text not in self._parsed:
            if len(self._parsed) == _MOST_KEPT:
                del self._parsed[next(iter(self._parsed))]
            self._parsed[text] = list(amounts_in(text))
        return self._parsed[text]

    def values_of(self, text: str) -> set[float]:
        if len(text) > _LONGEST_KEPT:
            return values_of(text)
        return {value for amount in self.amounts_in(text) for value in (*amount.values, *amount.cells)}

    def last_use(self, values: Iterable[float], before: int) -> int | None:
        """The latest step that holds one of the values. What the task holds is always at hand."""
        self._catch_up(before)
        uses = (self._always.get(value, self._values.get(value)) for value in values)
        return max((use for use in uses if use is not None), default=None)

    def has_text(self, text: str, before: int) -> bool:
        """Whether anyone but the assistant supplied it. A no means something only while `is_complete`."""
        self._catch_up(before)
        return letters_of(text) in self._letters

    def _catch_up(self, before: int) -> None:
        if not self._has_read_the_task:
            self._has_read_the_task = True
            self._always = dict.fromkeys(values_of(self._given), sys.maxsize)
            self._letters.add(letters_of(self._given) + "\n")
        first, room = before, _MOST_INDEXED
        while first > self._indexed and room > 0:
            first -= 1
            room -= len(self._steps[first].text)
        if room <= 0:
            self.is_complete = False
        for step in self._steps[first:before]:
            self._index(step)
        self._indexed = max(self._indexed, before)

    def _index(self, step: Step) -> None:
        text = step.text[:_MOST_INDEXED]
        self._values |= dict.fromkeys(self.values_of(text), step.index)
        self._size += len(text)
        if self._size > 2 * _MOST_INDEXED:
            self.is_complete = False
        # An agent that browses reports pages in its own turns.
        is_own = step.role == "assistant" and not step.results and "://" not in text[:500]
        if self.is_complete and not is_own:
            self._letters.add(letters_of(text) + "\n")
