"""From a job's files to runs: one for each trial, with its outcome, whichever layout the job has."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from safari.errors import InputError
from safari.readers.bytes.source import NotALog
from safari.readers.endings import add_ending
from safari.readers.grading.outages import is_provider_error
from safari.readers.grading.verdict import Ungraded, not_graded, settled
from safari.readers.jobs.harbor import Harbor
from safari.readers.jobs.layout import Layout, Log, MissingTrials, Trial
from safari.readers.jobs.swe_bench import SweBench
from safari.readers.jobs.terminal_bench import TerminalBench
from safari.readers.run_fields import opening_words
from safari.trajectory import Entry, LabelledRun, Run, Skipped, Step, Unreadable

LAYOUTS: tuple[Layout, ...] = (Harbor(), TerminalBench(), SweBench())
_NO_LOG = "the trial left no log that safari can read"

ReadLog = Callable[[Log], Iterator[Entry]]


def is_trial(folder: str) -> bool:
    try:
        return any(layout.is_trial(_absolute(folder)) for layout in LAYOUTS)
    except OSError:
        return False  # the search then meets the same error, and names the file


def trial_entries(name: str, read_log: ReadLog) -> list[Entry] | None:
    """The runs that a file or a folder of a job stands for. None if it is no part of a job."""
    path = _absolute(name)
    try:
        for layout in LAYOUTS if name and path.exists() else ():
            if (trials := layout.trials_in(path)) is not None:
                entries = [_entry(trial, layout, name, read_log) for trial in trials]
                for entry in entries:
                    entry.run.shares_file = len(entries) > 1
                return entries
    except MissingTrials as error:
        return [Skipped(Run([], path=name), reason=f"{name}: {error}")]
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from error
    return None


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(name))  # noqa: PTH100 (links are kept, as a layout goes by names)


def _entry(trial: Trial, layout: Layout, path: str, read_log: ReadLog) -> Entry:
    entry = _logged_run(trial, read_log) or _lost_run(trial, layout, path)
    run = entry.run
    run.path, run.id, run.task = path, trial.name, trial.task or run.task
    run.model = run.model or trial.model
    if isinstance(entry, LabelledRun) and trial.exception:
        add_ending(run, run.stop_reason)  # the log's own, which often says more
        add_ending(run, trial.exception)
        run.steps[-1].time = run.steps[-1].time or trial.ended_at
    if trial.doubt:
        run.warnings.append(f"{path}: {trial.doubt}")
    _label(entry, trial)
    return entry


def _logged_run(trial: Trial, read_log: ReadLog) -> Entry | None:
    """A damaged log gives way to another copy of the same steps, if there is one."""
    damaged: Unreadable | None = None
    for log in trial.logs:
        try:
            runs = [each for each in read_log(log) if isinstance(each, LabelledRun)]
        except InputError as error:
            is_blank = isinstance(error, NotALog) or not log.path.stat().st_size
            if log.is_certain and not is_blank:
                damaged = damaged or Unreadable(Run([]), message=str(error))
            continue
        if runs:
            runs[0].run.log_path = str(log.path)
            if damaged:
                runs[0].run.warnings.append(f"{damaged.message}. {log.path.name} was read in its place")
            if len(runs) > 1:
                _lose(runs[0].run, f"{log.path}: only the first of its {len(runs):,} runs is the trial's")
            return runs[0]
    return damaged


def _lost_run(trial: Trial, layout: Layout, path: str) -> LabelledRun:
    """It still counts, with its outcome. Its one step says what is known."""
    why = Ungraded.NEVER_STARTED if _never_started(trial) else _NO_LOG
    step = Step(0, "system", "system", f"{why.capitalize()}.")
    digest = hashlib.sha256(f"{trial.name}\n{trial.exception}".encode(errors="replace")).hexdigest()
    run = Run([step], format=layout.name, sha256=digest, is_lost=True)
    place = path if Path(path).is_dir() else f"{path}#{trial.name}"
    _lose(run, f"{place}: {why}" + (f" ({opening_words(trial.exception)})" if trial.exception else ""))
    return LabelledRun(run)


def _lose(run: Run, message: str) -> None:
    run.warnings.append(message)
    run.losses.append(message)


def _never_started(trial: Trial) -> bool:
    """Of one with no log."""
    if trial.has_started or not (trial.is_void and trial.exception):
        return False
    return not is_provider_error(trial.exception)


def _label(entry: Entry, trial: Trial) -> None:
    run, error = entry.run, trial.exception or trial.grader_error
    labels = replace(
        entry.labels,
        passed=trial.reward == 1 if trial.reward in (0, 1) else None,  # partial credit is no outcome
        reward=trial.reward,
        task_key=trial.task_id,
        agent_model=run.model,
        grader_log=trial.grader_log,
        graded=True,
        outcome_reason=error and opening_words(error),
    )
    if not trial.is_void:
        entry.labels = settled(run, labels)
    elif run.is_lost and _never_started(trial):
        entry.labels = not_graded(labels, Ungraded.NEVER_STARTED, error or "")
    elif not (shown := settled(run, replace(labels, passed=None, reward=None))).graded:
        entry.labels = shown  # the logs say more than the harness does
    elif trial.grader_error:
        entry.labels = not_graded(labels, Ungraded.GRADER_FAILED, trial.grader_error)
    else:
        entry.labels = not_graded(labels, Ungraded.NO_REWARD, error or "it was stopped, or is still running")
