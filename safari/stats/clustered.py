"""One coefficient of a regression whose observations are clustered in two crossed ways."""

import math
from dataclasses import dataclass

import numpy as np

from safari.stats.intervals import Indexes, Interval
from safari.stats.metrics import Floats


@dataclass(frozen=True)
class Coefficient:
    value: float
    error: float  # the standard error
    freedom: float  # the degrees of freedom of its t distribution

    @property
    def p(self) -> float:
        from scipy.special import stdtr

        return float(2 * stdtr(self.freedom, -abs(self.value) / self.error))

    @property
    def interval(self) -> Interval:
        from scipy.special import stdtrit

        half = float(stdtrit(self.freedom, 0.975)) * self.error
        return Interval(self.value, self.value - half, self.value + half)


def indicators(levels: Indexes) -> Floats:
    """A column of 0 and 1 for each distinct level."""
    return np.asarray(levels[:, None] == np.unique(levels), dtype=np.float64)


def unexplained(values: Floats, controls: Floats, weights: Floats) -> Floats:
    """What is left of `values` after weighted least squares on `controls`, which may be collinear."""
    weighted = controls.T * weights
    return values - controls @ np.linalg.lstsq(weighted @ controls, weighted @ values, rcond=1e-12)[0]


def added_coefficient(
    column: Floats,
    controls: Floats,
    residuals: Floats,
    weights: Floats,
    *,
    batches: Indexes,
    subjects: Indexes,
    batch_terms: int,
    least_dispersion: float,
) -> Coefficient | None:
    """The coefficient of `column` when it joins a model of `controls`, or None if they determine it.

    `residuals` and `weights` are the smaller model's. The estimate is one Newton step from there: exact for
    least squares, and for a logistic model a score test, which stays finite under complete separation.

    The variance is that between `batches`, of which `batch_terms` are used up by the controls, plus whatever
    `subjects` differ by beyond chance. Satterthwaite's degrees of freedom widen the interval where that
    part rests on few subjects. It is never less than the model's own variance times `least_dispersion`.
    """
    rest = unexplained(column, controls, weights)
    information = float(weights @ rest**2)
    batch_count, subject_count = len(np.unique(batches)), len(np.unique(subjects))
    batch_freedom, subject_freedom = batch_count - batch_terms - 1, subject_count - 1
    if information < 1e-9:
        return None
    value = float(rest @ residuals) / information
    scores = rest * (residuals - weights * rest * value)

    def between(clusters: Indexes, count: int, freedom: int) -> float:
        return float((np.bincount(clusters, scores) ** 2).sum()) * count / freedom if freedom > 0 else 0.0

    of_batches = max(between(batches, batch_count, batch_freedom), information * least_dispersion)
    of_subjects = max(between(subjects, subject_count, subject_freedom) - float(scores @ scores), 0.0)
    variance = of_batches + of_subjects
    # Batches at the extremes of `column` decide most of the estimate, so all count as fewer equal ones.
    evenness = information**2 / float((np.bincount(batches, weights * rest**2) ** 2).sum()) / batch_count
    parts = (of_batches, batch_freedom * evenness), (of_subjects, subject_freedom)
    freedom = variance**2 / sum(part**2 / max(own_freedom, 1) for part, own_freedom in parts)
    return Coefficient(value, math.sqrt(variance) / information, freedom)
