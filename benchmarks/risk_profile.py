"""Rebuild the shipped risk profile: SAFARI_DATA=FOLDER python benchmarks/risk_profile.py"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from attribution.split import is_locked, on_side

from safari.batch.sources import labelled_runs
from safari.datasets.labels import read_labels
from safari.fitting.risk.examples import RiskExample, examples_of, passing_scale
from safari.fitting.risk.training import fit_profile
from safari.readers import ReadOptions
from safari.scoring.profile import PROFILE_FILE, SHIPPED
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels
from safari.trajectory import LabelledRun

DATA = Path(os.environ.get("SAFARI_DATA", ""))

# Not Terminal-Bench. Its runs fail three times as often as SWE-bench's and are shorter, so that a fit to both
# learns to tell the two sets apart, and ranks SWE-bench's runs worse. It serves only TRACER's scale.
FITTED_SETS = ("swe-bench", "tau-bench", "tau2")


def public_examples(*, locked: bool) -> list[RiskExample]:
    outcomes = DATA / "outcomes"
    if not outcomes.is_dir():
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    folders = [str(outcomes / name) for name in FITTED_SETS]
    runs = labelled_runs(folders, ReadOptions(), read_labels(outcomes / "swe-bench" / "outcomes.csv"))
    examples, noticed = examples_of(on_side(runs, locked=locked), SignalModels())
    for warning in noticed:
        print(f"warning: {warning}", file=sys.stderr)
    return examples


def terminal_bench() -> list[RiskExample]:
    folder = DATA / "outcomes" / "terminal-bench"
    runs: list[LabelledRun] = []
    for each in labelled_runs([str(folder / "runs")], ReadOptions(), read_labels(folder / "outcomes.csv")):
        each.labels.task_key = each.labels.task_key.partition(".")[0]  # with its easy and hard variants
        each.labels.agent_model = each.run.path.rpartition("__")[2].partition(".")[0]
        runs.append(each)
    return examples_of(runs, SignalModels())[0]


def rebuild(examples: list[RiskExample], for_scale: list[RiskExample]) -> None:
    # No vocabulary, which would tie it to these domains; and TRACER as the paper sets it.
    profile, _ = fit_profile(examples, SignalModels(), Parameters(), vocabulary=False)
    profile = replace(profile, tracer_scale=passing_scale(examples + for_scale))
    PROFILE_FILE.save(SHIPPED, profile)
    print(f"{SHIPPED}: {profile.training.runs:,} runs, {profile.training.failed:,} failed")
    for name, own in profile.weights.items():
        print(f"{name:24}{own.weight:6.2f}")


if __name__ == "__main__":
    rebuild(public_examples(locked=False), [each for each in terminal_bench() if not is_locked(each.task)])
