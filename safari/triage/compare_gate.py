"""Whether `compare --fail-on regression` would trip if its unknowns turned out as badly as they can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from safari.gates import Unknown
from safari.triage.collection import Collection
from safari.triage.contrast import Flags
from safari.triage.paired import Trials, pass_rate
from safari.triage.pairing import TaskRuns


@dataclass(frozen=True)
class Outcomes:
    """One way in which the runs may have turned out."""

    passed: Flags
    failed: Flags
    lost_trials_fail: bool = False  # those that the old version has and the new one lacks

    def trials(self, task: TaskRuns) -> Trials:
        old_passed, new_passed = int(self.passed[task.old].sum()), int(self.passed[task.new].sum())
        old_failed, new_failed = int(self.failed[task.old].sum()), int(self.failed[task.new].sum())
        if self.lost_trials_fail:
            new_failed += lost_trials(task)
        return Trials(old_passed, old_passed + old_failed, new_passed, new_passed + new_failed)

    def decided(self, tasks: Sequence[TaskRuns]) -> list[Trials]:
        return [each for each in map(self.trials, tasks) if each.old_total and each.new_total]

    def at_worst(self, runs: Flags, is_new: Flags) -> "Outcomes":
        """With these runs passing under the old version, and failing under the new."""
        passed, failed = np.where(runs, ~is_new, self.passed), np.where(runs, is_new, self.failed)
        return replace(self, passed=passed, failed=failed)


def unknowns_of(
    runs: Collection, tasks: Sequence[TaskRuns], is_new: Flags, stray_outcomes: tuple[int, int]
) -> list[Unknown]:
    """`stray_outcomes` are the old labels' passes, and the new labels' failures, that fit no run."""
    given = Outcomes(runs.passed, runs.failed)
    unlabelled = ~runs.passed & ~runs.failed
    mislabelled = _perhaps_mislabelled(runs, is_new, *stray_outcomes)

    def at_worst(outcomes: Outcomes) -> list[Trials]:
        return replace(outcomes.at_worst(unlabelled | mislabelled, is_new), lost_trials_fail=True).decided(
            tasks
        )

    worst = at_worst(given)
    could_drop = _has_dropped(worst)
    unknowns = []
    if unlabelled.any():
        gap = f"{unlabelled.sum()} of {len(runs)} runs have no outcome"
        unknowns.append(Unknown(gap, "Give them with --old-labels and --new-labels.", could_drop))
    if any(stray_outcomes):
        gap = f"{sum(stray_outcomes)} rows of the labels fit no run"
        unknowns.append(Unknown(gap, "Give each row the id or the path of its run.", could_drop))
    if any(map(lost_trials, tasks)):
        unknowns.append(
            Unknown(lost_in_words(tasks), "Run them again, or compare like with like.", could_drop)
        )
    if runs.reversed.any():
        logged = Outcomes(runs.passed ^ runs.reversed, runs.failed ^ runs.reversed)
        unknowns.append(runs.reversal(_has_dropped(at_worst(logged))))
    all_lost = [each._replace(new_passed=0) for each in worst]
    if not _has_dropped(all_lost):
        gap = "The test is too small: it would not trip even if every new run failed"
        remedy = "Add tasks or trials: with one trial each, it takes six tasks that passed before."
        unknowns.append(Unknown(gap, remedy, could_trip=any(each.change < 0 for each in worst)))
    return unknowns


def _has_dropped(trials: Sequence[Trials]) -> bool:
    return any(each.change < 0 for each in trials) and pass_rate(trials).has_dropped


def _perhaps_mislabelled(runs: Collection, is_new: Flags, old_passes: int, new_failures: int) -> Flags:
    """A row that fits no run may have been meant for any run that has no row."""
    doubted = np.zeros(len(runs), bool)
    doubted[np.flatnonzero(~runs.has_row & ~is_new & runs.failed)[:old_passes]] = True
    doubted[np.flatnonzero(~runs.has_row & is_new & runs.passed)[:new_failures]] = True
    return doubted


def lost_trials(task: TaskRuns) -> int:
    """An agent that crashes may leave no log at all."""
    return max(len(task.old) - len(task.new), 0)


def lost_in_words(tasks: Sequence[TaskRuns]) -> str:
    short = [task for task in tasks if lost_trials(task)]
    old, new = sum(len(task.old) for task in short), sum(len(task.new) for task in short)
    fall = f"from {old / len(short):.3g} to {new / len(short):.3g} a task"
    return (
        f"The trials of {len(short)} of {len(tasks)} tasks fell {fall}, and the missing ones may have failed"
    )
