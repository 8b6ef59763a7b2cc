"""Correlations between two sets of scores. Each is None where either set is constant."""

import math

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]


def pearson(first: Scores, second: Scores) -> float | None:
    if len(first) < 2 or not np.ptp(first) or not np.ptp(second):
        return None
    return float(np.corrcoef(first, second)[0, 1])


def _ranks(scores: Scores) -> Scores:
    _, level, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(sizes) - (sizes - 1) / 2)[level], dtype=np.float64)


def spearman(first: Scores, second: Scores) -> float | None:
    """Ties share their mean rank."""
    return pearson(_ranks(first), _ranks(second))


def kendall(first: Scores, second: Scores) -> float | None:
    """Tau-b, which allows for ties. It loops over levels, of which ratings have few, and not over pairs."""
    sides = [np.unique(scores, return_inverse=True, return_counts=True)[1:] for scores in (first, second)]
    (coarse, coarse_sizes), (fine, fine_sizes) = sorted(sides, key=lambda side: len(side[1]))
    if len(coarse_sizes) < 2:
        return None
    seen, surplus = np.zeros(len(fine_sizes)), 0.0
    for level in range(len(coarse_sizes)):
        here = np.bincount(fine[coarse == level], minlength=len(fine_sizes))
        at_most = np.cumsum(seen)
        surplus += float(here @ ((at_most - seen) - (at_most[-1] - at_most)))
        seen += here
    untied = [(len(first) ** 2 - float(sizes @ sizes)) / 2 for sizes in (coarse_sizes, fine_sizes)]
    return surplus / math.sqrt(untied[0] * untied[1])
