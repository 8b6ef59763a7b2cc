"""The search alone, against chances of passing that are known. Its accuracy is measured in benchmarks/."""

import random
from collections import Counter
from itertools import cycle

import pytest

from safari.replaying import search
from safari.replaying.falls import Survey
from safari.replaying.search import Search, Verdict


def run(state, chance_at, jobs=1, seed=0):
    draw, probes = random.Random(seed), []
    while not (verdict := state.verdict()) and len(probes) < 200:
        for probe in state.next_probes(jobs):
            state.add(probe, draw.random() < chance_at(probe.point))
            probes.append(probe)
    return verdict, probes


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize(("turns", "decisive"), [(1, 0), (100, 0), (100, 37), (100, 99)])
def test_the_fall_is_found_whatever_the_ranking_says(turns, decisive, jobs):
    verdict, probes = run(Search(turns, [turns // 2]), lambda point: point <= decisive, jobs)
    fresh = Counter(probe.point for probe in probes if probe.testing == decisive)
    assert verdict == Verdict("confirmed", decisive) and fresh[decisive] >= 5 <= fresh[decisive + 1]


def test_a_right_ranking_saves_tries():
    led, unled = (run(Search(100, suspects), lambda point: point <= 37)[1] for suspects in ([37], []))
    assert len(led) < len(unled)


@pytest.mark.parametrize("chance", [0, 1])
def test_a_level_chance_has_no_fall(chance):
    assert run(Search(50, [7]), lambda _: chance)[0] == Verdict("no_fall")


def test_the_tries_that_chose_a_turn_do_not_confirm_it():
    state = Search(10)
    for _ in range(30):
        state.add(search.Probe(4), True)
        state.add(search.Probe(5), False)
    assert state.likeliest[0] == 4 and state.verdict() is None


def test_a_fall_from_a_low_chance_to_none_is_confirmed():
    state, redone = Search(1), cycle([True, False, False, False])
    verdict, probes = run(state, lambda point: point == 0 and next(redone))
    assert verdict == Verdict("confirmed", 0) and len(probes) <= 100


@pytest.mark.parametrize("fall", [(0.7, 0.1), (0.3, 0.02), (0.95, 0.5)])
@pytest.mark.parametrize(("redone", "kept"), [(0.1, 0.1), (0.4, 0.4), (0.8, 0.8), (0.3, 0.5)])
def test_with_no_fall_the_evidence_is_not_expected_to_grow(redone, kept, fall):
    """This is what bounds the rate of false confirmations, however long the test goes on."""
    expected = 0
    for first in (False, True):
        for second in (False, True):
            test = search.Test(0.05)
            test.add(first, is_kept=False, expected=fall)
            test.add(second, is_kept=True, expected=(0.99, 0.01) if first else fall)  # too late to count
            expected += test.evidence * (redone if first else 1 - redone) * (kept if second else 1 - kept)
    assert expected <= 1 + 1e-12


@pytest.mark.parametrize("jobs", [1, 4])
def test_each_of_two_falls_is_usually_found(jobs):
    surveys = [Survey(Search(30)) for _ in range(10)]
    for seed, survey in enumerate(surveys):
        run(survey, lambda point: 1 if point <= 8 else 0.5 if point <= 20 else 0, jobs, seed)
    found = [set(survey.falls) for survey in surveys]
    assert found.count({8, 20}) >= 7 and set().union(*found) == {8, 20}


def test_a_fall_that_leaves_no_room_for_another_costs_no_further_try():
    alone, surveyed = (run(each, lambda point: point <= 37)[1] for each in (Search(100), Survey(Search(100))))
    assert alone == surveyed
