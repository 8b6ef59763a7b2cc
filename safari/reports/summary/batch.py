"""What the runs of a batch add up to: their statuses, their groups and their cost."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from safari.llm.usage import Usage
from safari.reports.summary import summarise
from safari.reports.summary.model import GroupKey, RunSummary, Tone
from safari.reports.wording import count, dotted
from safari.results import Outcome

_URGENCY: dict[Tone, int] = {"bad": 3, "open": 2, "doubt": 1, "plain": 0, "good": 0}
_MOST_GROUPS = 5000  # a local judge asks about each claim, so its questions seldom repeat


@dataclass(frozen=True)
class Entry:
    """One run of a batch."""

    number: int  # from 1, in the batch's order
    name: str
    outcome: Outcome[Any]
    summary: RunSummary
    groups: list[int] = field(default_factory=list)  # their numbers

    @property
    def details(self) -> str:
        run = self.outcome.run
        return dotted(run.format, run.steps is not None and count(run.steps, "step"))

    @property
    def urgency(self) -> float:
        return 100 * self.outcome.gate_tripped + 10 * _URGENCY[self.summary.tone] + self.summary.weight


@dataclass
class Group:
    """The runs that share a key. The key's example is from the run of the highest weight."""

    number: int
    runs: int
    key: GroupKey
    run_number: int
    run_name: str
    weight: float


class BatchSummary:
    def __init__(self) -> None:
        self.runs = self.tripped = self.skipped = 0
        self.ungrouped = 0  # keys that came after the tables were full
        self.usage = Usage()
        self.groups: dict[tuple[str, str], Group] = {}
        self._statuses: Counter[tuple[str, Tone]] = Counter()

    def add(
        self, outcome: Outcome[Any], name: str, summarise: Callable[[Any], RunSummary] = summarise
    ) -> Entry:
        if outcome.failure:
            summary = RunSummary("Error", "open", outcome.failure.message, weight=2)
        else:
            assert outcome.result is not None
            summary = summarise(outcome.result)
        self.runs += 1
        self.tripped += outcome.gate_tripped
        self._statuses[summary.status, summary.tone] += 1
        self.usage.add(summary.usage)
        entry = Entry(self.runs, name, outcome, summary)
        for index, key in {(key.table, key.name): key for key in summary.group_keys}.items():
            if index not in self.groups and len(self.groups) >= _MOST_GROUPS:
                self.ungrouped += 1
                continue
            example = (key, entry.number, name, summary.weight)
            group = self.groups.setdefault(index, Group(len(self.groups) + 1, 0, *example))
            group.runs += 1
            if summary.weight > group.weight:
                group.key, group.run_number, group.run_name, group.weight = example
            entry.groups.append(group.number)
        return entry

    def tables(self) -> dict[str, list[Group]]:
        """The groups by their table's title: the new ones first, then the largest."""
        tables: dict[str, list[Group]] = {}
        for group in sorted(self.groups.values(), key=lambda g: (not g.key.is_new, -g.runs, g.key.name)):
            tables.setdefault(group.key.table, []).append(group)
        return tables

    def statuses(self) -> list[tuple[str, Tone, int]]:
        counted = [(status, tone, runs) for (status, tone), runs in self._statuses.most_common()]
        return sorted(counted, key=lambda row: -_URGENCY[row[1]])
