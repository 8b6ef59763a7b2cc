import numpy as np
import pytest

from safari.stats.intervals import bootstrap, wilson


def test_wilson_matches_the_textbook():
    estimate = wilson(8, 10)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def test_wilson_at_the_ends():
    assert wilson(0, 7).low == 0
    assert wilson(7, 7).high == 1
    assert (wilson(0, 0).low, wilson(0, 0).high) == (0, 1)
    with pytest.raises(ValueError, match="3 hits in 2"):
        wilson(3, 2)


def test_bootstrap_is_seeded_and_near_wilson():
    hits = np.arange(200) < 60
    first, second = (bootstrap(lambda drawn: hits[drawn].mean(), 200) for _ in range(2))
    assert first == second
    assert (first.low, first.high) == pytest.approx((wilson(60, 200).low, wilson(60, 200).high), abs=0.015)


def test_copies_of_one_task_do_not_narrow_the_interval():
    hits = np.repeat(np.arange(10) < 5, 20)
    alone = bootstrap(lambda drawn: hits[drawn].mean(), 200)
    grouped = bootstrap(lambda drawn: hits[drawn].mean(), 200, groups=[i // 20 for i in range(200)])
    assert grouped.high - grouped.low > 3 * (alone.high - alone.low)


def test_an_undefined_statistic_has_no_estimate():
    assert bootstrap(lambda drawn: float("nan"), 5) is None
    assert bootstrap(lambda drawn: 1.0, 0) is None
    assert bootstrap(lambda drawn: 1.0 if 0 in drawn else None, 5).low == 1
