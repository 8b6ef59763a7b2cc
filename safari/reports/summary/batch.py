"""A batch as the file reports see it: an entry for each run, and what the runs add up to."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from safari.llm.usage import Usage
from safari.masking import masker
from safari.reports.summary.build import summarise
from safari.reports.summary.model import RunSummary, Theme, Tone, dotted
from safari.reports.terminal.console import count
from safari.reports.terminal.judge import spending
from safari.results import Outcome

_URGENCY: dict[Tone, int] = {"bad": 3, "open": 2, "doubt": 1, "plain": 0, "good": 0}
_MOST_GROUPS = 5000  # a local judge asks about each claim, so its questions seldom repeat


@dataclass(frozen=True)
class Entry:
    number: int  # from 1, in the batch's order
    name: str
    details: str  # the format and the length
    brief: RunSummary
    gate_tripped: bool
    warnings: tuple[str, ...]

    @property
    def urgency(self) -> float:
        return 100 * self.gate_tripped + 10 * _URGENCY[self.brief.tone] + self.brief.weight


@dataclass
class ThemeGroup:
    """The runs that share a theme, with the weightiest as its example."""

    number: int
    theme: Theme
    run_number: int
    run_name: str
    weight: float
    runs: int = 0


class Tally:
    def __init__(self, command: str, redact: bool) -> None:
        self.title = f"safari {command}".strip()
        self.runs = self.tripped = 0
        self.ungrouped = 0  # themes that came after the table was full
        self._mask = masker(redact)
        self._statuses: Counter[tuple[str, Tone]] = Counter()
        self._groups: dict[tuple[str, str], ThemeGroup] = {}
        self._usage = Usage()

    def add(self, outcome: Outcome[Any]) -> Entry:
        run = outcome.run
        if outcome.result is None:
            brief = RunSummary("Error", "open", outcome.failure.message if outcome.failure else "", weight=2)
        else:
            brief = summarise(outcome.result)
        self.runs += 1
        self.tripped += outcome.gate_tripped
        self._statuses[brief.status, brief.tone] += 1
        self._usage.add(getattr(outcome.result, "usage", None) or Usage())
        details = dotted(run.format, None if run.steps is None else count(run.steps, "step"))
        entry = Entry(self.runs, self._mask(run.name), details, brief, outcome.gate_tripped, outcome.warnings)
        for key, theme in _by_key(brief).items():
            self._join(key, theme, entry)
        return entry

    def _join(self, key: tuple[str, str], theme: Theme, entry: Entry) -> None:
        if key not in self._groups and len(self._groups) >= _MOST_GROUPS:
            self.ungrouped += 1
            return
        fresh = ThemeGroup(len(self._groups) + 1, theme, entry.number, entry.name, entry.brief.weight)
        known = self._groups.get(key, fresh)
        best = fresh if fresh.weight > known.weight else known
        self._groups[key] = replace(best, number=known.number, runs=known.runs + 1)

    def groups_of(self, entry: Entry) -> list[int]:
        return [self._groups[key].number for key in _by_key(entry.brief) if key in self._groups]

    def tables(self) -> dict[str, list[ThemeGroup]]:
        """The groups of each kind: the new ones first, then the largest."""
        tables: dict[str, list[ThemeGroup]] = {}
        for group in sorted(self._groups.values(), key=lambda g: (not g.theme.is_new, -g.runs, g.theme.name)):
            tables.setdefault(group.theme.kind, []).append(group)
        return tables

    def statuses(self) -> list[tuple[str, Tone, int]]:
        counted = [(status, tone, runs) for (status, tone), runs in self._statuses.most_common()]
        return sorted(counted, key=lambda row: -_URGENCY[row[1]])

    @property
    def spent(self) -> str:
        return spending(self._usage)


def _by_key(brief: RunSummary) -> dict[tuple[str, str], Theme]:
    return {(theme.kind, theme.name): theme for theme in brief.themes}
