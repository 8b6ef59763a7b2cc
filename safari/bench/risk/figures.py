"""One score's figures on one set of runs, with intervals."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from safari.fitting.risk.examples import RiskExample, failures
from safari.fitting.risk.training import folds_of
from safari.stats import metrics
from safari.stats.intervals import Indexes, Interval, bootstrap, wilson
from safari.stats.metrics import Codes, Flags, Floats

_RESAMPLES = 500
_SHARES_OF_RUN = (0.2, 0.5, 1.0)


@dataclass(frozen=True)
class Scores:
    """One way of scoring, applied to each run."""

    finals: Floats
    alarms: Flags | None = None  # for each run: whether it had sounded by 20%, 50% and all of its steps
    is_probability: bool = False

    @classmethod
    def of(cls, curves: Sequence[Floats], thresholds: Floats, *, is_probability: bool) -> Self:
        """From each run's prefix scores and alarm level, which is NaN where none could be set."""
        alarms = [
            [(curve[: int(share * len(curve) + 1e-9)] > threshold).any() for share in _SHARES_OF_RUN]
            for curve, threshold in zip(curves, thresholds, strict=True)
        ]
        finals = np.array([curve[-1] for curve in curves])
        return cls(finals, None if np.isnan(thresholds).any() else np.array(alarms), is_probability)

    def __getitem__(self, chosen: Indexes) -> "Scores":
        return Scores(
            self.finals[chosen], None if self.alarms is None else self.alarms[chosen], self.is_probability
        )


def passing_level(examples: Sequence[RiskExample], curves: Sequence[Floats], false_alarms: float) -> float:
    peaks = [curve.max() for example, curve in zip(examples, curves, strict=True) if not example.failed]
    level = metrics.alarm_threshold(np.array(peaks), false_alarms)
    return np.nan if level is None else level


def cross_validated(
    examples: Sequence[RiskExample], curves: Sequence[Floats], false_alarms: float, *, is_probability: bool
) -> Scores:
    """Each run's alarm is set on the passing runs of the other folds, so its rate is one really attained."""
    thresholds = np.empty(len(examples))
    for others, held_out in folds_of(examples):
        thresholds[held_out] = passing_level(
            [examples[index] for index in others], [curves[index] for index in others], false_alarms
        )
    return Scores.of(curves, thresholds, is_probability=is_probability)


@dataclass(frozen=True)
class Band:
    runs: int
    mean_risk: float
    share_failed: float


@dataclass(frozen=True)
class Figures:
    """None where a figure does not apply, or the runs cannot give it."""

    auroc: Interval | None
    auroc_within_agent: Interval | None
    lead_over_length: Interval | None  # in AUROC within agents, on the same resamples
    accuracy_rejection_area: Interval | None
    brier: Interval | None
    calibration_error: Interval | None
    reliability: tuple[Band, ...]
    false_alarms: Interval | None
    flagged_within_20: Interval | None
    flagged_within_50: Interval | None
    flagged: Interval | None


class Sample:
    """The runs that figures are taken on. Intervals draw whole tasks."""

    def __init__(self, examples: Sequence[RiskExample]) -> None:
        self.failed = failures(examples)
        self.lengths = np.array([len(example.measured.features) for example in examples], dtype=float)
        self._tasks: list[Hashable] = [example.task for example in examples]
        agents = [f"{example.format}/{example.domain}/{example.agent}" for example in examples]
        self._agents: Codes = np.unique(agents, return_inverse=True)[1]

    def estimate(self, metric: Callable[[Floats, Flags], float | None], scores: Floats) -> Interval | None:
        return self._interval(lambda drawn: metric(scores[drawn], self.failed[drawn]))

    def figures(self, scores: Scores) -> Figures:
        finals, is_probability = scores.finals, scores.is_probability
        bands = metrics.reliability(finals, self.failed) if is_probability else []
        return Figures(
            self.estimate(metrics.auroc, finals),
            self._interval(lambda drawn: self._within(finals, drawn)),
            self._interval(lambda drawn: self._lead(finals, drawn)) if is_probability else None,
            self.estimate(metrics.accuracy_rejection_area, finals),
            self.estimate(metrics.brier, finals) if is_probability else None,
            self.estimate(metrics.calibration_error, finals) if is_probability else None,
            tuple(Band(*band) for band in bands),
            _share(scores.alarms, ~self.failed, 2),
            *(_share(scores.alarms, self.failed, column) for column in range(3)),
        )

    def _within(self, scores: Floats, drawn: Indexes) -> float | None:
        return metrics.auroc_within(scores[drawn], self.failed[drawn], self._agents[drawn])

    def _lead(self, scores: Floats, drawn: Indexes) -> float | None:
        own, of_length = self._within(scores, drawn), self._within(self.lengths, drawn)
        return None if own is None or of_length is None else own - of_length

    def _interval(self, statistic: Callable[[Indexes], float | None]) -> Interval | None:
        return bootstrap(statistic, len(self._tasks), groups=self._tasks, resamples=_RESAMPLES)


def _share(alarms: Flags | None, among: Flags, column: int) -> Interval | None:
    if alarms is None or not among.any():
        return None
    return wilson(int(alarms[among, column].sum()), int(among.sum()))
