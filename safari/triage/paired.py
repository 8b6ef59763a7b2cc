"""Two versions' outcomes on the same tasks: how the pass rate changed, and whether chance explains it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import comb, fsum, sqrt
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from safari.results import Count, Share
from safari.triage.contrast import LEVEL

_Z_95 = 1.959964
_LARGE_VARIANCE = 100  # from here on, a bell curve stands in for the exact chances
_DEALS, _MOST_DEALT = 3999, 400  # partial rewards are dealt at random, and over so many runs follow the curve

Verdict = Literal["regressed", "fixed", "flaky", "passing", "failing"]


class Trials(NamedTuple):
    """Of one task. A run with partial credit counts as that share of a pass."""

    old_passed: float
    old_total: int
    new_passed: float
    new_total: int
    partial: tuple[float, ...] = ()  # with any partial credit: each old run's reward, then each new run's

    @classmethod
    def of(cls, old: Sequence[float], new: Sequence[float]) -> "Trials":
        """From each run's reward: 1 for a pass, and 0 for a failure."""
        rewards = (*old, *new)
        is_partial = any(0 < each < 1 for each in rewards)
        return cls(fsum(old), len(old), fsum(new), len(new), rewards if is_partial else ())

    @property
    def rewards(self) -> tuple[Sequence[float], Sequence[float]]:
        """Those of the old runs, and those of the new."""
        if self.partial:
            return self.partial[: self.old_total], self.partial[self.old_total :]
        old = [float(number < self.old_passed) for number in range(self.old_total)]
        return old, [float(number < self.new_passed) for number in range(self.new_total)]

    @property
    def change(self) -> float:
        return self.new_passed / self.new_total - self.old_passed / self.old_total

    def swapped(self) -> "Trials":
        old, new = self.rewards
        return Trials.of(new, old)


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
    if any(task.partial for task in tasks):
        return _chance_of_lower_rewards(tasks)
    deals = [_Deal.of(task) for task in tasks]
    observed = sum(int(task.new_passed) for task, deal in zip(tasks, deals, strict=True) if deal.is_open)
    deals = [deal for deal in deals if deal.is_open]
    variance = sum(deal.variance for deal in deals)
    if variance >= _LARGE_VARIANCE:
        return NormalDist(sum(deal.mean for deal in deals), sqrt(variance)).cdf(observed + 0.5)
    chances = np.ones(1)
    for deal in deals:
        chances = np.convolve(chances, _chances(deal))
    chance = float(chances[: observed + 1].sum())
    return min(1.0, float(f"{chance:.10g}"))  # rounded, so that exactly 1 in 40 is not over the level


def _chance_of_lower_rewards(tasks: Sequence[Trials]) -> float:
    pools = [(np.concatenate(task.rewards), task) for task in tasks]
    pools = [(pool, task) for pool, task in pools if np.ptp(pool)]
    observed = fsum(task.new_passed for _, task in pools)
    if sum(len(pool) for pool, _ in pools) > _MOST_DEALT:
        mean = sum(pool.mean() * task.new_total for pool, task in pools)
        variance = sum(pool.var(ddof=1) * task.old_total * task.new_total / len(pool) for pool, task in pools)
        return NormalDist(mean, sqrt(variance)).cdf(observed)
    generator, dealt = np.random.default_rng(0), np.zeros(_DEALS)
    for pool, task in pools:
        dealt += generator.permuted(np.tile(pool, (_DEALS, 1)), axis=1)[:, : task.new_total].sum(axis=1)
    return (1 + int((dealt <= observed + 1e-9).sum())) / (1 + _DEALS)


def smallest_drop_seen(tasks: Sequence[Trials], rate: PassRate) -> float | None:
    """The drop at which the gate trips, as the new version's passes are taken away in a random order.

    It starts from the real outcomes, as their flakiness is what hides a drop. None if no drop would do.
    """
    sides = [(old, old if rate.has_dropped else new) for old, new in (task.rewards for task in tasks)]
    passes = [(task, run) for task, (_, new) in enumerate(sides) for run, reward in enumerate(new) if reward]
    order = np.random.default_rng(0).permutation(len(passes))

    def after_losing(count: int) -> PassRate:
        left = [list(new) for _, new in sides]
        for task, run in (passes[place] for place in order[:count]):
            left[task][run] = 0
        return pass_rate([Trials.of(old, new) for (old, _), new in zip(sides, left, strict=True)])

    needed = bisect_left(range(len(passes) + 1), True, key=lambda count: after_losing(count).has_dropped)
    return -after_losing(needed).difference if needed <= len(passes) else None


def verdict_on(task: Trials, has_improved: bool = False) -> Verdict:
    """A task with both outcomes under one version is flaky, unless its own trials show a change.

    Where the version as a whole `has_improved`, a task that now always passes is taken for fixed too.
    """
    old, new = task.rewards
    has_enough_trials = comb(task.old_total + task.new_total, task.new_total) >= 1 / LEVEL
    if max(new) < min(old) or (has_enough_trials and chance_of_drop([task]) <= LEVEL):
        return "regressed"
    if min(new) > max(old) or (has_enough_trials and chance_of_drop([task.swapped()]) <= LEVEL):
        return "fixed"
    if has_improved and min(new) == 1 and min(old) < 1:
        return "fixed"
    if len({*old, *new}) > 1:
        return "flaky"
    return "passing" if min(new) == 1 else "failing"


class _Deal(NamedTuple):
    """A task's outcomes, of which the new version draws some at random."""

    passes: int
    trials: int
    drawn: int

    @classmethod
    def of(cls, task: Trials) -> "_Deal":
        return cls(int(task.old_passed + task.new_passed), task.old_total + task.new_total, task.new_total)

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
