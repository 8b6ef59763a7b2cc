"""Time whole safari processes beside their baselines, and hold the ratios against the targets.

    SAFARI_DATA=... python benchmarks/speed.py                        # every row, on 100 MB
    SAFARI_DATA=... python benchmarks/speed.py --rows search,help
    SAFARI_DATA=... python benchmarks/speed.py --megabytes 1000 --rows search,investigate,score --repeats 1

Prints a Markdown table, and exits with 1 if a target is missed. Needs a POSIX system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speed_inputs import LAYOUTS, build

SAFARI = [str(Path(sys.executable).with_name("safari"))]
PARSE_LINES = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'):\n    orjson.loads(line)"
COMMANDS = {"search": ["ZeroDivisionError"], "investigate": [], "score": []}  # what follows the path
TIME_TARGETS = {"search": 6, "investigate": 15, "score": 40}
ROWS = (*COMMANDS, "scaling", "help")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Row:
    name: str
    measured: float
    baseline: float
    unit: str
    most: float  # the largest ratio that meets the target

    @property
    def holds(self) -> bool:
        return self.measured <= self.most * self.baseline

    def __str__(self) -> str:
        digits = 2 if self.unit == "s" else 0
        figures = " | ".join(f"{value:,.{digits}f} {self.unit}" for value in (self.measured, self.baseline))
        verdict = "holds" if self.holds else "**missed**"
        return (
            f"| {self.name} | {figures} | {self.measured / self.baseline:.2f}× | {self.most:g}× | {verdict} |"
        )


def run_once(command: list[str], cpu_time: bool) -> Cost:
    # No model is asked, and bytecode is cached as it is in an installed package.
    dropped = ("SAFARI_MODEL", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{command} exited with {process.returncode}:\n{errors.read().decode()}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime if cpu_time else elapsed, peak / 1e6)


def side_by_side(options: argparse.Namespace, *commands: list[str], repeats: int = 0) -> list[Cost]:
    """Each command's best time and highest memory. They take turns, so that noise falls on all alike."""
    rounds = [
        [run_once(each, options.cpu_time) for each in commands] for _ in range(repeats or options.repeats)
    ]
    return [
        Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def safari(command: str, path: Path) -> list[str]:
    return [*SAFARI, command, str(path), *COMMANDS[command]]


def measure(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    def log(layout: str, megabytes: float) -> Path:
        return build(options.data, folder, layout, megabytes)

    for command in (name for name in COMMANDS if name in options.rows):
        path = log(options.layout, options.megabytes)
        cost, baseline = side_by_side(
            options, safari(command, path), [sys.executable, "-c", PARSE_LINES, str(path)]
        )
        yield Row(f"`{command}` against orjson", cost.seconds, baseline.seconds, "s", TIME_TARGETS[command])
        allowed = 3 * path.stat().st_size / 1e6 + 150
        yield Row(f"`{command}`: peak memory against 3× the file + 150 MB", cost.megabytes, allowed, "MB", 1)
    for layout in (options.layout, "spans", "tiny-steps") if "scaling" in options.rows else ():
        # A tiny step is about a thirtieth of a real one, so a fifth of the bytes is still many more steps.
        size = options.megabytes / (5 if layout == "tiny-steps" else 1)
        for command in options.scale:
            large, small = side_by_side(
                options, *(safari(command, log(layout, n)) for n in (size, size / 10))
            )
            name = f"`{command}`, {layout}: {size:g} MB against {size / 10:g} MB"
            yield Row(name, large.seconds, small.seconds, "s", 12)
    if "help" in options.rows:
        imports = [sys.executable, "-c", "import typer, rich.console"]
        cost, baseline = side_by_side(options, [*SAFARI, "--help"], imports, repeats=5 * options.repeats)
        yield Row("`--help` against importing typer and rich", cost.seconds, baseline.seconds, "s", 2.5)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def names(allowed: tuple[str, ...]) -> dict[str, object]:
        def split(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(allowed):
                parser.error(f"{', '.join(sorted(unknown))} is none of {', '.join(allowed)}")
            return text.split(",")

        return {"type": split, "default": allowed, "metavar": ",".join(allowed)}

    parser.add_argument("--rows", **names(ROWS), help="the rows to measure (default: all)")
    parser.add_argument("--scale", **names(tuple(COMMANDS)), help="the commands of the scaling rows")
    parser.add_argument("--megabytes", type=float, default=100, help="the size of the run (default: 100)")
    parser.add_argument("--layout", choices=LAYOUTS, default="messages", help="how the run is written")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many counts (default: 3)")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the logs here, and reuse them")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("SAFARI_DATA"), help="default: SAFARI_DATA"
    )
    options = parser.parse_args()
    if options.data is None and list(options.rows) != ["help"]:
        parser.error("set SAFARI_DATA to the folder of public data sets")
    return options


def main() -> int:
    options, missed = parse_options(), False
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print("| | Measured | Against | Ratio | Target | |\n|---|--:|--:|--:|--:|---|")
        for row in measure(options, folder):
            print(row, flush=True)
            missed |= not row.holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
