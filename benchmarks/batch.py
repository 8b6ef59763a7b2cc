"""Time a batch with one job and with two, as whole processes side by side, and compare its memory."""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "run.jsonl"
TARGET = 1.7
GROWTH_TARGET = 12  # ten times the files, with all three reports


def write_runs(folder: Path, count: int) -> None:
    """Runs of 30 to 90 steps, cut from the example."""
    lines = EXAMPLE.read_text().splitlines(keepends=True)
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:06}.jsonl").write_text("".join(lines[: 30 + number % 61]))


def measure(command: str, folder: Path, jobs: int) -> tuple[float, float, str]:
    """Seconds, the largest process's peak memory in MB, and a hash of the output."""
    arguments = [sys.executable, "-m", "safari", command, str(folder), "--json", "--jobs", str(jobs)]
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=output).pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"{' '.join(arguments)} failed")
        output.seek(0)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return seconds, megabytes, hashlib.file_digest(output, "sha256").hexdigest()


def time_with_reports(command: str, folder: Path) -> float:
    """Seconds of CPU time."""
    reports = [f"--{kind}={folder}.{kind}" for kind in ("junit", "markdown", "html")]
    arguments = [sys.executable, "-m", "safari", command, str(folder), *reports]
    _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime


def compare_sizes(commands: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(count)) for count in (500, 5000)]
        for folder in folders:
            write_runs(folder, int(folder.name))
        for command in commands:
            few, many = (time_with_reports(command, folder) for folder in folders)
            print(
                f"{command} with three reports: 500 files in {few:.1f} s of CPU and 5,000 in {many:.1f} s: "
                f"{many / few:.1f}× (target at most {GROWTH_TARGET}×)"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best time of so many counts")
    parser.add_argument("--reports", nargs="+", metavar="COMMAND", help="time 5,000 files against 500")
    options = parser.parse_args()
    if options.reports:
        compare_sizes(options.reports)
        return
    runs = options.runs
    with tempfile.TemporaryDirectory() as scratch:
        few, many = Path(scratch, "few"), Path(scratch, "many")
        write_runs(few, runs // 10)
        write_runs(many, runs)
        for command in ("investigate", "score"):
            _, few_memory, _ = measure(command, few, 2)
            laps = [(measure(command, many, 1), measure(command, many, 2)) for _ in range(options.repeats)]
            (one, _, one_output), (two, memory, two_output) = map(min, zip(*laps, strict=True))
            each = ", ".join(f"{serial[0] / parallel[0]:.2f}" for serial, parallel in laps)
            print(
                f"{command}: {runs:,} runs in {one:.1f} s with one job and {two:.1f} s with two: "
                f"{one / two:.2f}× (target {TARGET}×; lap by lap {each}); "
                f"{'the same' if one_output == two_output else 'DIFFERENT'} output; "
                f"peak memory {memory:.0f} MB, and {few_memory:.0f} MB for a tenth of the runs"
            )


if __name__ == "__main__":
    main()
