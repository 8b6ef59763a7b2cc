"""Two versions' outcomes on the same tasks: how the pass rate changed, and whether chance explains it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import sqrt
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from safari.results import Count, Share
from safari.triage.contrast import LEVEL

_Z_95 = 1.959964
_LARGE_VARIANCE = 100  # from here on, a bell curve stands in for the exact chances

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

    It is exact but for large counts. With one trial a side it is McNemar's test, and for one task Fisher's.
    """
    deals = [_Deal.of(task) for task in tasks]
    observed = sum(task.new_passed for task, deal in zip(tasks, deals, strict=True) if deal.is_open)
    deals = [deal for deal in deals if deal.is_open]
    variance = sum(deal.variance for deal in deals)
    if variance >= _LARGE_VARIANCE:
        return NormalDist(sum(deal.mean for deal in deals), sqrt(variance)).cdf(observed + 0.5)
    chances = np.ones(1)
    for deal in deals:
        chances = np.convolve(chances, _chances(deal))
    chance = float(chances[: observed + 1].sum())
    return min(1.0, float(f"{chance:.10g}"))  # rounded, so that exactly 1 in 40 is not over the level


def verdict_on(task: Trials) -> Verdict:
    """A task with both outcomes under one version is flaky, unless its own trials show a change."""
    if task.change == -1 or chance_of_drop([task]) <= LEVEL:
        return "regressed"
    if task.change == 1 or chance_of_drop([task.swapped()]) <= LEVEL:
        return "fixed"
    if 0 < task.old_passed < task.old_total or 0 < task.new_passed < task.new_total:
        return "flaky"
    return "passing" if task.new_passed else "failing"


class _Deal(NamedTuple):
    """A task's outcomes, of which the new version draws some at random."""

    passes: int
    trials: int
    drawn: int

    @classmethod
    def of(cls, task: Trials) -> "_Deal":
        return cls(task.old_passed + task.new_passed, task.old_total + task.new_total, task.new_total)

    @property
    def is_open(self) -> bool:
        return 0 < self.passes < self.trials

    @property
    def mean(self) -> float:
        return self.drawn * self.passes / self.trials

    @property
    def variance(self) -> float:
        return self.mean * (1 - self.passes / self.trials) * (self.trials - self.drawn) / (self.trials - 1)


@cache
def _chances(deal: _Deal) -> NDArray[np.float64]:
    """Of 0, 1, 2, ... passes among those drawn."""
    from scipy.stats import hypergeom

    possible = np.arange(min(deal.drawn, deal.passes) + 1)
    return np.exp(hypergeom.logpmf(possible, deal.trials, deal.passes, deal.drawn))
