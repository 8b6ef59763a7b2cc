"""How often `safari fix` accepts an edit, for simulated agents whose true pass rates are known.

    python benchmarks/fix/simulate.py [--trials 400] [SCENARIO...]

The split, the screening and the trial are the command's own code. Only the agent's runs are drawn at random.
"""

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from safari.fixing.edits import Edit, Edits
from safari.fixing.search import Proposal, Search, first_runs
from safari.fixing.subject import Case, Study
from safari.suites.runner import TaskRun
from safari.suites.suite import Task

TASKS, MAX_REPLAYS = 24, 300
Rates = list[float]  # for each task


@dataclass(frozen=True)
class Scenario:
    before: Rates
    helpful: Rates | None = None  # with the one edit that should be accepted
    others: tuple[Rates, ...] = ()  # with each edit that should not
    screening_lies: bool = (
        False  # every replay passes, as for an edit that only suits the runs that were read
    )
    not_graded: float = 0.0


HALF, GOOD = [0.5] * TASKS, [0.8] * TASKS
SPREAD = [0.1, 0.3, 0.5, 0.5, 0.7, 0.9] * 4
SCENARIOS = {
    "lift": Scenario(HALF, GOOD),
    "lift-uneven-tasks": Scenario(SPREAD, [rate + 0.6 * (1 - rate) for rate in SPREAD]),
    "lift-among-two-useless": Scenario(HALF, GOOD, (HALF, HALF)),
    "lift-tenth-not-graded": Scenario(HALF, GOOD, not_graded=0.1),
    "small-lift": Scenario(HALF, [0.65] * TASKS),
    "useless": Scenario(HALF, others=(HALF,)),
    "ten-useless-that-screen-well": Scenario(HALF, others=(HALF,) * 10, screening_lies=True),
    "half-gain-half-lose": Scenario(HALF, others=([0.8, 0.2] * 12,)),
    "half-gain-half-lose-fully": Scenario(HALF, others=([1.0, 0.0] * 12,)),
    "many-gain-few-lose": Scenario([0.4] * 18 + [0.9] * 6, others=([0.7] * 18 + [0.0] * 6,)),
}


class SimulatedAgent:
    stopped = None

    def __init__(
        self, chance: Callable[[Task, Edits], float], scenario: Scenario, draws: random.Random
    ) -> None:
        self._chance, self._scenario, self._draws = chance, scenario, draws
        self.room = MAX_REPLAYS

    def run(self, wanted: Sequence[tuple[Task, Edits]], purpose: str) -> list[TaskRun]:
        return [TaskRun(task, None, self._outcome(task, edits)) for task, edits in wanted[: self.room]]

    def retry(self, cases: Sequence[Case], edits: Edits, purpose: str) -> list[bool | None]:
        outcomes = [self._outcome(case.run.task, edits) for case in cases[: self.room]]
        return [self._scenario.screening_lies or each for each in outcomes]

    def study(self, runs: Sequence[TaskRun]) -> Study:
        failures = {run.task: Case(run) for run in runs if run.passed is False}
        passes = {run.task: Case(run) for run in runs if run.passed and run.task not in failures}
        return Study(tuple(failures.values()), tuple(passes.values()))

    def _outcome(self, task: Task, edits: Edits) -> bool | None:
        self.room -= 1
        if self._draws.random() < self._scenario.not_graded:
            return None
        return self._draws.random() < self._chance(task, edits)


def simulate(scenario: Scenario, seed: int) -> tuple[str, int]:
    """What became of one search, and how many runs of the agent it took."""
    draws = random.Random(seed)
    tasks = [Task(f"{seed}-{number}", str(number)) for number in range(TASKS)]
    rates = {f"other {number}": each for number, each in enumerate(scenario.others)}
    rates |= {"helpful": scenario.helpful} if scenario.helpful else {}
    edits = tuple(Edit(name) for name in draws.sample(list(rates), len(rates)))

    def chance(task: Task, made: Edits) -> float:
        at = int(task.input)
        return scenario.before[at] + sum(rates[edit.text][at] - scenario.before[at] for edit in made)

    agent = SimulatedAgent(chance, scenario, draws)
    search = Search(agent, tasks, first_runs(agent, tasks), lambda *_: None)
    search.run([], lambda study, accepted, tried: Proposal(() if tried else edits))
    accepted = {edit.text for edit in search.accepted}
    ending = "wrong" if accepted - {"helpful"} else "right" if accepted else search.conclusion[0]
    return ending, MAX_REPLAYS - agent.room


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    options = parser.parse_args()
    endings = ("right", "wrong", "no_fix", "inconclusive")
    print(f"{'':30}", *(f"{name:>12}" for name in (*endings, "mean runs", "most runs")))
    for name in options.scenarios:
        results = [simulate(SCENARIOS[name], options.seed + number) for number in range(options.trials)]
        counts, runs = Counter(ending for ending, _ in results), [made for _, made in results]
        shares = (f"{counts[ending] / options.trials:12.1%}" for ending in endings)
        print(f"{name:30}", *shares, f"{statistics.fmean(runs):12.0f}", f"{max(runs):12}", flush=True)


if __name__ == "__main__":
    main()
