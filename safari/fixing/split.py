"""Choosing the tasks that may suggest an edit, and those that judge it, before any edit is proposed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from safari.fixing.subject import Case, Study
from safari.suites.suite import Task

FEWEST_TASKS = 4
_ONE_IN = 3  # of the tasks that have a run, so many give one that suggests


@dataclass(frozen=True)
class Split:
    suggesting: tuple[Task, ...]
    held_out: tuple[Task, ...]

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.held_out + self.suggesting


def split(tasks: Sequence[Task], study: Study) -> Split:
    """Both sides get their share of the failing tasks. That biases no trial, as each makes its own runs."""
    if len(tasks) < FEWEST_TASKS:
        return Split(tuple(tasks), ())
    in_turn = [*_shuffled(study.failures), *_shuffled(study.passes)]
    chosen = set(in_turn[::_ONE_IN])
    return Split(
        tuple(task for task in tasks if task in chosen), tuple(task for task in tasks if task not in chosen)
    )


def _shuffled(cases: Sequence[Case]) -> list[Task]:
    """In the same order each time, so that asking again does not let the model read other tasks."""
    return sorted(
        (case.run.task for case in cases), key=lambda task: hashlib.sha256(task.id.encode()).digest()
    )
