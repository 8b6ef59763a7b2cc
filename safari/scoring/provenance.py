"""Whether a person, an instruction or a tool supplied the values that an agent passes to its tools.

A value is a number of three or more digits, alone or inside an identifier.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from safari.scoring.number_keys import keys_of, number_tokens, values_in
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice, own_end
from safari.trajectory import Run, Step

_MOST_KEYS = 1_000_000
_TEXT_KEPT = 200_000
_STATED_REACH = 3000  # characters read at either end of an agent's message
_NUMBER_MARKS = "0123456789.,"
_IDENTIFIER = re.compile(r"(?=.*[\d@])(?=.*[A-Za-z])[\w.@#+-]{5,80}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _leaves(arguments: Any) -> Iterator[str]:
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
    """Call `add` with each step in order."""

    def __init__(self, run: Run) -> None:
        self._seen: set[bytes] = set()  # the keys of all values so far
        self._unsupplied: set[bytes] = set()  # those that an agent was first to state
        self._supplied_text = ""  # searched for identifiers such as "ab7cd", until it grows past _TEXT_KEPT
        # Steps are read only once a call's arguments are checked, which never happens in most coding runs.
        self._unread: deque[tuple[Step, Voice]] = deque()
        self._supply(f"{run.instructions}\n{run.task}")

    def add(self, step: Step, signals: StepSignals) -> list[str]:
        """Returns the identifiers and amounts in an agent's calls that nothing supplied; not free text."""
        self._unread.append((step, signals.voice))
        if signals.voice is not Voice.AGENT:
            return []
        unsupported: list[str] = []
        for action in signals.actions:
            if (
                action.call
                and not action.is_code
                and action.effect in (Effect.READ, Effect.WRITE, Effect.RUN)
            ):
                self._catch_up()
                unsupported += filter(self._is_unsupported, _leaves(action.call.arguments))
        return unsupported

    def _catch_up(self) -> None:
        while self._unread:
            step, voice = self._unread.popleft()
            if voice is Voice.AGENT:
                self._read_turn(step)
            else:
                self._supply(step.text)

    def _read_turn(self, step: Step) -> None:
        stated = step.text[: own_end(step)]
        is_long = len(stated) > 2 * _STATED_REACH
        if is_long:  # a number that was cut in two is no value
            opening = stated[:_STATED_REACH].rstrip(_NUMBER_MARKS)
            closing = stated[-_STATED_REACH:].lstrip(_NUMBER_MARKS)
            stated = f"{opening} {closing}"
        # Once the index is full, a value that it lacks may well have been supplied.
        if len(self._seen) < _MOST_KEYS:
            new = [key for key in values_in(stated) if key not in self._seen]
            self._seen.update(new)
            self._unsupplied.update(new)
        if is_long or step.results:
            self._supply(step.text)

    def _supply(self, text: str) -> None:
        if len(self._supplied_text) < _TEXT_KEPT:
            self._supplied_text += "\n" + text[:_TEXT_KEPT].lower()
        if len(self._seen) >= _MOST_KEYS:
            return
        for token in set(number_tokens(text)) - self._seen:
            self._seen.update(keys_of(token))
            if b"," in token:  # 181,375 may be two cells of a row
                self._seen.update(part for part in token.split(b",") if len(part) > 2)

    def _is_unsupported(self, value: str) -> bool:
        if not 2 < len(value) <= 80 or " " in value or _DATE.match(value):
            return False
        if len(self._supplied_text) < _TEXT_KEPT and _IDENTIFIER.fullmatch(value):
            return value.lower().lstrip("#") not in self._supplied_text
        return not self._unsupplied.isdisjoint(values_in(value))
