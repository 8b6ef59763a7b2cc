"""Measure the detectors and the shipped ranker on the locked tasks, and write the tables that show them.

    SAFARI_DATA=... python benchmarks/attribution/measure.py

Choose nothing by what this prints: the tasks stay a test only while nothing is tuned on them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from runs import LABELLED_BY_PEOPLE, PublicRun, public_runs

from safari.detectors.registry import OWN_KINDS
from safari.detectors.scan import scan
from safari.ranking.ranking import rank
from safari.signals.voices import Voice, voice_of
from safari.stats.intervals import wilson

ROOT = Path(__file__).parents[2]


def share(hits: float, total: int) -> str:
    interval = wilson(hits, total)
    return f"{interval.value:.0%} ({100 * interval.low:.0f}–{100 * interval.high:.0f})"


def kind_rows() -> Iterator[str]:
    yield "| `kind` | Harmful in itself | Meaning | Why it matters |"
    yield "|---|---|---|---|"
    for name, kind in OWN_KINDS.items():
        remark = " (experimental)" if kind.stability == "experimental" else ""
        harmful = "yes" if kind.is_harmful else ""
        yield f"| `{name}`{remark} | {harmful} | {kind.meaning} | {kind.rationale} |"


def finding_rows(locked: list[PublicRun], unlocked: list[PublicRun]) -> Iterator[str]:
    columns = [(runs, passed) for runs in (locked, unlocked) for passed in (False, True)]
    counts, totals = [], []
    for runs, passed in columns:
        own = [run for run in runs if run.labelled.labels.passed is passed]
        kinds = [{found.kind.name for found in scan(run.labelled.run).at_end()} for run in own]
        counts.append(Counter(kind for found in kinds for kind in (found | {"any"} if found else ())))
        totals.append(len(own))
    yield "| `kind` | Locked: failed | passing | Others: failed | passing |"
    yield "|---|--:|--:|--:|--:|"
    for name in OWN_KINDS:
        cells = " | ".join(str(column[name]) for column in counts)
        yield f"| `{name}` | {cells} |"
    shares = (share(column["any"], total) for column, total in zip(counts, totals, strict=True))
    yield f"| **Any finding** | {' | '.join(shares)} |"
    yield f"| Runs | {' | '.join(map(str, totals))} |"


def accuracy_rows(locked: list[PublicRun]) -> Iterator[str]:
    results = defaultdict(list)
    for each in (run for run in locked if run.labelled.labels.fault_steps):
        run, faults = each.labelled.run, each.labelled.labels.fault_steps
        hits = [suspect.step in faults for suspect in rank(run).suspects]
        turns = [step.index in faults for step in run.steps if voice_of(step) is Voice.AGENT]
        by_people = each.set in LABELLED_BY_PEOPLE.values()
        for name in (each.set, "**The three sets above**") if by_people else (f"{each.set}, model-labelled",):
            results[name].append((hits[0], any(hits), sum(turns) / len(turns)))
    yield "| Locked tasks | Runs | Exact step | Top three | A random turn of the agent |"
    yield "|---|--:|--:|--:|--:|"
    for name in sorted(results, key=lambda name: ("model" in name, "*" in name)):
        first, three, random = map(sum, zip(*results[name], strict=True))
        runs = len(results[name])
        yield f"| {name} | {runs} | {share(first, runs)} | {share(three, runs)} | {random / runs:.0%} |"


def write(page: Path, name: str, rows: Iterator[str]) -> None:
    table = "\n".join(rows)
    print(table, end="\n\n")
    between = re.compile(rf"(?<=<!-- generated: {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(between.sub(lambda _: f"{table}\n", page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    held_back = public_runs(locked=True)
    write(ROOT / "docs" / "findings.md", "kinds", kind_rows())
    write(ROOT / "benchmarks" / "README.md", "findings", finding_rows(held_back, public_runs(locked=False)))
    write(ROOT / "benchmarks" / "README.md", "ranker", accuracy_rows(held_back))
