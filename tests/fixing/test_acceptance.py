"""The search and its statistics, on the benchmark's simulated agents."""

import random
import runpy
from collections import Counter
from pathlib import Path

import pytest

from safari.fixing.edits import Edit
from safari.fixing.search import ERROR_RATE, Search, first_runs
from safari.suites.suite import Task

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "fix" / "simulate.py"))
TASKS = [Task(f"t{number}", str(number)) for number in range(24)]


def endings(name, trials):
    results = [SIMULATION["simulate"](SIMULATION["SCENARIOS"][name], seed) for seed in range(trials)]
    assert max(runs for _, runs in results) <= 300
    return Counter(ending for ending, _ in results)


def searched(chance, *texts, screening_lies=False, ungraded=lambda task, edits: False):
    class Agent(SIMULATION["SimulatedAgent"]):
        def _outcome(self, task, edits):
            outcome = super()._outcome(task, edits)
            return None if ungraded(task, edits) else outcome

    scenario = SIMULATION["Scenario"]([], screening_lies=screening_lies)
    agent = Agent(lambda task, edits: chance(int(task.input), edits), scenario, random.Random(0))
    search = Search(agent, TASKS, first_runs(agent, TASKS), lambda *_: None)
    search.run([Edit(text, is_users=True) for text in texts], None)
    return search


def test_a_clear_lift_is_accepted():
    assert endings("lift", 100)["right"] >= 90


@pytest.mark.parametrize("name", ["useless", "half-gain-half-lose", "ten-useless-that-screen-well"])
def test_an_edit_that_does_not_help_is_not(name):
    assert endings(name, 100)["wrong"] <= 5


def test_an_edit_that_helps_only_the_tasks_that_suggested_it_is_turned_down():
    suggesting = {int(task.input) for task in searched(lambda n, edits: n % 2).split.suggesting}
    search = searched(lambda n, edits: n % 2 or (bool(edits) and n in suggesting), "learnt by heart")
    (tried,) = search.tried
    assert tried.screening.share == 1 and (tried.outcome, search.conclusion[0]) == ("no_gain", "no_fix")


@pytest.mark.parametrize("side", ["suggesting", "held_out"])
def test_one_broken_task_outweighs_any_gain(side):
    tasks = getattr(searched(lambda n, edits: n % 2).split, side)
    victim = next(task for task in tasks if int(task.input) % 2)
    search = searched(lambda n, edits: n != int(victim.input) if edits else n % 2, "blunt")
    assert [(each.outcome, each.regressed) for each in search.tried] == [("regressed", (victim.id,))]


def test_runs_that_are_not_graded_count_on_neither_side_and_hide_no_loss():
    def chance(n, edits):
        return bool(edits) or n % 2

    fair = searched(chance, "good", ungraded=lambda task, edits: task.id == "t1")
    assert fair.accepted and (fair.pass_rate.new, fair.pass_rate.tasks) == (1, len(fair.split.held_out) - 1)
    hidden = searched(chance, "good", ungraded=lambda task, edits: bool(edits) and task.id == "t1")
    assert hidden.conclusion[0] == "inconclusive" and "breaks t1" in hidden.conclusion[1]


def test_a_second_edit_must_add_to_the_first():
    search = searched(
        lambda n, edits: n % 3 == 0 or (n % 3 == 1 and bool(edits)), "one", "same", screening_lies=True
    )
    assert [each.outcome for each in search.tried] == ["accepted", "no_gain"]
    assert search.tried[1].pass_rate.old == search.tried[0].pass_rate.new


def test_the_levels_of_all_trials_stay_within_the_error_rate():
    search = searched(lambda n, edits: n % 2, *"abcdef", screening_lies=True)
    levels = [each.level for each in search.tried if each.level]
    assert len(levels) > 2 and sum(levels) < ERROR_RATE
    assert search.conclusion[0] == "inconclusive"  # the last were never tested
