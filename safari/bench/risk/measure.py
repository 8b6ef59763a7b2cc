"""Measuring the risk, and what it should beat, on runs with known outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from safari.bench.risk.figures import Figures, Sample, Scores, cross_validated, passing_level
from safari.datasets.labels import read_labels
from safari.errors import InputError
from safari.fitting.risk.examples import RiskExample, examples_of, failures
from safari.fitting.risk.training import can_fit, choose_vocabulary, fit_weights, out_of_fold
from safari.fitting.risk.tuning import Tuner
from safari.readers import ReadOptions, read_paths
from safari.results import SCHEMA_VERSION
from safari.scoring.engine import ScoreOptions
from safari.scoring.profile import Profile
from safari.stats.intervals import Indexes, Interval
from safari.stats.metrics import Floats, auroc
from safari.trajectory import LabelledRun

_PER_AGENT = ("risk", "risk_out_of_fold", "fitted", "tracer", "length")


@dataclass(frozen=True)
class AgentFigures:
    agent: str
    runs: int
    failed: int
    auroc: dict[str, Interval | None]


@dataclass(frozen=True)
class Group:
    name: str
    runs: int
    failed: int
    in_profile: int  # how many of the runs the profile was fitted on; `risk` flatters it on those
    scores: dict[str, Figures]
    agents: tuple[AgentFigures, ...] = ()


@dataclass(frozen=True)
class RiskBench:
    pooled: Group
    groups: tuple[Group, ...]  # by format and domain, where there are several
    profile: str
    embedder: str
    surprisal_model: str | None
    false_alarms: float
    warnings: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {"schema_version": SCHEMA_VERSION, "safari": "bench risk", "status": "ok", **asdict(self)}


def labelled_runs(
    paths: Sequence[str], options: ReadOptions, labels: Path | None, warnings: list[str]
) -> Iterator[LabelledRun]:
    table = read_labels(labels) if labels else None
    for labelled in read_paths(paths, options):
        yield table.apply(labelled) if table else labelled
    if table and (unmatched := table.unmatched()):
        warnings.append(f"{labels}: {len(unmatched):,} rows match no run, such as {unmatched[0].id!r}")


def baselines(examples: Sequence[RiskExample], false_alarms: float) -> dict[str, Scores]:
    """The paper's formula at its defaults, and the number of steps."""
    curves = {
        "tracer": [np.nan_to_num(example.measured.tracers).round(6) for example in examples],
        "length": [np.arange(1.0, len(example.measured.tracers) + 1) for example in examples],
    }
    return {
        name: cross_validated(examples, own, false_alarms, is_probability=False)
        for name, own in curves.items()
    }


def as_it_is(profile: Profile, examples: Sequence[RiskExample], false_alarms: float) -> Scores:
    thresholds = np.full(len(examples), profile.threshold(false_alarms), dtype=float)
    curves = [profile.risks(example.measured) for example in examples]
    return Scores.of(curves, thresholds, is_probability=True)


def group_of(
    name: str, examples: Sequence[RiskExample], scores: dict[str, Scores], profile: Profile
) -> Group:
    sample, known = Sample(examples), set(profile.training.fingerprints)
    agents = []
    by_agent = _split(examples, lambda example: example.agent or "unknown")
    for agent, chosen in (
        by_agent.items() if len(by_agent) > 1 and len(_split(examples, _source)) == 1 else ()
    ):
        own = Sample([examples[index] for index in chosen])
        areas = {key: own.estimate(auroc, scores[key].finals[chosen]) for key in _PER_AGENT if key in scores}
        agents.append(AgentFigures(agent, len(chosen), int(own.failed.sum()), areas))
    return Group(
        name,
        len(examples),
        int(sample.failed.sum()),
        sum(example.fingerprint in known for example in examples),
        {key: sample.figures(own) for key, own in scores.items()},
        tuple(agents),
    )


def _source(example: RiskExample) -> str:
    return " ".join(filter(None, (example.format, example.domain)))


def _split(examples: Sequence[RiskExample], key: Callable[[RiskExample], str]) -> dict[str, Indexes]:
    members = defaultdict(list)
    for index, example in enumerate(examples):
        members[key(example)].append(index)
    return {name: np.array(members[name]) for name in sorted(members)}


def _from_other_domains(examples: Sequence[RiskExample], false_alarms: float) -> Scores | None:
    """Each domain under weights, and an alarm, that were fitted on the others alone."""
    curves: list[Floats] = [np.empty(0)] * len(examples)
    thresholds = np.empty(len(examples))
    for domain, held_out in _split(examples, lambda example: example.domain or example.format).items():
        others = [example for example in examples if (example.domain or example.format) != domain]
        if not can_fit(others):
            return None
        profile = fit_weights(others, vocabulary=False)
        thresholds[held_out] = passing_level(others, out_of_fold(others, vocabulary=False), false_alarms)
        for index in held_out:
            curves[index] = profile.risks(examples[index].measured)
    return Scores.of(curves, thresholds, is_probability=True)


def _fitted_on_their_own(examples: Sequence[RiskExample], false_alarms: float) -> dict[str, Scores]:
    """What `safari fit` would give on just these runs."""
    if not can_fit(examples):
        return {}
    _, curves = choose_vocabulary(examples)
    return {
        "fitted": cross_validated(examples, curves, false_alarms, is_probability=True),
        "tracer_tuned": Scores(Tuner(examples).out_of_fold()),
    }


def bench_risk(runs: Iterable[LabelledRun], options: ScoreOptions, warnings: list[str]) -> RiskBench:
    profile, parts, _ = options.resolve()
    rate = options.false_alarms
    if parts != profile.parts:
        runs = list(runs)
    examples, noticed = examples_of(runs, parts)
    failed = int(failures(examples).sum())
    if not 0 < failed < len(examples):
        raise InputError(
            f"the benchmark needs passed and failed runs; found {len(examples) - failed:,} passed and "
            f"{failed:,} failed. Outcomes come from the files, or from --labels: a CSV of id and passed"
        )
    for_profile = examples if parts == profile.parts else examples_of(runs, profile.parts)[0]
    scores = {"risk": as_it_is(profile, for_profile, rate)}
    if can_fit(examples):
        curves = out_of_fold(examples, vocabulary=False)
        scores["risk_out_of_fold"] = cross_validated(examples, curves, rate, is_probability=True)
    if elsewhere := _from_other_domains(examples, rate):
        scores["risk_other_domains"] = elsewhere
    scores |= baselines(examples, rate)
    groups = []
    for name, chosen in _split(examples, _source).items():
        own = [examples[index] for index in chosen]
        shared = {key: each[chosen] for key, each in scores.items()}
        groups.append(group_of(name, own, shared | _fitted_on_their_own(own, rate), profile))
    return RiskBench(
        group_of("all", examples, scores, profile) if len(groups) > 1 else groups.pop(),
        tuple(groups),
        str(options.profile or "shipped"),
        parts.embedder,
        parts.surprisal_model,
        rate,
        (*warnings, *noticed),
    )
