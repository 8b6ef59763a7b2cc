"""How well the risk and its baselines do on a set of runs, as `fit` and `bench risk` report it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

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
    scores: dict[str, ScoreFigures]  # by the names that docs/bench.md lists
    agents: tuple[AgentFigures, ...]  # empty unless one format and domain has several agent models


def _interval(
    runs: Sequence[RiskExample], metric: Callable[..., float | None], *columns: Any
) -> Interval | None:
    """`metric` of columns that have a value for each run. Resamples draw whole tasks."""
    tasks = [example.task for example in runs]
    return bootstrap(
        lambda drawn: metric(*(own[drawn] for own in columns)), len(tasks), groups=tasks, resamples=_RESAMPLES
    )


def _lead(scores: Floats, lengths: Floats, failed: Flags, agents: Codes) -> float | None:
    own, of_length = (metrics.auroc_within(each, failed, agents) for each in (scores, lengths))
    return None if own is None or of_length is None else own - of_length


def score_figures(examples: Sequence[RiskExample], scores: RunScores) -> ScoreFigures:
    finals, failed, is_probability = scores.finals, failures(examples), scores.is_probability
    lengths = np.array([len(example.measured.features) for example in examples], dtype=float)
    agents = np.unique([f"{one.format}/{one.domain}/{one.agent}" for one in examples], return_inverse=True)[1]
    return ScoreFigures(
        _interval(examples, metrics.auroc, finals, failed),
        _interval(examples, metrics.auroc_within, finals, failed, agents),
        _interval(examples, _lead, finals, lengths, failed, agents) if is_probability else None,
        _interval(examples, metrics.accuracy_rejection_area, finals, failed),
        _interval(examples, metrics.brier, finals, failed) if is_probability else None,
        _interval(examples, metrics.calibration_error, finals, failed) if is_probability else None,
        tuple(RiskBand(*band) for band in metrics.reliability(finals, failed)) if is_probability else (),
        _share(scores.alarms, ~failed, 2),
        *(_share(scores.alarms, failed, column) for column in range(3)),
    )


def _share(alarms: Flags | None, among: Flags, column: int) -> Interval | None:
    if alarms is None or not among.any():
        return None
    return wilson(int(alarms[among, column].sum()), int(among.sum()))


def baselines(examples: Sequence[RiskExample], false_alarms: float) -> dict[str, RunScores]:
    """The paper's formula at its defaults, and the number of steps."""
    tracers = [np.nan_to_num(example.measured.tracers).round(6) for example in examples]
    lengths = [np.arange(1.0, len(curve) + 1) for curve in tracers]
    return {
        "tracer": cross_validated(examples, tracers, false_alarms, is_probability=False),
        "length": cross_validated(examples, lengths, false_alarms, is_probability=False),
    }


def profile_scores(profile: Profile, examples: Sequence[RiskExample], false_alarms: float) -> RunScores:
    thresholds = np.full(len(examples), profile.threshold(false_alarms), dtype=float)
    curves = [profile.risks(example.measured) for example in examples]
    return RunScores.of(curves, thresholds, is_probability=True)


def group_figures(
    name: str, examples: Sequence[RiskExample], scores: dict[str, RunScores], profile: Profile
) -> GroupFigures:
    failed, known = failures(examples), set(profile.training.fingerprints)
    agents = []
    by_agent = indexes_by(examples, lambda example: example.agent or "unknown")
    if len(by_agent) > 1 and len(set(map(format_and_domain, examples))) == 1:
        for agent, chosen in by_agent.items():
            own = [examples[index] for index in chosen]
            areas = {
                key: _interval(own, metrics.auroc, scores[key].finals[chosen], failed[chosen])
                for key in _PER_AGENT
                if key in scores
            }
            agents.append(AgentFigures(agent, len(chosen), int(failed[chosen].sum()), areas))
    in_profile = sum(example.fingerprint in known for example in examples)
    figures = {key: score_figures(examples, each) for key, each in scores.items()}
    return GroupFigures(name, len(examples), int(failed.sum()), in_profile, figures, tuple(agents))


def format_and_domain(example: RiskExample) -> str:
    return " ".join(filter(None, (example.format, example.domain)))


def indexes_by(examples: Sequence[RiskExample], key: Callable[[RiskExample], str]) -> dict[str, Indexes]:
    keys = [key(example) for example in examples]
    return {name: np.flatnonzero([own == name for own in keys]) for name in sorted(set(keys))}
