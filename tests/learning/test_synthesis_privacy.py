"""The mechanism of `learn synthesize`: the sensitivity, and the noise that is matched to it."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from safari.learning.synthesis import privacy, steering
from safari.learning.synthesis.model import SteeredModel
from support.tiny_models import tiny_model

ANY_OFFSET = arrays(np.float64, (3, 4), elements=st.floats() | st.floats(-2, 2))  # 3 layers; NaN too
ODD_REQUESTS = ["Refund me.", " ", "x" * 2_000_000, "\ud83d half an emoji", "<|end|>\0\n<|pad|>", "字" * 500]


@given(st.lists(ANY_OFFSET, max_size=5), ANY_OFFSET, st.integers(0, 5))
def test_a_run_moves_the_sum_by_at_most_one_over_all_layers_and_the_count(others, added, place):
    with_it = [*others[:place], added, *others[place:]]
    assert np.linalg.norm(privacy.exact_sum(with_it, 12) - privacy.exact_sum(others, 12)) <= 1 + 1e-12


def test_the_bound_is_reached_and_a_short_offset_is_not_stretched():
    assert np.linalg.norm(privacy.exact_sum([np.full((3, 4), 9.0)], 12)) == pytest.approx(1)
    released = privacy.release([np.full((3, 4), 0.1)] * 7, 12, multiplier=0)
    assert released.runs == pytest.approx(7) and released.mean == pytest.approx(np.full(12, 0.1))


@pytest.fixture(scope="module")
def summed(tmp_path_factory):
    """The sum that gets the noise, from texts, through a model and two of its layers."""
    model = SteeredModel(str(tiny_model(tmp_path_factory.mktemp("model"), layers=3)), "User:")
    public = np.stack([model.read(text, (1, 2)) for text in ("Hello.", "What time is it?", "Help me.")])
    reference = steering.Reference.of(public, (1, 2))

    def of(texts):
        released = steering.private_release(model, reference, texts, multiplier=0)
        return np.append(released.total * privacy._OFFSET_WEIGHT, released.runs * privacy._COUNT_WEIGHT)

    return of


@pytest.mark.parametrize("place", range(len(ODD_REQUESTS)))
def test_a_request_adds_the_same_bounded_vector_whatever_the_others_and_their_order(summed, place):
    others = ODD_REQUESTS[:place] + ODD_REQUESTS[place + 1 :]
    moved = summed(ODD_REQUESTS) - summed(others[::-1])
    assert 0.5 < np.linalg.norm(moved) <= 1 + 1e-12
    assert moved == pytest.approx(summed([ODD_REQUESTS[place]]), abs=1e-12)


@pytest.mark.parametrize("epsilon, delta", [(0.1, 1e-9), (1, 1e-6), (3, 1e-5), (10, 1e-6)])
def test_the_multiplier_spends_exactly_the_budget(epsilon, delta):
    pytest.importorskip("dp_accounting")
    from scipy.stats import norm

    sigma = privacy.noise_multiplier(epsilon, delta)
    # The Gaussian mechanism's δ at ε, for sensitivity 1.
    spent = norm.cdf(0.5 / sigma - epsilon * sigma) - math.exp(epsilon) * norm.cdf(
        -0.5 / sigma - epsilon * sigma
    )
    assert spent == pytest.approx(delta, rel=1e-6)


def test_the_noise_has_that_scale_in_the_offsets_and_in_the_count():
    """The margins are over 6 standard errors, as this noise takes no seed."""
    released = privacy.release([], 40_000, multiplier=2.5)
    noise = released.total * privacy._OFFSET_WEIGHT
    assert noise.std() == pytest.approx(2.5, rel=0.03) and abs(noise.mean()) < 0.1
    assert np.mean(abs(noise) > 2 * 2.5) == pytest.approx(0.0455, abs=0.007)
    assert np.linalg.norm(released.total) == pytest.approx(released.noise_length, rel=0.03)
    counts = [privacy.release([], 1, multiplier=2.5).runs * privacy._COUNT_WEIGHT for _ in range(4000)]
    assert np.std(counts) == pytest.approx(2.5, rel=0.08)
    within = np.abs(counts) / privacy._COUNT_WEIGHT < privacy.count_margin(2.5)
    assert within.mean() == pytest.approx(0.95, abs=0.025)


def test_the_noise_comes_from_the_operating_system_alone(monkeypatch):
    def drawn(system_seed):
        monkeypatch.setattr(random, "_urandom", random.Random(system_seed).randbytes)
        return privacy.release([], 8, multiplier=1).total.tolist()

    assert drawn(1) == drawn(1) != drawn(2)


@pytest.mark.parametrize("runs, is_mostly_noise", [(0, True), (10, True), (200, False)])
def test_whether_alike_runs_outweigh_the_noise(runs, is_mostly_noise):
    released = privacy.release([np.ones(900)] * runs, 900, multiplier=1.5)
    assert released.is_mostly_noise == is_mostly_noise
    assert np.linalg.norm(released.mean) < 1.5


def test_many_runs_that_cancel_out_do_not_outweigh_it():
    assert privacy.release([np.ones(900), -np.ones(900)] * 100, 900, multiplier=1.5).is_mostly_noise
