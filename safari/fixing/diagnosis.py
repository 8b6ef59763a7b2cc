"""What `causes` and `investigate` see in the runs with no model."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from safari.errors import InputError
from safari.fixing.subject import Case, Study
from safari.investigation.engine import InvestigationSettings, investigate
from safari.masking import Mask
from safari.replaying.logged import LoggedRun
from safari.suites.runner import TaskRun
from safari.suites.suite import Task
from safari.triage.causes import CausesSettings, find_causes
from safari.triage.collection import BatchSettings, Collection
from safari.triage.result import Causes


def study(runs: Sequence[TaskRun], mask: Mask) -> Study:
    """One failed run of each task that has any, and one passing run of each of the others."""
    by_path = {str(run.path): run for run in runs if run.path and run.passed is not None}
    failures: dict[Task, Case] = {}

    def add_failures(result: Causes, read: Collection) -> None:
        for number in map(int, np.flatnonzero(read.failed)):
            run = by_path[read.entry(number).info.path]
            if run.task not in failures and not _is_excused(result, read, number):
                failures[run.task] = Case(run, _decisive_step(result, read, number))

    if not by_path:
        return Study((), ())
    result = causes_in(list(by_path), mask, add_failures)
    passes = {run.task: Case(run) for run in by_path.values() if run.passed and run.task not in failures}
    found = (*result.causes, *result.shared, *result.leads)
    return Study(
        tuple(failures.values()),
        tuple(passes.values()),
        tuple(each for each in found if not each.is_outside),
        tuple(each for each in found if each.is_outside),
    )


def causes_in(
    paths: Sequence[str],
    mask: Mask,
    on_result: Callable[[Causes, Collection], None] | None = None,
    pin: Path | None = None,
) -> Causes:
    settings = CausesSettings(
        model=None, sample=0, max_turns=0, dry_run=False, baseline=None, save=None, pin=pin
    )
    return find_causes(paths, None, BatchSettings(mask=mask, on_result=on_result), settings)


def _is_excused(result: Causes, read: Collection, number: int) -> bool:
    """Whether the run has another party's fault, and one that passing runs do not get past."""
    faults = (each for each in (*result.causes, *result.shared) if each.is_outside and not each.passed.count)
    return any(read.found_in[each.id].runs[number] for each in faults)


def _decisive_step(result: Causes, read: Collection, number: int) -> int:
    """The reply behind the run's first cause, or else behind the investigation's first suspect."""
    run = read.run(number)
    places = (read.found_in[cause.id] for cause in result.causes)
    steps = [step for each in places if each.runs[number] and (step := each.example(number).step) is not None]
    steps = steps or [
        each.step for each in investigate(run, InvestigationSettings(top=1, mask=read.mask)).faults
    ]
    try:
        return min(LoggedRun.of(run).turns_behind(steps), default=0)
    except InputError:  # it holds no reply
        return 0
