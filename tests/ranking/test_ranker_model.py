import random

import pytest

from safari.fitting.ranker import PRIORS, RankerExample, fit, temperature
from safari.ranking.detectors import numbers
from safari.ranking.model import Model, shipped


def drawn(count, weight, seed):
    """Runs of two steps, where the marked one is at fault as often as that weight says."""
    generator, features = random.Random(seed), {0: {}, 1: {"marked": 1.0}}
    chance = Model({"marked": weight}).chances(features)[1]
    return [RankerExample(features, (int(generator.random() < chance),), task) for task in range(count)]


def test_fitting_finds_the_weight_and_leaves_unseen_features_at_their_priors():
    weights = fit(drawn(1000, 1.5, seed=0)).weights
    assert weights["marked"] == pytest.approx(1.5, abs=0.2)
    assert weights["loop"] == PRIORS["loop"]


def test_temperature_cools_a_model_that_is_too_sure():
    too_sure = Model({"marked": 1.5})
    assert temperature([(too_sure, example) for example in drawn(1000, 1.0, seed=1)]) == pytest.approx(
        1.5, abs=0.25
    )


def test_every_prior_is_a_shipped_weight():
    assert set(PRIORS) <= set(shipped().weights)


@pytest.mark.parametrize(
    ("text", "is_wrong"),
    [
        ("$1,200 + $300 = $1,600", True),
        ("12 × 4 + 2 = 52", True),
        ("12 × 4 + 2 = 50", False),
        ("10.5 * 1.075 = 11.29", False),
        ("x + 2 + 3 = 9", False),
        ("6 / 2 + 1 = 4", False),
        ("2 + 3 = 1 + 4", False),
        ("pages 10-12 = 3", False),
    ],
)
def test_equations(text, is_wrong):
    assert (numbers.wrong_sum(text) is not None) is is_wrong


def test_a_near_miss_among_many_numbers_is_chance():
    assert numbers.near_miss(b"4100", [b"1400", b"9999"]) == b"1400"
    assert numbers.near_miss(b"4100", [b"%d" % number for number in range(1300, 1500)]) is None
