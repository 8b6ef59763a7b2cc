import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari.fitting.risk.logistic import fit_logistic
from safari.scoring.profile import probability
from safari.stats import metrics


def test_auroc_counts_ties_as_half():
    failed = np.array([False, False, True, True])
    assert metrics.auroc(np.array([0.1, 0.4, 0.4, 0.8]), failed) == 3.5 / 4
    assert metrics.auroc(np.ones(2), failed[:2]) is None


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 3)), min_size=1, max_size=25))
def test_auroc_within_strata_counts_just_their_pairs(rows):
    pairs = [
        (np.sign(high - low) + 1) / 2
        for high, fails, own in rows
        for low, also_fails, other in rows
        if fails and not also_fails and own == other
    ]
    scores, failed, strata = map(np.array, zip(*rows, strict=True))
    assert metrics.auroc_within(scores, failed, strata) == (pytest.approx(np.mean(pairs)) if pairs else None)


def test_accuracy_rejection_area():
    failed = np.array([False, True, False, True])
    area = metrics.accuracy_rejection_area(np.array([1.0, 2, 3, 4]), failed)
    assert area == pytest.approx((1 + 1 / 2 + 2 / 3 + 2 / 4) / 4)
    assert metrics.accuracy_rejection_area(np.ones(4), failed) == 0.5


def test_calibration():
    risks, failed = np.array([0.1, 0.1, 0.8, 1.0]), np.array([False, False, True, False])
    assert metrics.reliability(risks, failed) == [(2, 0.1, 0), (2, 0.9, 0.5)]
    assert metrics.calibration_error(risks, failed) == pytest.approx(0.25)
    assert metrics.brier(risks, failed) == pytest.approx((0.01 + 0.01 + 0.04 + 1) / 4)


def test_the_threshold_keeps_its_promise_on_new_runs():
    assert metrics.alarm_threshold(np.arange(19.0), 0.1) == 17
    assert metrics.alarm_threshold(np.arange(8.0), 0.1) is None
    peaks = np.random.default_rng(0).random((4000, 20))
    sounded = [own[0] > metrics.alarm_threshold(own[1:], 0.1) for own in peaks]
    assert np.mean(sounded) == pytest.approx(0.1, abs=0.015)


def test_the_regression_finds_the_most_probable_weights_and_holds_a_sign():
    generator = np.random.default_rng(0)
    design = generator.normal(size=(2000, 3))
    failed = generator.random(2000) < probability(design @ [1.0, -0.5, 0])
    prior, spread = np.array([0, 0, 0.3]), np.array([2, 2, 0.01])

    free = fit_logistic(design, failed, prior, spread, np.full(3, -np.inf))
    slope = (probability(design @ free) - failed) @ design + (free - prior) / spread**2
    assert np.abs(slope).max() < 0.05
    assert free == pytest.approx([1, -0.5, 0.3], abs=0.12)
    assert fit_logistic(design, failed, prior, spread, np.zeros(3))[1] == pytest.approx(0, abs=1e-12)
