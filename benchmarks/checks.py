"""Compare the CPU time of `check` and `pin` with `investigate`, or see what `pin` proposes on tau2-bench."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import safari
from safari.checks.engine import check_run
from safari.readers import read_paths
from safari.signals.actions import Effect, effect_of_name

EXAMPLES = Path(__file__).parents[1] / "examples" / "checks"
CHECKS = """
[[check]]
name = "card"
tool = "refund"
argument = "to"
must_come_from = "get_order"
[[check]]
name = "order"
tool = "refund"
must_follow = "get_order"
[[check]]
name = "days"
tool = "refund"
never = "results.get_order.days_since_delivery > `30`"
[[check]]
name = "tests"
finding = "weakened_test"
"""


def write_runs(folder: Path, count: int, late_every: int = 0) -> None:
    """Runs of 5 to 15 refunds, 31 to 91 steps. With `late_every`, one run in so many ends in a late one."""
    good, late = (
        (EXAMPLES / name).read_text().splitlines(True) for name in ("passed/lamp.jsonl", "failed/late.jsonl")
    )
    folder.mkdir()
    for number in range(count):
        last = late if late_every and number % late_every == 0 else good
        (folder / f"{number:06}.jsonl").write_text(
            "".join([good[0], *good[1:] * (4 + number % 11), *last[1:]])
        )


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds of CPU time, and peak memory in MB."""
    command = [sys.executable, "-m", "safari", *map(str, arguments), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) > 1:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def speed(runs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (checks := Path(scratch, "checks.toml")).write_text(CHECKS)
        for count in (runs // 10, runs):
            write_runs(mixed := Path(scratch, f"mixed{count}"), count, late_every=4)
            write_runs(passing := Path(scratch, f"passing{count}"), count)
            figures = {
                "investigate": measure("investigate", mixed),
                "check": measure("check", mixed, "--checks", checks),
                "pin": measure("pin", EXAMPLES / "failed/late.jsonl", "--step", 4, "--passing", passing),
            }
            for name, (seconds, memory) in figures.items():
                ratio = seconds / figures["investigate"][0]
                print(f"{count:,} runs, {name}: {seconds:.1f} s, {ratio:.2f}× (target 2×), {memory:.0f} MB")


def wrong_step(labelled) -> int | None:
    """The agent's first write that is not among the task's expected calls."""
    expected = [(call.name, call.arguments) for call in labelled.labels.expected_calls]
    for step in (step for step in labelled.run.steps if step.role == "assistant"):
        for call in step.tool_calls:
            if effect_of_name(call.name) is Effect.WRITE and (call.name, call.arguments) not in expected:
                return step.index
    return None


def proposals(domain: str, most: int) -> None:
    """`pin` gets the passing runs of half of the tasks. Those of the other half test what it proposes."""
    files = sorted(Path(os.environ["SAFARI_DATA"], "outcomes/tau2").glob(f"{domain}-*"))
    runs = list(read_paths(files))
    given_tasks = set(sorted({each.task_id for each in runs})[::2])
    given = [each.run for each in runs if each.labels.passed and each.task_id in given_tasks]
    held_out = [each.run for each in runs if each.labels.passed and each.task_id not in given_tasks]
    failed = [(each, step) for each in runs if not each.labels.passed and (step := wrong_step(each))]
    counts = Counter()
    for labelled, step in failed[:: max(len(failed) // most, 1)][:most]:
        counts["failed runs"] += 1
        if chosen := safari.pin(labelled.run, step=step, passing=given).chosen:
            broken = sum(not check_run(run, [chosen.check]).passed for run in held_out)
            counts.update({"got a check": 1, "kept by all held-out runs": not broken})
            print(f"task {labelled.task_id}, step {step}: {json.dumps(chosen.check.to_table())}")
            print(f"  applies to {chosen.passing.applied}; {broken} held-out runs break it. {chosen.caution}")
    print(f"{domain}: {len(given)} passing runs given and {len(held_out)} held out; {dict(counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, help="default: 10,000, or with --tau2 40 failed ones")
    parser.add_argument("--tau2", choices=["airline", "retail", "telecom"], help="needs SAFARI_DATA")
    options = parser.parse_args()
    if options.tau2:
        proposals(options.tau2, options.runs or 40)
    else:
        speed(options.runs or 10_000)


if __name__ == "__main__":
    main()
