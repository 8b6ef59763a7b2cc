"""What only a whole batch can tell: which checks never met the tool or the field that they name."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from safari.checks.check import Check
from safari.checks.renames import NO_CALL
from safari.checks.result import CheckResult, Undecided
from safari.results import Outcome

Event = TypeVar("Event")


class CheckCoverage:
    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks, self._runs = checks, 0
        self._seen: set[tuple[str, str]] = set()
        self._explained: set[str] = set()  # the checks that some run leaves undecided, with the reason
        self._not_applied: Counter[str] = Counter()
        self._lacking: Counter[tuple[str, str]] = Counter()

    def settling(self, events: Iterable[Event]) -> Iterator[Event]:
        """A batch's events in order. A run with a likeness waits until a later run clears it, or none has."""
        waiting: deque[Event] = deque()
        for event in events:
            if result := _result_of(event):
                self.add(result)
            waiting.append(event)
            while waiting and not self._open_likenesses(_result_of(waiting[0])):
                yield waiting.popleft()
        for event in waiting:
            if isinstance(event, Outcome) and event.result:
                yield cast(Event, replace(event, result=self.settled(event.result)))
            else:
                yield event

    def add(self, result: CheckResult) -> None:
        self._runs += 1
        self._seen.update(result.seen)
        self._explained.update(each.name for each in result.undecided)
        self._not_applied.update(result.not_applied)
        self._lacking.update(result.lacking)

    def settled(self, result: CheckResult) -> CheckResult:
        """The result, once every run has been added."""
        undecided = self._open_likenesses(result)
        names = {each.name for each in undecided}
        self._explained |= names
        not_applied = tuple(name for name in result.not_applied if name not in names)
        return replace(result, undecided=(*result.undecided, *undecided), not_applied=not_applied)

    def _open_likenesses(self, result: CheckResult | None) -> list[Undecided]:
        if result is None or not result.likenesses:
            return []
        told = {(each.name, each.step) for each in result.undecided}
        return [
            each
            for each, cleared_by in result.likenesses
            if (each.name, cleared_by) not in self._seen and (each.name, each.step) not in told
        ]

    def warnings(self) -> list[str]:
        """About checks that no run could have broken, though nothing suggests a rename."""
        found = []
        for check in self.checks:
            if not self._runs or check.name in self._explained or check.never == NO_CALL:
                continue
            opening = f'{check.place}: check "{check.name}"'
            applied = self._runs - self._not_applied[check.name]
            if not applied:
                found.append(f"{opening} was never applied: no run calls {check.tool}")
            for (name, what), runs in self._lacking.items():
                if name == check.name and runs == applied:
                    found.append(f"{opening}: no run that calls {check.tool} has {what}")
        return found


def _result_of(event: object) -> CheckResult | None:
    return event.result if isinstance(event, Outcome) else None
