"""Fitting a profile to a user's runs, and saying how well it does on tasks that it has not seen."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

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
from safari.results import SCHEMA_VERSION
from safari.scoring.engine import ScoreOptions
from safari.scoring.profile import Profile
from safari.trajectory import LabelledRun


@dataclass(frozen=True)
class Fit:
    profile: Profile
    figures: GroupFigures  # its `risk` is the shipped profile's, to compare with
    false_alarms: float
    warnings: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "safari": "fit",
            "status": "ok",
            "warnings": list(self.warnings),
            "false_alarms": self.false_alarms,
            "threshold": self.profile.threshold(self.false_alarms),
            "parameters": asdict(self.profile.tracer),
            "terms": len(self.profile.vocabulary),
            "pooled": asdict(self.figures),
        }


def fit(runs: Iterable[LabelledRun], options: ScoreOptions, warnings: list[str], *, vocabulary: bool) -> Fit:
    shipped, parts, _ = options.resolve()
    examples, noticed = examples_of(runs, parts)
    require_both_outcomes(examples)
    tuner, rate = Tuner(examples), options.false_alarms
    profile, curves = fit_profile(examples, parts, tuner.best(), vocabulary=vocabulary)
    scores = {"fitted": cross_validated(examples, curves, rate, is_probability=True)}
    if parts == shipped.parts:
        scores["risk"] = profile_scores(shipped, examples, rate)
    scores |= {"tracer_tuned": RunScores(tuner.out_of_fold())} | baselines(examples, rate)
    return Fit(profile, group_figures("all", examples, scores, shipped), rate, (*warnings, *noticed))
