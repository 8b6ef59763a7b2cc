"""A fault's cause, named so that it stays the same between reruns, and the causes of a baseline."""

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from safari.answers.faults import Fault
from safari.answers.report_lines import read_report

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
