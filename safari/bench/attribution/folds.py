"""For each run that the shipped ranker was fitted on, a model that was fitted without its task."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from safari.ranking.model import Model
from safari.signals.fingerprint import fingerprint
from safari.storage import StoredFormat
from safari.trajectory import Run

SHIPPED = Path(__file__).with_name("folds.json")


@dataclass(frozen=True)
class Fold:
    model: Model
    held_out: str  # the runs' fingerprints, separated by spaces


@dataclass(frozen=True)
class Folds:
    folds: list[Fold]


FOLDS_FILE = StoredFormat("ranker_folds", 1, Folds)


@cache
def _models() -> dict[str, Model]:
    return {run: fold.model for fold in FOLDS_FILE.load(SHIPPED).folds for run in fold.held_out.split()}


def fitted_without(run: Run) -> Model | None:
    return _models().get(fingerprint(run))
