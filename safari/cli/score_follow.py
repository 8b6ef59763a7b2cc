"""`safari score --follow`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NoReturn

import typer

from safari.cli.output import BatchOutput
from safari.commands.score import ScoreOptions
from safari.errors import ExitCode, InputError, UsageError
from safari.reports.json_lines import print_json
from safari.reports.terminal.console import complain, new_console, warn
from safari.reports.terminal.score import print_alarm, print_progress, print_risk
from safari.results import Failure, Outcome, RunInfo, worst
from safari.scoring.follow import follow
from safari.scoring.result import RiskResult


def watch(
    options: ScoreOptions, output: BatchOutput, fail_above: float | None, idle: float | None
) -> NoReturn:
    """Report the alarm when it sounds and each run's result at its end. A tripped gate ends the watch."""
    path = _followed_path(options, output)
    console, is_shown = new_console(), not (output.as_json or output.quiet)
    mask = options.masking
    warn_once = cache(lambda message: None if output.quiet else warn(mask(message)))
    latest: Outcome[RiskResult] | None = None
    codes: list[ExitCode] = []
    updates = follow(
        path,
        options.reading,
        options.settings(),
        fail_above=fail_above,
        idle=idle,
        on_unreadable=lambda error: warn_once(f"{error}; waiting"),
    )

    def end(outcome: Outcome[RiskResult]) -> None:
        codes.append(outcome.exit_code)
        if outcome.failure:
            complain(outcome.failure.message)
        if output.as_json:
            print_json(({} if outcome.failure else {"event": "end"}) | outcome.to_json())
        elif is_shown and outcome.result:
            console.print()
            print_risk(console, outcome.run, outcome.result)

    failure = InputError(f"{path}: stopped before a step could be read")
    with _until_interrupted():
        for update in updates:
            outcome = update.outcome
            for warning in outcome.warnings:
                warn_once(warning)
            if update.is_over or outcome.result is None:
                end(outcome)
                continue
            latest = outcome
            if is_shown and update.has_grown:
                print_progress(console, outcome.result)
            if output.as_json and update.is_new_alarm:
                print_json({"event": "alarm"} | outcome.to_json())
            if is_shown and update.is_new_alarm:
                print_alarm(console, outcome.result)
    end(latest or Outcome(RunInfo(path), failure=Failure.of(failure)))
    raise typer.Exit(worst(*codes))


def _followed_path(options: ScoreOptions, output: BatchOutput) -> str:
    path, *others = options.sources(options.given_or_last(options.run))
    if others or not isinstance(path, str):
        raise UsageError("--follow watches one log")
    for_batches = {
        "only-failed": options.only_failed,
        "labels": options.labels,
        "junit": output.junit,
        "markdown": output.markdown,
        "html": output.html,
    }
    if given := [flag for flag, value in for_batches.items() if value]:
        raise UsageError(f"--follow cannot be used with --{given[0]}")
    return path


@contextmanager
def _until_interrupted() -> Iterator[None]:
    """Ctrl-C, or a supervisor's SIGTERM, is the ordinary way to end a watch."""
    is_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        yield
    except KeyboardInterrupt:
        pass
    finally:
        if is_main:
            signal.signal(signal.SIGTERM, before)
