"""Intervals for the figures that the benchmarks report."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.intp]

_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Interval:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def wilson(hits: float, total: int) -> Interval:
    """The share `hits / total`. `hits` may be an expected count; with no trials, anything is possible."""
    if not 0 <= hits <= total:
        raise ValueError(f"{hits} hits in {total} trials")
    if total == 0:
        return Interval(0.0, 0.0, 1.0)
    share, spread = hits / total, _Z_95**2 / total
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return Interval(share, max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half)))


def bootstrap(
    statistic: Callable[[Indexes], float | None],
    size: int,
    *,
    groups: Sequence[Hashable] | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Interval | None:
    """A percentile interval for `statistic`, which is given the indexes of the items to measure.

    With `groups` (one key an item), whole groups are drawn, since attempts at one task are not
    independent. Draws where the statistic is None or NaN are left out; where it is so for the
    items themselves, there is no estimate.
    """
    if groups is not None and len(groups) != size:
        raise ValueError(f"{len(groups)} group keys for {size} items")
    value = statistic(np.arange(size)) if size else None
    if value is None or math.isnan(value):
        return None
    numbers: dict[Hashable, int] = {}
    group_of = np.array(
        [numbers.setdefault(key, len(numbers)) for key in (range(size) if groups is None else groups)]
    )
    generator, items, draws = np.random.default_rng(seed), np.arange(size), []
    for _ in range(resamples):
        times_drawn = np.bincount(generator.integers(len(numbers), size=len(numbers)), minlength=len(numbers))
        draw = statistic(np.repeat(items, times_drawn[group_of]))
        if draw is not None and not math.isnan(draw):
            draws.append(draw)
    low, high = np.percentile(draws or [value], [2.5, 97.5])
    return Interval(float(value), float(low), float(high))
