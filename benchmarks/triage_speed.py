"""Time `causes` and `compare` against offline `investigate`, as whole processes, and compare their memory."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from batch import write_runs

TARGET = 2.0


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds of CPU, and the peak memory in MB."""
    command = [sys.executable, "-m", "safari", *map(str, arguments), "--json"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def night(folder: Path, runs: int) -> tuple[Path, Path, Path]:
    """Two versions with half of the runs each, and their labels. A third of the runs fail."""
    folder.mkdir()
    chance, rows = random.Random(0), ["id,passed,task\n"]
    for side in ("old", "new"):
        write_runs(folder / side, runs // 2)
        rows += [f"{side}/{n:06}.jsonl,{chance.random() > 1 / 3},{n}\n" for n in range(runs // 2)]
    (folder / "labels.csv").write_text("".join(rows))
    return folder / "old", folder / "new", folder / "labels.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        few, many = night(Path(scratch, "few"), runs // 10), night(Path(scratch, "many"), runs)
        base, _ = measure("investigate", *many[:2], "--labels", many[2])
        print(f"investigate: {runs:,} runs in {base:.1f} s of CPU", flush=True)
        for command in ("causes", "compare"):
            (_, few_memory), (seconds, memory) = (
                measure(command, *e[:2], "--labels", e[2]) for e in (few, many)
            )
            print(
                f"{command}: {seconds:.1f} s, {seconds / base:.2f}× (target {TARGET}× at most); "
                f"peak memory {memory:.0f} MB, and {few_memory:.0f} MB for a tenth of the runs",
                flush=True,
            )


if __name__ == "__main__":
    main()
