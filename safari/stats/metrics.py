"""How well scores tell failed runs from passed ones. A figure is None where it is undefined."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.intp]


def auroc(scores: Floats, failed: Flags) -> float | None:
    """The chance that a failed run scores above a passed one. A tie counts half."""
    pairs = int(failed.sum()) * int((~failed).sum())
    return _passing_below(scores, failed) / pairs if pairs else None


def auroc_within(scores: Floats, failed: Flags, strata: Codes) -> float | None:
    """AUROC over only the pairs that share a stratum, such as an agent."""
    failing = np.bincount(strata[failed], minlength=len(strata) and strata.max() + 1)
    passing = np.bincount(strata[~failed], minlength=len(failing))
    if not (pairs := int(failing @ passing)):
        return None
    # Rank by stratum first, and then take away the pairs that cross strata.
    ranks = strata * len(scores) + np.unique(scores, return_inverse=True)[1]
    return (_passing_below(ranks.astype(float), failed) - int(failing @ (passing.cumsum() - passing))) / pairs


def _passing_below(scores: Floats, failed: Flags) -> float:
    passing, failing = np.sort(scores[~failed]), scores[failed]
    return float((passing.searchsorted(failing, "left") + passing.searchsorted(failing, "right")).sum()) / 2


def accuracy_rejection_area(scores: Floats, failed: Flags) -> float | None:
    """The mean pass rate of the runs that are kept, as the riskiest are rejected one by one."""
    if not len(scores):
        return None
    _, tie, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    passing = np.repeat(np.bincount(tie, weights=~failed) / sizes, sizes)  # tied runs in no special order
    return float(np.mean(np.cumsum(passing) / np.arange(1, len(scores) + 1)))


def brier(risks: Floats, failed: Flags) -> float | None:
    return float(np.mean((risks - failed) ** 2)) if len(risks) else None


def reliability(risks: Floats, failed: Flags, bins: int = 5) -> list[tuple[int, float, float]]:
    """Runs, mean risk and share that failed, for each band of risk that holds any."""
    band = np.minimum((risks * bins).astype(int), bins - 1)
    totals = zip(np.bincount(band), np.bincount(band, risks), np.bincount(band, failed), strict=True)
    return [
        (int(runs), float(risk / runs), float(failures / runs)) for runs, risk, failures in totals if runs
    ]


def calibration_error(risks: Floats, failed: Flags) -> float | None:
    """The mean distance between a band's risk and its share of failures."""
    bands = reliability(risks, failed)
    return sum(runs * abs(risk - share) for runs, risk, share in bands) / len(risks) if bands else None


def alarm_threshold(passing_peaks: Floats, false_alarms: float) -> float | None:
    """The level that a new passing run's highest score exceeds with a chance of at most `false_alarms`.

    This is the conformal quantile: among n + 1 exchangeable runs, the new one is as likely to hold
    any rank. None where there are too few runs to promise so low a rate.
    """
    allowed = int(false_alarms * (len(passing_peaks) + 1) + 1e-9)
    return float(np.sort(passing_peaks)[-min(allowed, len(passing_peaks))]) if allowed else None
