"""Rebuild the shipped risk profile: SAFARI_DATA=FOLDER python benchmarks/risk_profile.py"""

import os
import sys
from pathlib import Path

from attribution.split import on_side

from safari.batch.sources import labelled_runs
from safari.datasets.labels import read_labels
from safari.fitting.risk.examples import RiskExample, examples_of
from safari.fitting.risk.training import fit_profile
from safari.readers import ReadOptions
from safari.scoring.profile import PROFILE_FILE, SHIPPED
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels

# Not Terminal-Bench. Its runs fail three times as often as SWE-bench's and are shorter, so that a fit to both
# learns to tell the two sets apart, and ranks the runs of each worse. risk_terminal.py shows this.
FITTED_SETS = ("swe-bench", "tau-bench", "tau2")


def public_examples(*, locked: bool) -> list[RiskExample]:
    outcomes = Path(os.environ.get("SAFARI_DATA", "")) / "outcomes"
    if not outcomes.is_dir():
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    folders = [str(outcomes / name) for name in FITTED_SETS]
    runs = labelled_runs(folders, ReadOptions(), read_labels(outcomes / "swe-bench" / "outcomes.csv"))
    examples, noticed = examples_of(on_side(runs, locked=locked), SignalModels())
    for warning in noticed:
        print(f"warning: {warning}", file=sys.stderr)
    return examples


def rebuild(examples: list[RiskExample]) -> None:
    # No vocabulary, which would tie it to these domains; and TRACER as the paper sets it.
    profile, _ = fit_profile(examples, SignalModels(), Parameters(), vocabulary=False)
    PROFILE_FILE.save(SHIPPED, profile)
    print(f"{SHIPPED}: {profile.training.runs:,} runs, {profile.training.failed:,} failed")
    for name, own in profile.weights.items():
        print(f"{name:24}{own.weight:6.2f}")


if __name__ == "__main__":
    rebuild(public_examples(locked=False))
