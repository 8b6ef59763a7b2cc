"""`safari record --suite`: each task's trials into one folder, going on from those that it holds."""

import hashlib
import json
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from safari.errors import InputError, UsageError
from safari.replaying.recording import check_destination
from safari.storage import StoredFormat, reserved
from safari.suites.result import SuiteRecording, SuiteRun
from safari.suites.runner import SAID, Attempt, Runner, TaskRun, file_name, read_run
from safari.suites.suite import Suite

_progress = logging.getLogger("safari.progress")
_SCRIPTS = {".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb"}


@dataclass
class _Made:
    """What a folder's runs were made with, so that those of two versions are never mixed."""

    hashes: dict[str, str]


_MADE = StoredFormat("suite-runs", 1, _Made)


def record_suite(suite: Suite, runner: Runner, folder: Path, trials: int) -> SuiteRecording:
    # Every task gets its first trial before any gets a second, in case the budget runs out.
    wanted = [
        Attempt(task, folder / file_name(task, trial))
        for trial in range(1, trials + 1)
        for task in suite.tasks
    ]
    _refuse_clashes(wanted)
    with reserved(folder):
        kept = {each: run for each in wanted if (run := _earlier_run(each))}
        _claim(folder, _Made(_hashes(suite, runner)), has_runs=bool(kept))
        missing = [each for each in wanted if each not in kept]
        for each in missing:
            each.path.unlink(missing_ok=True)  # it was cut short, or not graded
        tally = Counter(run.passed for run in kept.values())

        def report(run: TaskRun) -> None:
            tally[run.passed] += 1
            _progress.info("run %d of %d: %s %s", tally.total(), len(wanted), run.task.id, SAID[run.passed])

        made = kept | dict(zip(missing, runner.run(missing, report), strict=False))
    runs = [made[each] for each in wanted if each in made]
    remaining = len(wanted) - tally[True] - tally[False]
    ungraded = next((f"{run.task.id} was not graded, as {run.reason}" for run in runs if run.reason), None)
    return SuiteRecording(
        status="inconclusive" if remaining else "ok",
        reason=runner.stopped or ungraded,
        output=str(folder),
        runs=tuple(
            SuiteRun(run.task.id, str(run.path) if run.path else None, run.passed, run.reason) for run in runs
        ),
        resumed=len(kept),
        remaining=remaining,
        usage=runner.budget.usage.to_json(),
        warnings=tuple(runner.warnings),
    )


def _refuse_clashes(wanted: list[Attempt]) -> None:
    owners: dict[str, Attempt] = {}
    for each in wanted:
        if (owner := owners.setdefault(each.path.name.lower(), each)) is not each:
            ids = f"{owner.task.id!r} and {each.task.id!r}"
            raise UsageError(f"the tasks {ids} would share a file on some systems: rename one")


def _earlier_run(attempt: Attempt) -> TaskRun | None:
    check_destination(attempt.path)
    read = None
    with suppress(InputError):
        read = read_run(attempt.path) if attempt.path.is_file() else None
    if read is None or read.labels.passed is None:
        return None
    if read.run.task.strip() != attempt.task.input.strip():
        raise UsageError(
            f"{attempt.path} is a run of another input than {attempt.task.id} has now: "
            "name another folder with -o, or remove the file"
        )
    return TaskRun(attempt.task, attempt.path, read.labels.passed)


def _claim(folder: Path, now: _Made, *, has_runs: bool) -> None:
    path = folder / ".suite"
    if has_runs and path.is_file():
        then = _MADE.load(path).hashes
        if changed := next((name for name in now.hashes if then.get(name) != now.hashes[name]), None):
            raise UsageError(
                f"{changed} has changed since the runs in {folder} were made: name another folder with -o"
            )
    _MADE.save(path, now)


def _hashes(suite: Suite, runner: Runner) -> dict[str, str]:
    """Of the commands, the prompt, and the scripts that the agent's command names."""
    agent = runner.agent
    named = (suite.path.parent / word for word in agent.command if Path(word).suffix in _SCRIPTS)
    contents = {"one of the commands": json.dumps([agent.command, agent.check, agent.reset]).encode()}
    for path in filter(None, [suite.prompt, *named]):
        with suppress(OSError):
            contents[path.name] = path.read_bytes()
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
