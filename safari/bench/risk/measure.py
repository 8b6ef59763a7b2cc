"""Measuring the risk, and what it should beat, on runs with known outcomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from safari.errors import InputError
from safari.fitting.risk.examples import RiskExample, examples_of, failures
from safari.fitting.risk.figures import (
    GroupFigures,
    RunScores,
    baselines,
    cross_validated,
    format_and_domain,
    group_figures,
    indexes_by,
    passing_threshold,
    profile_scores,
)
from safari.fitting.risk.training import can_fit, choose_vocabulary, fit_weights, out_of_fold
from safari.fitting.risk.tuning import Tuner
from safari.results import Share
from safari.scoring.engine import ScoreSettings
from safari.stats.metrics import Floats
from safari.trajectory import LabelledRun


@dataclass(frozen=True, kw_only=True)
class RiskBench:
    """Its fields are the keys of `safari bench risk --json`."""

    schema_version: Literal[1] = 1
    safari: Literal["bench risk"] = "bench risk"
    status: Literal["ok"] = "ok"
    pooled: GroupFigures
    groups: tuple[GroupFigures, ...]  # by format and domain, where there are several
    profile: str  # its path, or "shipped"
    embedder: str
    surprisal_model: str | None
    false_alarms: Share  # the share of passing runs in which the alarm is set to sound
    warnings: tuple[str, ...]


def _from_other_domains(examples: Sequence[RiskExample], false_alarms: float) -> RunScores | None:
    """Each domain under weights, and an alarm, that were fitted on the others alone."""
    curves: list[Floats] = [np.empty(0)] * len(examples)
    thresholds = np.empty(len(examples))
    for domain, held_out in indexes_by(examples, lambda example: example.domain or example.format).items():
        others = [example for example in examples if (example.domain or example.format) != domain]
        if not can_fit(others):
            return None
        profile = fit_weights(others, vocabulary=False)
        thresholds[held_out] = passing_threshold(others, out_of_fold(others, vocabulary=False), false_alarms)
        for index in held_out:
            curves[index] = profile.risks(examples[index].measured)
    return RunScores.of(curves, thresholds, is_probability=True)


def _fitted_on_their_own(examples: Sequence[RiskExample], false_alarms: float) -> dict[str, RunScores]:
    """What `safari fit --vocabulary` would give on just these runs."""
    if not can_fit(examples):
        return {}
    _, curves = choose_vocabulary(examples)
    return {
        "fitted": cross_validated(examples, curves, false_alarms, is_probability=True),
        "tracer_tuned": RunScores(Tuner(examples).out_of_fold()),
    }


def bench_risk(runs: Iterable[LabelledRun], options: ScoreSettings) -> RiskBench:
    profile, models, _ = options.resolve()
    rate = options.false_alarms
    if models != profile.parts:
        runs = list(runs)
    examples, noticed = examples_of(runs, models)
    failed = int(failures(examples).sum())
    if not 0 < failed < len(examples):
        raise InputError(
            f"the benchmark needs passed and failed runs; found {len(examples) - failed:,} passed and "
            f"{failed:,} failed. Outcomes come from the files, or from --labels: a CSV of id and passed"
        )
    for_profile = examples if models == profile.parts else examples_of(runs, profile.parts)[0]
    scores = {"risk": profile_scores(profile, for_profile, rate)}
    if can_fit(examples):
        curves = out_of_fold(examples, vocabulary=False)
        scores["risk_out_of_fold"] = cross_validated(examples, curves, rate, is_probability=True)
    if elsewhere := _from_other_domains(examples, rate):
        scores["risk_other_domains"] = elsewhere
    scores |= baselines(examples, rate)
    groups = []
    for name, chosen in indexes_by(examples, format_and_domain).items():
        own = [examples[index] for index in chosen]
        shared = {key: each[chosen] for key, each in scores.items()}
        groups.append(group_figures(name, own, shared | _fitted_on_their_own(own, rate), profile))
    return RiskBench(
        pooled=group_figures("all", examples, scores, profile) if len(groups) > 1 else groups.pop(),
        groups=tuple(groups),
        profile=str(options.profile or "shipped"),
        embedder=models.embedder,
        surprisal_model=models.surprisal_model,
        false_alarms=rate,
        warnings=tuple(noticed),
    )
