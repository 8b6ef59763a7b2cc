"""Correlations between two sets of scores. Each is None where either set is constant."""

import numpy as np

from safari.stats.metrics import Floats

Scores = Floats


def _both_vary(first: Scores, second: Scores) -> bool:
    return len(first) > 1 and bool(np.ptp(first) and np.ptp(second))


def pearson(first: Scores, second: Scores) -> float | None:
    return float(np.corrcoef(first, second)[0, 1]) if _both_vary(first, second) else None


def spearman(first: Scores, second: Scores) -> float | None:
    """Ties share their mean rank."""
    from scipy.stats import rankdata

    return pearson(rankdata(first), rankdata(second))


def kendall(first: Scores, second: Scores) -> float | None:
    """Tau-b, which allows for ties."""
    from scipy.stats import kendalltau

    return float(kendalltau(first, second).statistic) if _both_vary(first, second) else None
