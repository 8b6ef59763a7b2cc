"""TRACER's signals on a common scale: the share of passing runs' turns that were lower.

A raw gap is 1 wherever two texts share no word, and repetition is 1 for any repeated call. Most runs have
such turns, and would tie. So what is scaled is a turn's level: halfway between its own value and the run's
mean so far. One repeat in a varied run is then lower than the tenth in a row.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from safari.results import Share
from safari.scoring.tracer import SIGNAL_NAMES, Signal
from safari.stats.metrics import Floats

Point = tuple[Annotated[float, Meta(ge=0, le=1e9)], Share]  # a level, and the share of turns below it
ScalePoints = dict[Signal, Annotated[tuple[Point, ...], Meta(min_length=1)]]

_QUANTILES = (*np.linspace(0, 0.95, 20), 0.98, 0.99, 1)
_HIGHEST_RAW = 1.0  # of each signal but surprisal
_DECIMALS = 4
# For passing runs without logprobs: one less the tokens' probability. In nats it would swamp the others.
_PLAIN_SURPRISAL = tuple((level, 1 - math.exp(-level)) for level in (0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 20))


def _levels(signal: Floats) -> Floats:
    """Of one signal's values in a run, with none missing."""
    return np.asarray((signal + signal.cumsum() / np.arange(1, len(signal) + 1)) / 2)


def points_of(passing_runs: Iterable[Floats]) -> ScalePoints:
    """From each run's raw signals, one row a step. A signal that no run has gets no points."""
    points: ScalePoints = {}
    columns = zip(*(table.T for table in passing_runs), strict=True)
    for name, by_run in zip(SIGNAL_NAMES, columns, strict=False):
        known = np.sort(np.concatenate([_levels(own[~np.isnan(own)]) for own in by_run])).round(_DECIMALS)
        if len(known):
            levels = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
            shares = (known.searchsorted(levels) / len(known)).round(_DECIMALS)
            # A last point leaves room above the passing runs, so that worse turns do not tie either.
            ceiling = (round(2 * max(_HIGHEST_RAW, float(levels[-1])), _DECIMALS), 1.0)
            points[name] = (*zip(levels.tolist(), shares.tolist(), strict=True), ceiling)
    return points


class Scale:
    """With no points at all this gives the paper's formula. With any, every signal lies from 0 to 1."""

    def __init__(self, points: ScalePoints) -> None:
        if points and "surprisal" not in points:
            points = points | {"surprisal": _PLAIN_SURPRISAL}
        self._curves = {
            SIGNAL_NAMES.index(name): tuple(np.array(sorted(own)).T.copy()) for name, own in points.items()
        }

    def __bool__(self) -> bool:
        return bool(self._curves)

    def of_turn(self, signals: Sequence[float], means: Sequence[float]) -> list[float]:
        scaled = list(signals)
        for place, (levels, shares) in self._curves.items():
            if scaled[place] >= 0:  # and so not NaN
                scaled[place] = float(np.interp((scaled[place] + means[place]) / 2, levels, shares))
        return scaled

    def of_run(self, signals: Floats) -> Floats:
        """One row a step."""
        scaled = signals.copy() if self else signals
        for place, (levels, shares) in self._curves.items():
            is_known = ~np.isnan(signals[:, place])
            scaled[is_known, place] = np.interp(_levels(signals[is_known, place]), levels, shares)
        return scaled


RAW = Scale({})
