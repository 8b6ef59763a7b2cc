"""How many runs of each kind of agent have a finding, and write the table that shows it.

    SAFARI_DATA=... python benchmarks/attribution/finding_rates.py [--list FILE]

Only the log is read, and never a grader's output. `--list` writes each finding on the locked sessions and
Terminal-Bench runs, so that a reader can judge whether it is true.
"""

import argparse
import csv
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT, share, write
from runs import public_runs
from split import is_locked

import safari
from safari.answers.findings import Finding
from safari.detectors.scan import findings_of

SESSIONS, TERMINAL_BENCH = "Interactive sessions (Claude Code)", "Terminal-Bench (Claude Code)"
AGENTS = {
    "SWE-bench": "SWE-bench (mini-swe-agent)",
    "tau2": "Customer service (tau2)",
    "tau-bench": "Customer service (tau-bench)",
    "AgentRx": "Customer service (AgentRx)",
    "Who&When algorithm-generated": "Teams of agents (Who&When)",
    "Who&When hand-crafted": "Teams of agents (Who&When)",
}


@dataclass(frozen=True)
class Scanned:
    agent: str
    is_locked: bool
    passed: bool | None
    path: str
    findings: tuple[Finding, ...]


def terminal_bench(data: Path) -> Iterator[Scanned]:
    folder = data / "outcomes" / "terminal-bench"
    with (folder / "outcomes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            (run,) = safari.load(folder / "runs" / row["id"])
            task = row["task"].partition(".")[0]  # its easy and hard variants stay on one side
            yield Scanned(
                TERMINAL_BENCH, is_locked(task), row["passed"] == "true", run.path, findings_of(run)
            )


def sessions(data: Path) -> Iterator[Scanned]:
    for path in sorted((data / "sessions" / "claude-code").glob("*.jsonl.gz")):
        (run,) = safari.load(path)
        yield Scanned(SESSIONS, is_locked(path.name.partition(".")[0]), None, run.path, findings_of(run))


def other_sets() -> Iterator[Scanned]:
    for locked in (True, False):
        for each in public_runs(locked=locked):
            run, passed = each.labelled.run, each.labelled.labels.passed
            yield Scanned(AGENTS[each.set], locked, passed, run.path, findings_of(run))


def rows(scanned: list[Scanned]) -> Iterator[str]:
    has_finding = defaultdict(list)
    for each in scanned:
        has_finding[each.agent, each.is_locked, each.passed].append(bool(each.findings))

    def cell(agent: str, locked: bool, passed: bool) -> str:
        runs = has_finding[agent, locked, passed]
        return f"{sum(runs)} of {len(runs)}, {share(sum(runs), len(runs))}" if runs else ""

    yield "| Runs with a finding | Locked: failed | passing | Others: failed | passing |"
    yield "|---|--:|--:|--:|--:|"
    for agent in dict.fromkeys((TERMINAL_BENCH, *AGENTS.values())):
        cells = (cell(agent, locked, passed) for locked in (True, False) for passed in (False, True))
        yield f"| {agent} | {' | '.join(cells)} |"
    locked, others = has_finding[SESSIONS, True, None], has_finding[SESSIONS, False, None]
    yield (
        f"\nInteractive sessions have no outcome. Of those, {sum(locked)} of {len(locked)} locked ones "
        f"have a finding, and {sum(others)} of {len(others)} others."
    )


def listed(scanned: list[Scanned]) -> list[dict[str, object]]:
    return [
        {"path": run.path, "step": each.step, "kind": each.kind, "summary": each.summary}
        for run in scanned
        if run.is_locked and run.agent in (SESSIONS, TERMINAL_BENCH)
        for each in run.findings
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", type=Path, metavar="FILE")
    list_file = parser.parse_args().list
    everything = list(other_sets())
    data_folder = Path(os.environ["SAFARI_DATA"])
    everything += [*terminal_bench(data_folder), *sessions(data_folder)]
    write(ROOT / "benchmarks" / "README.md", "finding rates", rows(everything))
    if list_file:
        list_file.write_text(json.dumps(listed(everything), indent=1, ensure_ascii=False), encoding="utf-8")
