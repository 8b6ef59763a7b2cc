"""Quick, seeded versions of benchmarks/triage_accuracy.py."""

import numpy as np
import pytest
from scipy.stats import binomtest, fisher_exact

from safari.triage.contrast import LEVEL, Design, band_of, contrast
from safari.triage.paired import Trials, chance_of_drop, pass_rate, verdict_on

FAILED = np.arange(150) < 50


def noise(generator):
    steps = generator.integers(6, 40, 150)
    first = generator.geometric(generator.uniform(0.002, 0.05, (60, 1)), (60, 150)) - 1
    return band_of(first) * (first < steps), steps


def adjusted(shown, steps):
    return contrast(shown, Design.of(np.ones(150, bool), FAILED, np.arange(150), steps))


def test_shuffled_outcomes_seldom_give_a_cause():
    generator = np.random.default_rng(0)
    assert sum(adjusted(*noise(generator))[1].min() <= LEVEL for _ in range(60)) <= 3


def test_a_planted_behaviour_comes_first():
    generator, hits = np.random.default_rng(1), 0
    for _ in range(20):
        shown, steps = noise(generator)
        planted = np.isin(np.arange(150), [*range(15), 50, 51, 52])
        shown[0] = planted * band_of(generator.integers(steps))
        score, p = adjusted(shown, steps + 2 * planted)
        hits += score.argmax() == 0 and p[0] <= LEVEL
    assert hits >= 18


@pytest.mark.parametrize("tries", [1, 3])
def test_two_samples_of_one_agent_seldom_trip_the_gate(tries):
    generator, trips, covered = np.random.default_rng(2), 0, 0
    for _ in range(200):
        passes = generator.binomial(tries, generator.beta(1.2, 0.8, 40), (2, 40)).T.tolist()
        rate = pass_rate([Trials(old, tries, new, tries) for old, new in passes])
        trips, covered = trips + rate.has_dropped, covered + (rate.low <= 0 <= rate.high)
    assert trips <= 10 and covered >= 186


def test_the_chance_of_a_drop_agrees_with_mcnemar_and_fisher():
    tasks = [Trials(1, 1, 0, 1)] * 9 + [Trials(0, 1, 1, 1)] * 2 + [Trials(1, 1, 1, 1)] * 30
    assert chance_of_drop(tasks) == pytest.approx(binomtest(2, 11, alternative="less").pvalue)
    assert chance_of_drop([Trials(9, 10, 3, 8)]) == pytest.approx(
        fisher_exact([[3, 5], [9, 1]], alternative="less").pvalue
    )


@pytest.mark.parametrize(
    ("trials", "verdict"),
    [
        ((1, 1, 0, 1), "regressed"),
        ((0, 2, 3, 3), "fixed"),
        ((4, 4, 3, 4), "flaky"),
        ((2, 4, 2, 4), "flaky"),
        ((10, 10, 2, 10), "regressed"),
        ((0, 3, 0, 1), "failing"),
        ((2400, 4800, 2000, 4800), "regressed"),
    ],
)
def test_a_tasks_verdict(trials, verdict):
    assert verdict_on(Trials(*trials)) == verdict


@pytest.mark.parametrize("new_passed", [2280, 2304, 2400])
def test_large_counts_are_close_to_the_exact_chance(new_passed):
    exact = fisher_exact([[new_passed, 4800 - new_passed], [2400, 2400]], alternative="less").pvalue
    assert chance_of_drop([Trials(2400, 4800, new_passed, 4800)]) == pytest.approx(exact, rel=0.01)


def test_a_chance_of_exactly_the_level_is_a_drop():
    assert pass_rate([Trials(39, 39, 0, 1)]).has_dropped
