"""Ordinary tau2 runs scored a second on one core: SAFARI_DATA=FOLDER python benchmarks/risk_throughput.py

Counts CPU time, and exits with 1 if the whole command misses the target.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import safari

TARGET = 100
REPEATS = 3


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def engine_seconds(runs: list[safari.Run]) -> float:
    started = time.process_time()
    for run in runs:
        safari.score(run)
    return time.process_time() - started


def command_seconds(folder: Path) -> float:
    started = children_seconds()
    command = [sys.executable, "-m", "safari", "score", str(folder), "--json"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return children_seconds() - started


def main() -> int:
    folder = Path(os.environ.get("SAFARI_DATA", "")) / "outcomes" / "tau2"
    if not folder.is_dir():
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    runs = safari.load(folder)
    engine = len(runs) / min(engine_seconds(runs) for _ in range(REPEATS))
    command = len(runs) / min(command_seconds(folder) for _ in range(REPEATS))
    print(f"{len(runs)} runs of {sum(len(run.steps) for run in runs) / len(runs):.0f} steps on average")
    print(f"safari.score: {engine:.0f} runs a second")
    print(f"safari score --json, with start-up and reading: {command:.0f} runs a second (target: {TARGET})")
    return int(command < TARGET)


if __name__ == "__main__":
    sys.exit(main())
