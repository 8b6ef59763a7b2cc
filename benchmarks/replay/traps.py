"""How often `replay --find` confirms a harmless step where replay's own doing could make it look decisive.

    python benchmarks/replay/traps.py [--runs 25] [--seed 1000] [--only TEXT]

Each search records a real process and runs it again for every try, against a scripted model on loopback.
"""

import argparse
import statistics
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.ticket_desk import FAULT, TRAPS, search


def measure(trap, seeds):
    results = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            results.append(search(trap, seed))
    confirmed = [[fall["step"] for fall in result.to_json()["falls"]] for result in results]
    right, wrong = confirmed.count([FAULT]), sum(bool(set(steps) - {FAULT}) for steps in confirmed)
    return (
        right,
        len(results) - right - wrong,
        wrong,
        round(statistics.mean(each.replays for each in results)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=25)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    given = parser.parse_args()
    print("| Trap | Right step | No step | Wrong step | Tries: mean |\n|---|--:|--:|--:|--:|")
    for number, (name, trap) in enumerate(TRAPS.items()):
        if given.only in name:
            first = given.seed + number * given.runs
            print("", name, *measure(trap, range(first, first + given.runs)), "", sep=" | ", flush=True)
