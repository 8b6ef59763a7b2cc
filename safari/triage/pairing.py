"""Which runs of two batches are attempts at the same task."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from safari.triage.collection import Collection, KeptRun

PairedBy = Literal["task_id", "wording", "run_id"]

_LONGEST_GREETING = len("Hello there!")


@dataclass(slots=True)
class TaskRuns:
    name: str
    old: list[int] = field(default_factory=list)  # the numbers of its runs
    new: list[int] = field(default_factory=list)


def pair_runs(runs: Collection, first_new: int) -> tuple[list[TaskRuns], PairedBy]:
    """By the task's id where a run has one. The rest go by the task's wording, or by the run's own id."""
    sides_with_ids = {entry.number < first_new for entry in runs.entries() if entry.info.task_key}
    uses_ids = len(sides_with_ids) == 2  # ids that only one version has would pair nothing
    fallback = _fallback(runs, first_new, uses_ids)
    tasks: dict[str, TaskRuns] = {}
    for entry in runs.entries():
        info = entry.info
        if uses_ids and info.task_key:
            key, name = info.task_key, info.task_id or entry.wording
        else:
            key = entry.wording if fallback == "wording" and entry.wording else info.id or info.name
            name = info.task_id or (key == entry.wording and _without_trial(info.id)) or key
        task = tasks.setdefault(key, TaskRuns(runs.mask(name or key)))
        side = task.old if entry.number < first_new else task.new
        side.append(entry.number)
    names = Counter(task.name for task in tasks.values())
    for key, task in tasks.items():
        if names[task.name] > 1:  # `retail/3` and `airline/3`
            task.name = runs.mask(key)
    return sorted(tasks.values(), key=_in_natural_order), fallback


def _without_trial(run_id: str | None) -> str | None:
    """`boots` for `boots-2`."""
    numbered = re.fullmatch(r"(.+)[-_.]\d{1,3}", run_id or "")
    return numbered[1] if numbered else None


def _in_natural_order(task: TaskRuns) -> str:
    """Task 9 comes before task 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), task.name)


def _fallback(runs: Collection, first_new: int, uses_ids: bool) -> PairedBy:
    def others() -> Iterator[KeptRun]:
        return (entry for entry in runs.entries() if not (uses_ids and entry.info.task_key))

    def shared(key: Callable[[KeptRun], object]) -> int:
        old: set[int] = set()
        new: set[int] = set()
        for entry in others():
            if value := key(entry):
                side = old if entry.number < first_new else new
                side.add(hash(value))
        return len(old & new)

    if not any(others()):
        return "task_id"
    wordings, ids = shared(lambda entry: entry.wording), shared(lambda entry: entry.info.id)
    # Ids that are only row numbers may be shared by different tasks, and every task may open with "Hello".
    ids_keep_their_wording = shared(lambda entry: (entry.info.id, entry.wording)) == ids
    if not wordings or (ids >= wordings and ids_keep_their_wording):
        states_tasks = wordings > 1 and all(len(entry.wording) > _LONGEST_GREETING for entry in others())
        return "wording" if states_tasks and ids > wordings else "run_id"  # boots-1 and boots-2 are one task
    return "wording"
