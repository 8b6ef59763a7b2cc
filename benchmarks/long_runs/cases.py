"""Which public runs are the benchmark's cases. Every rule here goes by size and hash, not by content."""

import csv
import hashlib
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from safari.datasets.attribution_sets import read_sets
from safari.datasets.labels import read_labels
from safari.datasets.stretch import stretch, task_of
from safari.readers import ReadOptions, read_paths
from safari.trajectory import LabelledRun, Run

# A language model chose these steps and parties. `step` and `runners_up` are ids of calls or of log records.
MODEL_LABELS = Path(__file__).with_name("model_labels.csv")

SMALL_WINDOW, LARGE_WINDOW = 6_000, 16_000
MOST_TOKENS = 50_000
LABELLED_BY_PEOPLE = 56
PASSING_PER_SET = 15
STRETCHED = {"Who&When": [50, 50, *[5] * 21], "AgentRx": [500, 50, *[5] * 5]}  # windows before the fault


@dataclass
class Case:
    group: str
    source: str
    task: str
    run: Run
    steps: tuple[int, ...] = ()
    runners_up: tuple[int, ...] = ()
    parties: tuple[str, ...] = ()  # any of them is right
    grader_log: Path | None = None
    expected: str | None = None
    trial: Path | None = None
    stretched_to: int | None = None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def size(run: Run) -> int:
    """In tokens, roughly."""
    return (len(run.instructions) + sum(len(step.text) for step in run.steps)) // 4


def all_cases(data: Path, scratch: Path) -> Iterator[Case]:
    sets = read_sets(str(data / "attribution"), ReadOptions()).sets
    labelled = [each for runs in sets.values() for each in runs]
    tau = [each for each in read_paths([data / "outcomes/tau2"]) if each.labels.passed]
    outcomes = read_labels(data / "outcomes/terminal-bench/outcomes.csv")
    terminal = [outcomes.apply(each) for each in read_paths([data / "outcomes/terminal-bench/runs"])]

    longest = sorted((e for e in labelled if size(e.run) <= MOST_TOKENS), key=lambda e: -size(e.run))
    chosen = longest[:LABELLED_BY_PEOPLE]
    yield from (_case("people", each) for each in chosen)
    yield from _stretched(labelled, {task_of(each) for each in chosen}, tau)
    for runs in (terminal, [each for each in tau if each.labels.domain == "retail"]):
        fitting = (e for e in runs if e.labels.passed and SMALL_WINDOW < size(e.run) <= MOST_TOKENS)
        yield from (_case("passing", each) for each in _one_per_task(fitting)[:PASSING_PER_SET])

    with tarfile.open(data / "jobs/harbor.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    with MODEL_LABELS.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["group"] == "job":
                yield _trial(row, next(scratch.rglob(row["source"])))
            elif row["group"] == "session":
                yield _session(row, data / "sessions/claude-code")
            else:
                name = f"{row['source']}.jsonl.gz"
                each = next(each for each in terminal if Path(each.run.path).name == name)
                log = data / "outcomes/terminal-bench/grader" / f"{row['source']}.txt"
                yield replace(_with_labels(row, task_of(each), each.run), grader_log=log)


def _source(each: LabelledRun) -> str:
    return "/".join(Path(each.run.path).parts[-2:]) + f"#{each.run.id}"


def _case(group: str, each: LabelledRun) -> Case:
    return Case(group, _source(each), task_of(each), each.run, each.labels.fault_steps)


def _one_per_task(runs: Iterable[LabelledRun]) -> list[LabelledRun]:
    by_task: dict[str, LabelledRun] = {}
    for each in sorted(runs, key=lambda each: digest(_source(each))):
        by_task.setdefault(task_of(each), each)
    return list(by_task.values())


def _stretched(labelled: list[LabelledRun], used: set[str], tau: list[LabelledRun]) -> Iterator[Case]:
    """The filler is of the run's own kind, and holds none of the runs that are stretched."""
    for name, lengths in STRETCHED.items():
        own = [each for each in labelled if (each.run.format == "who-and-when") == (name == "Who&When")]
        short = (each for each in own if task_of(each) not in used and size(each.run) <= MOST_TOKENS)
        chosen = _one_per_task(short)[: len(lengths)]
        tasks = {task_of(each) for each in chosen}
        pool = [each for each in (own if name == "Who&When" else tau) if task_of(each) not in tasks]
        for each, windows in zip(chosen, lengths, strict=True):
            yield replace(
                _case("stretched", stretch(each, pool, windows, SMALL_WINDOW)), stretched_to=windows
            )


def _step_of(anchor: str, run: Run) -> int:
    by_record = (step.index for step in run.steps if step.source_id == anchor)
    by_call = (step.index for step in run.steps if any(call.id == anchor for call in step.tool_calls))
    found = [*by_record, *by_call]
    if len(found) != 1:
        raise ValueError(f"{run.path} has {len(found)} steps with the id {anchor}")
    return found[0]


def _with_labels(row: dict[str, str], task: str, run: Run) -> Case:
    steps, runners_up = (
        tuple(_step_of(anchor, run) for anchor in row[column].split("|") if anchor)
        for column in ("step", "runners_up")
    )
    return Case(row["group"], row["source"], task, run, steps, runners_up, tuple(row["party"].split("|")))


def _session(row: dict[str, str], folder: Path) -> Case:
    """The log ends before the correction, whose words are given apart, as a user would give them."""
    (each,) = read_paths([folder / f"{row['source']}.jsonl.gz"])
    cut = _step_of(row["cut_before"], each.run)
    case = _with_labels(row, row["source"], replace(each.run, steps=each.run.steps[:cut]))
    correction = each.run.steps[cut].text.replace("[image]", "").strip()[:300]
    expected = f"Work that would not make the user say afterwards: {correction}"
    return replace(case, source=f"{case.source}#{row['cut_before']}", expected=expected)


def _trial(row: dict[str, str], folder: Path) -> Case:
    log = folder / "agent/trajectory.json"
    (each,) = read_paths([log if log.exists() else folder / "agent/claude-code.txt"])
    case = _with_labels(row, folder.name.partition("__")[0], each.run)
    return replace(case, grader_log=folder / "verifier/test-stdout.txt", trial=folder)
