"""The local judge's time and memory as a whole process, beside that of another checkout of safari.

Usage: python benchmarks/local_judge.py "$SAFARI_DATA"/judgments/qags_cnndm.jsonl --against FOLDER
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).parents[1]
TARGET = 3  # times as fast


def measure(checkout, rows):
    """Wall seconds, CPU seconds and peak gigabytes. Python imports safari from the folder that it runs in."""
    command = ["judge", rows, "--rubric", "consistency", "--model", "local", "--quiet"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "safari", *command], cwd=checkout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the judge of {checkout} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--against", type=Path, required=True)
    parser.add_argument("--items", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    checkouts = HERE, options.against
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.jsonl"
        rows.write_bytes(b"".join(options.rows.read_bytes().splitlines(keepends=True)[: options.items]))
        rounds = [[measure(checkout, rows) for checkout in checkouts] for _ in range(options.repeats)]
    walls = []
    for checkout, measured in zip(checkouts, zip(*rounds, strict=True), strict=True):
        wall, cpu, memory = map(median, zip(*measured, strict=True))
        print(f"{checkout}: {wall:.1f} s, {cpu:.1f} CPU seconds, {memory:.1f} GB")
        walls.append(wall)
    print(f"{walls[1] / walls[0]:.2f} times as fast; the target is {TARGET}")


if __name__ == "__main__":
    main()
