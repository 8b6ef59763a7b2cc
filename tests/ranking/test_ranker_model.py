import random

import pytest

from safari.fitting.ranker import RankerExample, fit, temperature
from safari.ranking.model import Model


def drawn(count, weight, seed, setting="single", feature="marked", **fields):
    """Runs of two steps, where the marked one is at fault as often as that weight says."""
    generator, features = random.Random(seed), {0: {}, 1: {feature: 1.0}}
    chance = Model({feature: weight}).chances(features, setting)[1]
    return [
        RankerExample(features, setting, (int(generator.random() < chance),), task, **fields)
        for task in range(count)
    ]


def test_fitting_finds_the_shared_weight_and_a_settings_adjustment():
    model = fit(drawn(1500, 1.5, seed=0) + drawn(1500, -0.5, seed=1, setting="team"), {"marked"})
    assert model.weights["marked"] == pytest.approx(1.5, abs=0.2)
    assert model.adjustments == {"team": {"marked": pytest.approx(-2, abs=0.3)}}


def test_derived_runs_teach_only_the_rare_features():
    derived = drawn(500, -3, seed=1, is_derived=True) + drawn(
        500, 2, 2, feature="finding:loop", is_derived=True
    )
    weights = fit(drawn(1000, 1.5, seed=0) + derived, {"marked"}).weights
    assert weights == pytest.approx({"marked": 1.5, "finding:loop": 2}, abs=0.3)


def test_temperature_cools_a_model_that_is_too_sure():
    held_out = [(Model({"marked": 1.5}), example) for example in drawn(1000, 1.0, seed=1)]
    assert temperature(held_out) == pytest.approx(1.5, abs=0.25)
