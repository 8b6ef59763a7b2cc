"""Passing runs to compare with, and which of them belongs to a failed run's task."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from safari.trajectory import LabelledRun, Run


@dataclass(frozen=True)
class PassingRuns:
    """One passing run for each task. Labels are used to match runs to tasks, and then dropped."""

    path: str
    _by_trial: dict[tuple[str, str], Run | None] = field(default_factory=dict)
    _by_wording: dict[str, Run] = field(default_factory=dict)

    @classmethod
    def among(cls, runs: Iterable[LabelledRun], path: str) -> "PassingRuns":
        """A run counts as passing unless its labels say that it failed, or was not graded."""
        by_task: dict[str | None, Run] = {}
        by_wording: dict[str, Run] = {}
        tasks: dict[tuple[str, str], str | None] = {}
        for each in runs:
            run, task = each.run, each.labels.task_key
            if each.labels.may_have_passed:
                tasks[_identity(run)] = None  # a passing run is compared with nothing
                by_wording.setdefault(_wording(run), by_task.setdefault(task, run) if task else run)
            elif task:
                tasks[_identity(run)] = task
        by_wording.pop("", None)
        return cls(path, {trial: by_task.get(task) for trial, task in tasks.items()}, by_wording)

    def __bool__(self) -> bool:
        return bool(self._by_wording) or any(self._by_trial.values())

    def runs(self) -> list[Run]:
        """Each one that some run may be compared with."""
        chosen = (*self._by_trial.values(), *self._by_wording.values())
        return list({id(run): run for run in chosen if run is not None}.values())

    def of(self, run: Run) -> Run | None:
        """By the task's id where the run is one of the trials read, or else by the task's words."""
        return self._by_trial.get(_identity(run), self._by_wording.get(_wording(run)))


def _identity(run: Run) -> tuple[str, str]:
    return run.sha256, run.id


def _wording(run: Run) -> str:
    return " ".join(run.task.split())
