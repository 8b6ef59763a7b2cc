"""What the search needs of an agent. `agent.py` has the real one, and the benchmark simulates others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from safari.fixing.edits import Edits
from safari.suites.runner import TaskRun
from safari.suites.suite import Task
from safari.triage.result import Behaviour


@dataclass(frozen=True)
class Case:
    """A run to try an edit on, with the replies before `step` served from its recording."""

    run: TaskRun
    step: int = 0


@dataclass(frozen=True)
class Study:
    """What code makes of some runs."""

    failures: tuple[Case, ...]  # those that may be the agent's doing, each at its decisive step
    passes: tuple[Case, ...]
    causes: tuple[Behaviour, ...] = ()
    outside: tuple[Behaviour, ...] = ()  # faults that are not the agent's


class Subject(Protocol):
    @property
    def room(self) -> int:
        """How many more runs may be made."""

    @property
    def stopped(self) -> str | None:
        """Why none can be, whatever the room. Results are then missing from the ends of lists."""

    def run(self, wanted: Sequence[tuple[Task, Edits]], purpose: str) -> list[TaskRun]:
        """Fresh runs, from the start."""

    def retry(self, cases: Sequence[Case], edits: Edits, purpose: str) -> list[bool | None]:
        """Whether each try passed. None for one that does not count."""

    def study(self, runs: Sequence[TaskRun]) -> Study: ...
