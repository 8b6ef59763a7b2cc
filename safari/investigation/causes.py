"""Grouping faults by a cause that stays the same between reruns."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from safari.errors import InputError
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


def read_baseline(path: Path) -> frozenset[Cause]:
    """The causes in an earlier `investigate --json` report. Suspects and leads are not findings."""
    causes = set()
    for line, record in read_report(path):
        try:
            if record["status"] == "attributed":
                first = record["faults"][0]
                causes.add(Cause.named(first["category"], first.get("tool"), first["agent"]))
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(f"{path}, line {line}: the result's first fault is damaged") from error
    return frozenset(causes)
