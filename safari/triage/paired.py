"""Two versions' outcomes on the same tasks: how the pass rate changed, and whether chance explains it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import comb, sqrt
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from safari.results import Count, Share
from safari.triage.contrast import LEVEL

_Z_95 = 1.959964

Verdict = Literal["regressed", "fixed", "flaky", "passing", "failing"]


class Trials(NamedTuple):
    """Of one task."""

    old_passed: int
    old_total: int
    new_passed: int
    new_total: int

    @property
    def change(self) -> float:
        return self.new_passed / self.new_total - self.old_passed / self.old_total

    def swapped(self) -> "Trials":
        return Trials(self.new_passed, self.new_total, self.old_passed, self.old_total)


@dataclass(frozen=True)
class PassRate:
    """Over the paired tasks, each of which counts once however many trials it has."""

    old: Share
    new: Share
    difference: float  # New less old.
    low: float  # Of the difference's 95% interval.
    high: float
    tasks: Count
    p_drop: Share  # The chance of so large a drop between two samples of one agent.
    p_rise: Share

    @property
    def has_dropped(self) -> bool:
        return self.p_drop <= LEVEL and self.difference < 0

    @property
    def has_risen(self) -> bool:
        return self.p_rise <= LEVEL and self.difference > 0


def pass_rate(tasks: Sequence[Trials]) -> PassRate:
    """The interval is Bonett and Price's: one task that rose and one that fell are added to the real ones."""
    changes = [task.change for task in tasks]
    added = 1 / sqrt(fmean(min(task.old_total, task.new_total) for task in tasks))
    padded = np.array([*changes, added, -added])
    centre, half = float(padded.mean()), _Z_95 * float(padded.std()) / sqrt(len(padded))
    difference = fmean(changes)
    return PassRate(
        fmean(task.old_passed / task.old_total for task in tasks),
        fmean(task.new_passed / task.new_total for task in tasks),
        difference,
        max(-1.0, min(centre - half, difference)),
        min(1.0, max(centre + half, difference)),
        len(tasks),
        chance_of_drop(tasks),
        chance_of_drop([task.swapped() for task in tasks]),
    )


def chance_of_drop(tasks: Sequence[Trials]) -> float:
    """Of as few passes for the new version, were each task's outcomes dealt to the two at random.

    It is exact. With one trial a side it is McNemar's test, and for one task it is Fisher's.
    """
    chances, observed = np.ones(1), 0
    for task in tasks:
        passes, trials = task.old_passed + task.new_passed, task.old_total + task.new_total
        if 0 < passes < trials:
            chances = np.convolve(chances, _dealt(passes, trials, task.new_total))
            observed += task.new_passed
    return min(1.0, float(chances[: observed + 1].sum()))


def verdict_on(task: Trials) -> Verdict:
    """A task with both outcomes under one version is flaky, unless its own trials show a change."""
    if task.change == -1 or chance_of_drop([task]) <= LEVEL:
        return "regressed"
    if task.change == 1 or chance_of_drop([task.swapped()]) <= LEVEL:
        return "fixed"
    if 0 < task.old_passed < task.old_total or 0 < task.new_passed < task.new_total:
        return "flaky"
    return "passing" if task.new_passed else "failing"


@cache
def _dealt(passes: int, trials: int, drawn: int) -> NDArray[np.float64]:
    """The chances of 0, 1, 2, ... passes among those drawn."""
    ways = comb(trials, drawn)
    return np.array([comb(passes, k) * comb(trials - passes, drawn - k) / ways for k in range(drawn + 1)])
