"""The ranker's model: a weight for each feature, and a softmax over the steps of a run."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from safari.trajectory import Run

WEIGHTS_FILE = "weights.json"

Features = dict[str, float]


@dataclass(frozen=True)
class Model:
    weights: Mapping[str, float]
    temperature: float = 1.0  # above 1 where fitted weights are too sure of themselves on unseen runs

    def score(self, features: Features) -> float:
        return sum(self.weights.get(name, 0.0) * value for name, value in features.items())

    def chances(self, candidates: Mapping[int, Features]) -> dict[int, float]:
        """Each step's chance of being the decisive one, best first; of equals, the earliest."""
        scores = {step: self.score(features) / self.temperature for step, features in candidates.items()}
        best = max(scores.values(), default=0.0)
        total = sum(math.exp(score - best) for score in scores.values())
        order = sorted(scores, key=lambda step: (-scores[step], step))
        return {step: math.exp(scores[step] - best) / total for step in order}


@cache
def _stored() -> Any:
    return json.loads(files("safari.ranking").joinpath(WEIGHTS_FILE).read_text(encoding="utf-8"))


def shipped() -> Model:
    return Model(_stored()["weights"], _stored()["temperature"])


def fingerprint(run: Run) -> str:
    """The same for a run under any name. White space is left out, as readers may differ in it."""
    prose = "".join("".join(step.prose.split()) for step in run.steps)
    return hashlib.sha256(prose.encode("utf-8", "replace")).hexdigest()[:10]


def fitted_without(run: Run) -> Model | None:
    """For a run that the shipped weights were fitted on, those of the fold that left out its task."""
    wanted = fingerprint(run)
    for fold in _stored()["folds"]:
        if wanted in fold["held_out"].split():
            return Model(dict(zip(_stored()["weights"], map(float, fold["weights"].split()), strict=True)))
    return None
