"""Whether `compare --fail-on regression` would trip if its unknowns turned out as badly as they can."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from safari.gates import Unknown
from safari.triage.collection import Collection
from safari.triage.contrast import Flags, Scores
from safari.triage.paired import Trials, pass_rate
from safari.triage.pairing import TaskRuns


@dataclass(frozen=True)
class Outcomes:
    """One way in which the runs may have turned out."""

    rewards: Scores  # from 0 for a failure to 1 for a pass, and NaN for a run with neither
    lost_trials_fail: bool = False  # those that the old version has and the new one lacks

    @classmethod
    def of(cls, runs: Collection) -> "Outcomes":
        """A run's outcome, or else its reward. Rewards on another scale are brought to that of 0 to 1."""
        given = np.array([entry.reward for entry in runs.entries()], float)
        given[runs.not_graded | ~np.isfinite(given)] = np.nan
        low, high = np.nanmin([0, *given]), np.nanmax([1, *given])
        outcomes = np.where(runs.passed, 1.0, np.where(runs.failed, 0.0, np.nan))
        if (low, high) == (0, 1) or not runs.unlabelled.any():
            return cls(np.where(np.isnan(outcomes), given, outcomes))
        runs.warn(f"rewards from {low:g} to {high:g} are scaled to run from 0 to 1")
        return cls(np.where(np.isnan(given), outcomes, (given - low) / (high - low)))

    @property
    def missing(self) -> Flags:
        return np.isnan(self.rewards)

    @property
    def partial(self) -> Flags:
        return (self.rewards > 0) & (self.rewards < 1)

    def trials(self, task: TaskRuns) -> Trials:
        old, new = (
            side[~np.isnan(side)].tolist() for side in (self.rewards[task.old], self.rewards[task.new])
        )
        lost = [0.0] * lost_trials(task) if self.lost_trials_fail else []
        return Trials.of(old, new + lost)

    def decided(self, tasks: Sequence[TaskRuns]) -> list[Trials]:
        return [each for each in map(self.trials, tasks) if each.old_total and each.new_total]

    def at_worst(self, runs: Flags, is_new: Flags) -> "Outcomes":
        """With these runs passing under the old version and failing under the new, as lost trials do."""
        return Outcomes(np.where(runs, ~is_new, self.rewards), lost_trials_fail=True)


def unknowns_of(
    runs: Collection,
    given: Outcomes,
    tasks: Sequence[TaskRuns],
    is_new: Flags,
    stray_outcomes: tuple[int, int],
) -> list[Unknown]:
    """`stray_outcomes` are the old labels' passes, and the new labels' failures, that fit no run."""
    unlabelled = given.missing & ~runs.not_graded
    mislabelled = _perhaps_mislabelled(runs, is_new, *stray_outcomes)

    def at_worst(outcomes: Outcomes) -> list[Trials]:
        return outcomes.at_worst(given.missing | mislabelled, is_new).decided(tasks)

    worst = at_worst(given)
    could_drop = _has_dropped(worst)
    unknowns = []
    if runs.not_graded.any():
        unknowns.append(runs.lack_of_grades(could_drop))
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
        logged = Outcomes(np.where(runs.reversed, 1 - given.rewards, given.rewards))
        unknowns.append(runs.reversal(_has_dropped(at_worst(logged))))
    all_lost = [Trials.of(each.rewards[0], [0] * each.new_total) for each in worst]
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
