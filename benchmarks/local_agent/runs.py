"""Record the local agent's runs: `python benchmarks/local_agent/runs.py FOLDER`. It needs the extra `local`.

The folder gets the recordings and the model's distributions, and `risk.py` and `search.py` read it.
"""

import argparse
import random
import sys
from itertools import permutations
from pathlib import Path

from chances import Chances
from model import Policy
from server import serving
from shop import SHOPS, Shop

import safari

AGENT = [sys.executable, "-S", str(Path(__file__).with_name("agent.py"))]
_SIZES = (2, 3, 4)  # things in an errand
_ERRANDS_OF_EACH_SIZE, _RUNS_OF_AN_ERRAND = 10, 4
_WITHIN_REACH = 0.5  # the least chance that the model finds a thing by itself


def policy_in(folder: Path) -> Policy:
    return Policy(folder / "distributions.txt")


def recordings_in(folder: Path) -> list[Path]:
    return sorted((folder / "runs").glob("*.jsonl"))


def errands(chances: Chances) -> list[str]:
    """With all the things of a shop, fewer than a fifth of the runs would pass."""
    draws, chosen = random.Random(0), []
    for name, aisles in SHOPS.items():
        things = [thing for shelf in aisles.values() for thing in shelf]
        things = [thing for thing in things if chances.of(Shop(f"{name}:{thing}")) >= _WITHIN_REACH]
        print(f"{name}: {len(things)} things are within the model's reach")
        for size in _SIZES:
            lists = list(permutations(things, size))
            drawn = draws.sample(lists, min(len(lists), _ERRANDS_OF_EACH_SIZE))
            chosen += [f"{name}:{','.join(each)}" for each in drawn]
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    policy, outcomes = policy_in(folder), []
    with serving(policy, seed="record") as url:
        for errand in errands(Chances(policy)):
            for _ in range(_RUNS_OF_AN_ERRAND):
                path = folder / "runs" / f"{len(outcomes):04}.jsonl"
                outcomes.append(
                    safari.record(AGENT, path, upstream=url, task_id=errand, logprobs=True).passed
                )
    print(f"{sum(outcomes)} of {len(outcomes)} runs passed")


if __name__ == "__main__":
    main()
