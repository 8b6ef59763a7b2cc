"""Grouping faults by a cause that stays the same between reruns."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from safari.investigation.saved_reports import read_report
from safari.ranking.faults import Fault
from safari.results import RunInfo

_INSTANCE = re.compile(r"(?:[-_ #:]+(?:\d+|(?=[a-f]*\d)[0-9a-f]{6,}(?:-[0-9a-f]{4,})*))+$")


@dataclass(frozen=True, order=True)
class Cause:
    category: str
    source: str  # the tool, or else the agent

    @classmethod
    def named(cls, category: str, tool: str | None, agent: str) -> "Cause":
        """`worker-3` and `worker-a41f09c2` are one agent: such endings change from run to run."""
        return cls(category, tool or _INSTANCE.sub("", agent[:200].lower()) or agent)

    @classmethod
    def of(cls, fault: Fault) -> "Cause":
        return cls.named(fault.category.value, fault.tool, fault.agent)

    @property
    def key(self) -> str:
        return f"{self.category}:{self.source}"

    def __str__(self) -> str:
        return f"{self.category.replace('_', ' ')} · {self.source}"


@dataclass
class CauseGroup:
    cause: Cause
    runs: int
    example_run: RunInfo
    example: Fault  # the one with the highest confidence
    is_new: bool = False


@dataclass
class Causes:
    """A batch's tally. Each run counts once, by its first fault."""

    _groups: dict[Cause, CauseGroup] = field(default_factory=dict)

    def add(self, run: RunInfo, fault: Fault, is_new: bool = False) -> None:
        cause = Cause.of(fault)
        group = self._groups.setdefault(cause, CauseGroup(cause, 0, run, fault, is_new))
        group.runs += 1
        if fault.confidence > group.example.confidence:
            group.example_run, group.example = run, fault

    def ranked(self) -> list[CauseGroup]:
        return sorted(self._groups.values(), key=lambda group: (not group.is_new, -group.runs, group.cause))


class _SavedFault(Struct):
    category: str
    agent: str
    tool: str | None = None


class _SavedResult(Struct):
    status: str
    faults: list[_SavedFault]

    def __post_init__(self) -> None:
        if self.status == "attributed" and not self.faults:
            raise ValueError("it is attributed, but has no fault")


def read_baseline(path: Path) -> frozenset[Cause]:
    """The causes in an earlier `investigate --json` report. Suspects and leads are not findings."""
    faults = (saved.faults[0] for saved in read_report(path, _SavedResult) if saved.status == "attributed")
    return frozenset(Cause.named(fault.category, fault.tool, fault.agent) for fault in faults)
