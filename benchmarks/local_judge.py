"""The local judge's time and memory as a whole process, beside that of another installed safari.

Usage: python benchmarks/local_judge.py "$SAFARI_DATA"/judgments/qags_cnndm.jsonl --against other/bin/safari
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

OURS = Path(sys.executable).with_name("safari")
TARGET = 3  # times as fast


def measure(program, rows):
    """Wall seconds, CPU seconds and peak gigabytes."""
    command = ["judge", rows, "--rubric", "consistency", "--model", "local", "--quiet"]
    start = time.perf_counter()
    process = subprocess.Popen([program, *command])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--against", type=Path, required=True)
    parser.add_argument("--items", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    programs = OURS, options.against
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.jsonl"
        rows.write_bytes(b"".join(options.rows.read_bytes().splitlines(keepends=True)[: options.items]))
        rounds = [[measure(program, rows) for program in programs] for _ in range(options.repeats)]
    walls = []
    for program, measured in zip(programs, zip(*rounds, strict=True), strict=True):
        wall, cpu, memory = map(median, zip(*measured, strict=True))
        print(f"{program}: {wall:.1f} s, {cpu:.1f} CPU seconds, {memory:.1f} GB")
        walls.append(wall)
    print(f"{walls[1] / walls[0]:.2f} times as fast; the target is {TARGET}")


if __name__ == "__main__":
    main()
