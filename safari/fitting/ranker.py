"""Fitting the ranker: a conditional logit whose weights all start from 0."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.sparse import csr_array

from safari.ranking.features import Features
from safari.ranking.model import Model

Vector = NDArray[np.float64]

_SHARED_PULL, _ADJUSTMENT_PULL, _RARE_PULL = 1.0, 1.5, 0.3  # the precision of each normal prior
_UNADJUSTED = "single"  # the setting of most agents that safari has never seen: it gets the shared weights


@dataclass(frozen=True)
class RankerExample:
    features: dict[int, Features]  # by step
    setting: str
    faults: tuple[int, ...]
    task: Hashable
    weight: float = 1.0
    is_derived: bool = False  # made from another run, by planting a fault, stretching it or pairing it


def _is_rare(name: str) -> bool:
    return name.startswith("finding:") or name in ("diverges", "off_topic", "unrelated")


def _columns(setting: str, name: str, shared: Collection[str], adjusts: bool) -> list[tuple[str, str]]:
    """The weights that a feature's value is multiplied by. The shared ones have the setting ""."""
    if _is_rare(name):
        return [("", name)]
    return [("", name)] * (name in shared) + [(setting, name)] * (adjusts and setting != _UNADJUSTED)


def fit(examples: Sequence[RankerExample], shared: Collection[str], *, adjusts: bool = True) -> Model:
    """Weights for the features in `shared` and the rare ones, and adjustments by setting for all."""
    usable = [example for example in examples if set(example.faults) & set(example.features)]
    steps = [(example, step) for example in usable for step in example.features]
    columns: dict[tuple[str, str], int] = {}
    cells = [
        (value, row, columns.setdefault(column, len(columns)))
        for row, (example, step) in enumerate(steps)
        for name, value in example.features[step].items()
        for column in _columns(example.setting, name, shared, adjusts)
    ]
    values, *places = zip(*cells, strict=True)
    table = csr_array((values, (places[0], places[1])), shape=(len(steps), len(columns)))
    is_fault = np.array([step in example.faults for example, step in steps])
    run = np.repeat(np.arange(len(usable)), [len(example.features) for example in usable])
    pull = np.array(
        [
            _ADJUSTMENT_PULL if setting else _RARE_PULL if _is_rare(name) else _SHARED_PULL
            for setting, name in columns
        ]
    )

    def loss(weights: Vector, importance: Vector) -> tuple[float, Vector]:
        odds = np.exp(np.clip(table @ weights, -50, 50))
        of_all, of_faults = np.bincount(run, odds), np.bincount(run, odds * is_fault)
        surplus = importance[run] * odds * (1 / of_all[run] - is_fault / of_faults[run])
        total = importance @ np.log(of_all / of_faults) + pull @ weights**2 / 2
        return float(total), table.T @ surplus + pull * weights

    fitted: dict[str, dict[str, float]] = {}
    real = np.array([0.0 if example.is_derived else example.weight for example in usable])
    weights = minimize(loss, np.zeros(len(columns)), (real,), jac=True, method="L-BFGS-B").x
    # Derived runs are not typical, so they teach only the features that real ones seldom show.
    bounds = [
        (None, None) if _is_rare(name) else (weight, weight)
        for (_, name), weight in zip(columns, weights, strict=True)
    ]
    every = np.array([example.weight for example in usable])
    weights = minimize(loss, weights, (every,), jac=True, method="L-BFGS-B", bounds=bounds).x
    for (setting, name), place in sorted(columns.items()):
        fitted.setdefault(setting, {})[name] = round(float(weights[place]), 2)
    return Model(fitted.pop(""), fitted)


def temperature(held_out: Sequence[tuple[Model, RankerExample]]) -> float:
    """The divisor of scores under which models best predict runs that they were not fitted on."""

    def loss(candidate: float) -> float:
        total = 0.0
        for model, example in held_out:
            chances = replace(model, temperature=candidate).chances(example.features, example.setting)
            total -= example.weight * np.log(sum(chances.get(step, 0.0) for step in example.faults) + 1e-4)
        return total

    return round(float(minimize_scalar(loss, bounds=(0.7, 3), options={"xatol": 0.02}).x), 2)
