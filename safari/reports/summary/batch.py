"""What the runs of a batch add up to: their statuses, their groups and their cost."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from safari.llm.usage import Usage
from safari.reports.summary import summarise
from safari.reports.summary.model import GroupKey, Place, RunSummary, Tone
from safari.reports.wording import count, dotted
from safari.results import Outcome, RunInfo

_URGENCY: dict[Tone, int] = {"bad": 3, "open": 2, "doubt": 1, "plain": 0, "good": 0}
_MOST_GROUPS = 5000  # a local judge asks about each claim, so its questions seldom repeat


def outcome_in_words(run: RunInfo) -> str:
    """Empty where neither the log nor the labels give one."""
    return {True: "passed", False: "failed", None: "" if run.graded else "not graded"}[run.passed]


@dataclass(frozen=True)
class Entry:
    """One run of a batch."""

    number: int  # from 1, in the batch's order
    name: str
    outcome: Outcome[Any]
    summary: RunSummary
    groups: dict[str, Place] = field(default_factory=dict)  # by their keys: where each shows

    @property
    def gate(self) -> str:
        """Empty where the run passed the gate, or there is none."""
        if self.outcome.gate_tripped:
            return "Gate tripped"
        return "Gate undecided" if self.outcome.gate_undecided else ""

    @property
    def details(self) -> str:
        run = self.outcome.run
        outcome = self.run_outcome
        steps = run.steps is not None and count(run.steps, "step")
        return dotted(run.format, steps, outcome != self.summary.status.lower() and outcome)

    @property
    def run_outcome(self) -> str:
        return outcome_in_words(self.outcome.run)

    @property
    def outcome_note(self) -> str:
        """Why the run was not graded, or what ended its trial."""
        run = self.outcome.run
        if not run.outcome_reason:
            return ""
        return f"{'The trial ended with' if run.graded else 'Not graded'}: {run.outcome_reason}"

    @property
    def urgency(self) -> float:
        gate = 100 * self.outcome.gate_tripped + 50 * self.outcome.gate_undecided
        return gate + 10 * _URGENCY[self.summary.tone] + self.summary.weight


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
        self.runs = self.tripped = self.undecided = self.skipped = 0
        self.outcomes: Counter[str] = Counter()  # by `outcome_in_words`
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
        self.undecided += outcome.gate_undecided
        self.outcomes[outcome_in_words(outcome.run)] += 1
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
            entry.groups[str(group.number)] = key.example.opens_at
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
