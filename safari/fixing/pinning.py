"""The checks that keep a mended fault away: failed runs break them, and every passing run keeps them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from safari.checks import pinning
from safari.checks.check import Check
from safari.checks.file import append_check, existing_checks
from safari.checks.passing import ReferenceRuns
from safari.fixing.diagnosis import causes_in, study
from safari.masking import Mask
from safari.results import RunInfo
from safari.suites.runner import TaskRun

_MOST_FAILURES = 6
_FEWEST_TASKS = 2  # that must lead to a check, which could otherwise fit one run by chance


def pin(runs: Sequence[TaskRun], mask: Mask, file: Path) -> list[Check]:
    """Add them to `file`: those of the causes, or with too few tasks for that, those of single failures."""
    paths = list(dict.fromkeys(str(run.path) for run in runs if run.path and run.passed is not None))
    pinned = causes_in(paths, mask, pin=file).pinned
    if names := (*pinned.added, *pinned.present) if pinned else ():
        return [check for check in existing_checks(file) if check.name in names]
    found = Counter(_of_failures(runs, paths, mask))
    return [append_check(file, check)[0] for check, tasks in found.items() if tasks >= _FEWEST_TASKS]


def _of_failures(runs: Sequence[TaskRun], paths: Sequence[str], mask: Mask) -> Iterator[Check]:
    for case in study(runs, mask).failures[:_MOST_FAILURES]:
        if failing := case.run.read():
            passing = ReferenceRuns(sources=paths, failing=RunInfo.of(failing), mask=mask)
            if check := pinning.pin(failing, case.step, passing, pinning.PinSettings(mask=mask)).check:
                yield check
