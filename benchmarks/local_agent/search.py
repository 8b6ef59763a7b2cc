"""`replay --find` on the local agent's failures: `python benchmarks/local_agent/search.py FOLDER`.

Each answer is set against the exact chance of passing at every step of its run.
"""

import argparse
import random
import statistics
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from chances import Chances
from runs import AGENT, policy_in, recordings_in
from server import serving

import safari
from safari.readers import read_paths

_CLEAR_FALL = 0.3


@dataclass(frozen=True)
class Failure:
    path: Path
    errand: str
    chances: dict[int, float]  # of passing, by the step that a try starts from

    @property
    def falls(self) -> dict[int, float]:
        """How much of the chance each reply cost."""
        return {step: self.chances[step] - self.chances[later] for step, later in pairwise(self.chances)}

    @property
    def largest(self) -> int:
        return max(self.falls, key=self.falls.__getitem__)

    @property
    def clear_falls(self) -> set[int]:
        return {step for step, size in self.falls.items() if size >= _CLEAR_FALL}


def failures_in(folder: Path, chances: Chances) -> list[Failure]:
    failures = []
    for each in read_paths(recordings_in(folder)):
        if not each.labels.passed:
            calls = {step.index: call for step in each.run.steps for call in step.tool_calls}
            errand = each.labels.task_key
            along = chances.along(errand, [(call.name, call.arguments["name"]) for call in calls.values()])
            starts = [*calls, len(each.run.steps)]
            failures.append(Failure(Path(each.run.path), errand, dict(zip(starts, along, strict=True))))
    return failures


def drawn(failures: list[Failure], count: int | None) -> list[Failure]:
    """At random, and no two of one errand."""
    shuffled = random.Random(0).sample(failures, len(failures))
    first_of_errand = {each.errand: each for each in reversed(shuffled)}
    return [each for each in shuffled if first_of_errand[each.errand] is each][:count]


def print_row(name: str, searches: list[tuple[Failure, safari.Replay]]) -> None:
    statuses = Counter(result.status for _, result in searches)
    confirmed = [(failure, result) for failure, result in searches if result.status == "confirmed"]
    cells = [
        name,
        len(searches),
        len(confirmed),
        sum(result.step == failure.largest for failure, result in confirmed),
        statuses["not_confirmed"],
        statuses["inconclusive"],
        f"{statistics.median(result.replays for _, result in confirmed):g}" if confirmed else "",
    ]
    print("|", " | ".join(map(str, cells)), "|")


def print_figures(searches: list[tuple[Failure, safari.Replay]]) -> None:
    print(
        "| Largest fall | Failures | Confirmed | As the scan | Not confirmed | Inconclusive | Median tries |"
    )
    for name, low, high in (
        ("50 points or more", 0.5, 2),
        ("30 to 50", 0.3, 0.5),
        ("under 30", 0, 0.3),
        ("all", 0, 2),
    ):
        print_row(
            name, [(each, result) for each, result in searches if low <= each.falls[each.largest] < high]
        )
    sizes = [each.falls[redo.start] for each, result in searches for redo, _ in result.falls]
    print(f"{len(sizes)} steps were confirmed; the smallest of their falls is {min(sizes):.2f}")
    leads = [result.lead == each.largest for each, result in searches if result.lead is not None]
    print(f"{sum(leads)} of {len(leads)} leads are the largest fall")
    several = [(each, result) for each, result in searches if len(each.clear_falls) > 1]
    whole = sum(each.clear_falls <= {redo.start for redo, _ in result.falls} for each, result in several)
    print(f"all clear falls were confirmed in {whole} of the {len(several)} runs that have several")
    trials = [(each.chances[trial.start], trial) for each, result in searches for trial in result.trials]
    passed, total = sum(trial.passed for _, trial in trials), sum(trial.total for _, trial in trials)
    print(
        f"{passed} of {total} tries passed,",
        f"and the exact chances expect {sum(chance * trial.total for chance, trial in trials):.0f};",
        f"{sum(each.tries for _, result in searches for each in result.discarded)} did not count",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--failures", type=int, help="search only this many; by default, one of each errand")
    options = parser.parse_args()
    policy, searches = policy_in(options.folder), []
    failures = failures_in(options.folder, Chances(policy))
    print(
        "failures by their number of clear falls:", dict(Counter(len(each.clear_falls) for each in failures))
    )
    for failure in drawn(failures, options.failures):
        with serving(policy, seed=failure.path.name) as url:
            result = safari.replay(failure.path, AGENT, find=True, upstream=url, cache=False)
        searches.append((failure, result))
        curve = " ".join(f"{step}:{chance:.2f}" for step, chance in failure.chances.items())
        print(failure.path.name, result.status, result.step, result.replays, curve, flush=True)
    print_figures(searches)


if __name__ == "__main__":
    main()
