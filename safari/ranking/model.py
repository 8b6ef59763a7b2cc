"""The ranker's model: a weight for each feature, and a softmax over the steps of a run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from safari.ranking.features import Features
from safari.storage import StoredFormat

SHIPPED = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Model:
    weights: dict[str, float]  # those that hold across families of agents
    adjustments: dict[str, dict[str, float]] = field(default_factory=dict)  # added to them, by setting
    temperature: float = 1.0  # above 1 where the weights are too sure of themselves on unseen families

    def chances(self, candidates: Mapping[int, Features], setting: str) -> dict[int, float]:
        """Each step's chance of being the decisive one, best first; of equals, the earliest."""
        adjusted = self.adjustments.get(setting, {})
        scores = {
            step: sum(
                (self.weights.get(name, 0) + adjusted.get(name, 0)) * value
                for name, value in features.items()
            )
            for step, features in candidates.items()
        }
        best = max(scores.values(), default=0.0)
        odds = {step: math.exp((score - best) / self.temperature) for step, score in scores.items()}
        total = sum(odds.values())
        return {step: odds[step] / total for step in sorted(scores, key=lambda step: (-scores[step], step))}


WEIGHTS_FILE = StoredFormat("ranker_weights", 2, Model)


@cache
def shipped() -> Model:
    return WEIGHTS_FILE.load(SHIPPED)
