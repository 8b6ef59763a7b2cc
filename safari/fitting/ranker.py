"""Fitting the ranker's weights: a conditional logit, drawn towards weights that we set by judgement."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from safari.ranking.model import Features, Model

Vector = NDArray[np.float64]

# The labelled runs are short, and none is a coding run, so many clues are rare or absent there. These are
# the weights before any data; a feature that is not listed starts at 0.
PRIORS = {
    "miscopied": 5.0,
    "wrong_field": 3.5,
    "wrong_sum": 5.0,
    "misquoted": 4.0,
    "invented": 5.0,
    "unsourced": 0.5,
    "carried": 0.5,
    "unsupported_argument": 3.0,
    "made_up_data": 0.5,
    "answer_entered": 0.5,
    "answered_blind": 3.0,
    "call_failed": 2.0,
    "code_failed": 0.5,
    "reply_refused": 2.0,
    "write_refused": 3.0,
    "kept_failing": 2.5,
    "error_passed_over": 4.5,
    "tool_failed": 3.5,
    "went_on_without": 0.5,
    "recovered": -2.0,
    "broke_tests": 7.0,
    "edit_left_failing": 6.0,
    "untested_edit": 1.0,
    "changed_source": 2.5,
    "in_final_change": 4.0,
    "false_success": 5.5,
    "kept_quiet": 3.5,
    "loop": 5.0,
    "gave_up": 0.5,
    "handed_off": 2.0,
    "blocked_later_write": 2.5,
    "contradicts_read": 3.0,
    "unconfirmed_write": 1.0,
    "write": 0.5,
    "request_behind_write": 1.0,
    "left_unanswered": 2.0,
    "stopped_here": 0.5,
    "parted": 2.0,
    "off_the_task": -2.0,
    "sets_the_task": -1.0,
    "prompted_aside": -0.7,
    "browses_files": -1.5,
    "acts": 0.5,
    "relays_a_page": 0.5,
}
_PULL = 3.0  # the precision of the prior


@dataclass(frozen=True)
class RankerExample:
    features: dict[int, Features]  # by step
    faults: tuple[int, ...]
    task: Hashable
    weight: float = 1.0


def fit(examples: Sequence[RankerExample]) -> Model:
    """A run whose fault is not among its candidates teaches nothing, and is passed over."""
    usable = [example for example in examples if set(example.faults) & set(example.features)]
    names = sorted({*PRIORS, *(name for e in usable for found in e.features.values() for name in found)})
    prior = np.array([PRIORS.get(name, 0.0) for name in names])
    runs = [
        (
            np.array([[found.get(name, 0.0) for name in names] for found in example.features.values()]),
            np.array([step in example.faults for step in example.features]),
            example.weight,
        )
        for example in usable
    ]

    def loss(weights: Vector) -> tuple[float, Vector]:
        gradient = _PULL * (weights - prior)
        total = float(gradient @ (weights - prior)) / 2
        for rows, is_fault, importance in runs:
            scores = rows @ weights
            total += importance * float(logsumexp(scores) - logsumexp(scores[is_fault]))
            gradient += importance * (softmax(scores) @ rows - softmax(scores[is_fault]) @ rows[is_fault])
        return total, gradient

    weights = minimize(loss, prior, jac=True, method="BFGS").x
    return Model({name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)})


def temperature(held_out: Sequence[tuple[Model, RankerExample]]) -> float:
    """The divisor of scores under which models best predict runs that they were not fitted on."""

    def likelihood(candidate: float) -> float:
        total = 0.0
        for model, example in held_out:
            chances = Model(model.weights, candidate).chances(example.features)
            total += example.weight * np.log(sum(chances.get(step, 0.0) for step in example.faults) + 1e-4)
        return total

    return max((step / 20 for step in range(14, 41)), key=likelihood)
