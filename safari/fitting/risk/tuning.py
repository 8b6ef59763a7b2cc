"""Choosing TRACER's parameters for a set of runs, by a search over a grid."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from safari.fitting.risk.examples import RiskExample, failures, passing_scale
from safari.fitting.risk.training import folds_of
from safari.scoring.scale import Scale
from safari.scoring.tracer import Parameters
from safari.stats.metrics import Floats, auroc

# The paper's defaults come first, and so win a tie.
_WEIGHTS = [weights for weights in product((1.0, 0.0, 0.5, 2.0, 4.0), repeat=3) if any(weights)]
_TAILS = (0.1, 0.25, 0.5, 1.0)
_PEAK_WEIGHTS = (0.1, 0.0, 0.5)
GRID = [Parameters(a, b, c, k, w) for k, w, (a, b, c) in product(_TAILS, _PEAK_WEIGHTS, _WEIGHTS)]


def grid_scores(signals: Floats) -> Floats:
    """A run's TRACER under each of `GRID`. A run with no signal at all ranks lowest."""
    turns = np.nan_to_num(signals[~np.isnan(signals).all(axis=1)])
    if not len(turns):
        return np.zeros(len(GRID))
    sizes = np.array([Parameters(k=k).tail_size(len(turns)) for k in _TAILS])
    risks = np.tile(turns[:, 0], (len(_WEIGHTS), 1))  # a row for each set of weights
    for weights, signal in zip(np.array(_WEIGHTS).T, turns.T[1:], strict=True):
        np.maximum(risks, np.outer(weights, signal), out=risks)
    risks = np.sort(risks)[:, ::-1]
    means = risks.cumsum(axis=1)[:, sizes - 1] / sizes
    return np.concatenate([(1 - w) * mean + w * risks[:, 0] for mean in means.T for w in _PEAK_WEIGHTS])


class Tuner:
    def __init__(self, examples: Sequence[RiskExample]) -> None:
        scale = Scale(passing_scale(examples))
        scores = [grid_scores(scale.of_run(example.measured.signals)) for example in examples]
        self._scores = np.array(scores).round(9)  # so that runs which tie in exact arithmetic still do
        self._failed = failures(examples)
        self._folds = folds_of(examples)

    def best(self) -> Parameters:
        """The parameters with the highest AUROC on all the examples."""
        return GRID[self._best_on(list(range(len(self._failed))))]

    def out_of_fold(self) -> Floats:
        """Each run's score under parameters chosen without its task.

        Folds choose parameters of different scales, so a score is given as a rank among the fitted runs.
        """
        ranks = np.empty(len(self._failed))
        for fitted_on, held_out in self._folds:
            scores = self._scores[:, self._best_on(fitted_on)]
            known, new = np.sort(scores[fitted_on]), scores[held_out]
            below, up_to = known.searchsorted(new, "left"), known.searchsorted(new, "right")
            ranks[held_out] = (below + up_to) / len(known) / 2
        return ranks

    def _best_on(self, chosen: list[int]) -> int:
        failed, scores = self._failed[chosen], self._scores[chosen]
        areas = np.array([auroc(column, failed) or 0.0 for column in scores.T])
        # Weighing only a signal that most runs lack ties them at 0, which would beat a score below chance.
        areas[(scores == 0).mean(axis=0) > 0.5] = 0
        return int(areas.argmax())
