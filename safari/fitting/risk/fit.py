"""Fitting a profile to a user's runs, and saying how well it does on tasks that it has not seen."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from safari.fitting.risk.examples import examples_of
from safari.fitting.risk.figures import (
    GroupFigures,
    RunScores,
    baselines,
    cross_validated,
    group_figures,
    profile_scores,
)
from safari.fitting.risk.training import fit_profile, require_both_outcomes
from safari.fitting.risk.tuning import Tuner
from safari.results import Count, Share
from safari.scoring.engine import ScoreSettings
from safari.scoring.profile import PROFILE_FILE
from safari.scoring.tracer import Parameters
from safari.trajectory import LabelledRun


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Its fields are the keys of `safari fit --json`."""

    schema_version: Literal[1] = 1
    safari: Literal["fit"] = "fit"
    status: Literal["ok"] = "ok"
    warnings: tuple[str, ...]
    false_alarms: Share  # the share of passing runs in which the alarm is set to sound
    threshold: Share | None  # the alarm's level; null with too few passing runs for the rate
    parameters: Parameters  # TRACER's, as tuned
    terms: Count  # the size of the vocabulary
    pooled: GroupFigures  # its `risk` is the shipped profile's, to compare with
    profile: str  # the file that was written


def fit(
    runs: Iterable[LabelledRun],
    options: ScoreSettings,
    output: Path,
    *,
    vocabulary: bool,
) -> Fit:
    """Fit a profile, and write it to `output`."""
    shipped, models, _ = options.resolve()
    examples, warnings = examples_of(runs, models, options.mask)
    require_both_outcomes(examples)
    tuner, rate = Tuner(examples), options.false_alarms
    profile, curves = fit_profile(examples, models, tuner.best(), vocabulary=vocabulary)
    scores = {"fitted": cross_validated(examples, curves, rate, is_probability=True)}
    if models == shipped.parts:
        scores["risk"] = profile_scores(shipped, examples, rate)
    scores |= {"tracer_tuned": RunScores(tuner.out_of_fold())} | baselines(examples, rate)
    PROFILE_FILE.save(output, profile)
    return Fit(
        warnings=tuple(warnings),
        false_alarms=rate,
        threshold=profile.threshold(rate),
        parameters=profile.tracer,
        terms=len(profile.vocabulary),
        pooled=group_figures("all", examples, scores, shipped),
        profile=str(output),
    )
