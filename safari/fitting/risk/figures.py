"""How well the risk and its baselines do on a set of runs, as `fit` and `bench risk` report it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from safari.fitting.risk.examples import RiskExample, failures
from safari.fitting.risk.training import folds_of
from safari.results import Count, Share
from safari.scoring.profile import Profile
from safari.stats import metrics
from safari.stats.intervals import Indexes, Interval, bootstrap, wilson
from safari.stats.metrics import Codes, Flags, Floats

_RESAMPLES = 500
_PER_AGENT = ("risk", "risk_out_of_fold", "fitted", "tracer", "length")
_SHARES_OF_RUN = (0.2, 0.5, 1.0)


@dataclass(frozen=True)
class RunScores:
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

    def __getitem__(self, chosen: Indexes) -> "RunScores":
        return RunScores(
            self.finals[chosen], None if self.alarms is None else self.alarms[chosen], self.is_probability
        )


def passing_threshold(
    examples: Sequence[RiskExample], curves: Sequence[Floats], false_alarms: float
) -> float:
    peaks = [curve.max() for example, curve in zip(examples, curves, strict=True) if not example.failed]
    level = metrics.alarm_threshold(np.array(peaks), false_alarms)
    return np.nan if level is None else level


def cross_validated(
    examples: Sequence[RiskExample], curves: Sequence[Floats], false_alarms: float, *, is_probability: bool
) -> RunScores:
    """Each run's alarm is set on the passing runs of the other folds, so its rate is one really attained."""
    thresholds = np.empty(len(examples))
    for others, held_out in folds_of(examples):
        thresholds[held_out] = passing_threshold(
            [examples[index] for index in others], [curves[index] for index in others], false_alarms
        )
    return RunScores.of(curves, thresholds, is_probability=is_probability)


@dataclass(frozen=True)
class RiskBand:
    runs: Count
    mean_risk: Share
    share_failed: Share


@dataclass(frozen=True)
class ScoreFigures:
    """None where a figure does not apply, or the runs cannot give it."""

    auroc: Interval | None
    auroc_within_agent: Interval | None
    lead_over_length: Interval | None  # in AUROC within agents, on the same resamples
    accuracy_rejection_area: Interval | None
    brier: Interval | None
    calibration_error: Interval | None
    reliability: tuple[RiskBand, ...]
    false_alarms: Interval | None  # passing runs in which the alarm sounded
    flagged_within_20: Interval | None  # failed runs flagged in their first 20%
    flagged_within_50: Interval | None  # failed runs flagged in their first half
    flagged: Interval | None  # failed runs flagged at any step


@dataclass(frozen=True)
class AgentFigures:
    agent: str
    runs: Count
    failed: Count
    auroc: dict[str, Interval | None]


@dataclass(frozen=True)
class GroupFigures:
    name: str  # "all", or a format and domain
    runs: Count
    failed: Count
    in_profile: Count  # how many of the runs the profile was fitted on; `risk` flatters it on those
    scores: dict[str, ScoreFigures]  # by the names that docs/score-accuracy.md lists
    agents: tuple[AgentFigures, ...]  # empty unless one format and domain has several agent models


class BootstrapSample:
    """The runs that figures are taken on. Intervals draw whole tasks."""

    def __init__(self, examples: Sequence[RiskExample]) -> None:
        self.failed = failures(examples)
        self.lengths = np.array([len(example.measured.features) for example in examples], dtype=float)
        self._tasks: list[Hashable] = [example.task for example in examples]
        agents = [f"{example.format}/{example.domain}/{example.agent}" for example in examples]
        self._agents: Codes = np.unique(agents, return_inverse=True)[1]

    def estimate(self, metric: Callable[[Floats, Flags], float | None], scores: Floats) -> Interval | None:
        return self._interval(lambda drawn: metric(scores[drawn], self.failed[drawn]))

    def figures(self, scores: RunScores) -> ScoreFigures:
        finals, is_probability = scores.finals, scores.is_probability
        bands = metrics.reliability(finals, self.failed) if is_probability else []
        return ScoreFigures(
            self.estimate(metrics.auroc, finals),
            self._interval(lambda drawn: self._within(finals, drawn)),
            self._interval(lambda drawn: self._lead(finals, drawn)) if is_probability else None,
            self.estimate(metrics.accuracy_rejection_area, finals),
            self.estimate(metrics.brier, finals) if is_probability else None,
            self.estimate(metrics.calibration_error, finals) if is_probability else None,
            tuple(RiskBand(*band) for band in bands),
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


def baselines(examples: Sequence[RiskExample], false_alarms: float) -> dict[str, RunScores]:
    """The paper's formula at its defaults, and the number of steps."""
    curves = {
        "tracer": [np.nan_to_num(example.measured.tracers).round(6) for example in examples],
        "length": [np.arange(1.0, len(example.measured.tracers) + 1) for example in examples],
    }
    return {
        name: cross_validated(examples, own, false_alarms, is_probability=False)
        for name, own in curves.items()
    }


def profile_scores(profile: Profile, examples: Sequence[RiskExample], false_alarms: float) -> RunScores:
    thresholds = np.full(len(examples), profile.threshold(false_alarms), dtype=float)
    curves = [profile.risks(example.measured) for example in examples]
    return RunScores.of(curves, thresholds, is_probability=True)


def group_figures(
    name: str, examples: Sequence[RiskExample], scores: dict[str, RunScores], profile: Profile
) -> GroupFigures:
    sample, known = BootstrapSample(examples), set(profile.training.fingerprints)
    agents = []
    by_agent = indexes_by(examples, lambda example: example.agent or "unknown")
    is_comparable = len(by_agent) > 1 and len(set(map(format_and_domain, examples))) == 1
    for agent, chosen in by_agent.items() if is_comparable else ():
        own = BootstrapSample([examples[index] for index in chosen])
        areas = {
            key: own.estimate(metrics.auroc, scores[key].finals[chosen])
            for key in _PER_AGENT
            if key in scores
        }
        agents.append(AgentFigures(agent, len(chosen), int(own.failed.sum()), areas))
    return GroupFigures(
        name,
        len(examples),
        int(sample.failed.sum()),
        sum(example.fingerprint in known for example in examples),
        {key: sample.figures(own) for key, own in scores.items()},
        tuple(agents),
    )


def format_and_domain(example: RiskExample) -> str:
    return " ".join(filter(None, (example.format, example.domain)))


def indexes_by(examples: Sequence[RiskExample], key: Callable[[RiskExample], str]) -> dict[str, Indexes]:
    members = defaultdict(list)
    for index, example in enumerate(examples):
        members[key(example)].append(index)
    return {name: np.array(members[name]) for name in sorted(members)}
