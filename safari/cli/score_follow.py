"""`safari score --follow`."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from typing import NoReturn

import typer

from safari.cli.flags.common import BatchOptions, InputOptions
from safari.errors import ExitCode, InputError, UsageError
from safari.masking import masker
from safari.reports.json_lines import print_json
from safari.reports.terminal.console import complain, new_console, warn
from safari.reports.terminal.score import print_alarm, print_progress, print_risk
from safari.results import Failure, Outcome, RunInfo, worst
from safari.scoring.engine import ScoreOptions
from safari.scoring.follow import follow
from safari.scoring.result import RiskResult


def watch(
    paths: Sequence[str],
    options: ScoreOptions,
    inputs: InputOptions,
    batch: BatchOptions,
    fail_above: float | None,
    idle: float | None,
) -> NoReturn:
    """Report the alarm when it sounds and each run's result at its end. A tripped gate ends the watch."""
    _check(paths, batch)
    console, is_shown = new_console(), not (batch.as_json or batch.quiet)
    mask = masker(options.redact)
    warn_once = cache(lambda message: None if batch.quiet else warn(mask(message)))
    latest: Outcome[RiskResult] | None = None
    codes: list[ExitCode] = []
    updates = follow(
        paths[0],
        inputs.for_reader(),
        options,
        fail_above=fail_above,
        idle=idle,
        on_unreadable=lambda error: warn_once(f"{error}; waiting"),
    )

    def end(outcome: Outcome[RiskResult]) -> None:
        codes.append(outcome.exit_code)
        if outcome.failure:
            complain(outcome.failure.message)
        if batch.as_json:
            print_json(({} if outcome.failure else {"event": "end"}) | outcome.to_json())
        elif is_shown and outcome.result:
            console.print()
            print_risk(console, outcome.run, outcome.result)

    failure = InputError(f"{paths[0]}: stopped before a step could be read")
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
            if batch.as_json and update.is_new_alarm:
                print_json({"event": "alarm"} | outcome.to_json())
            if is_shown and update.is_new_alarm:
                print_alarm(console, outcome.result)
    end(latest or Outcome(RunInfo(paths[0]), failure=Failure.of(failure)))
    raise typer.Exit(worst(*codes))


def _check(paths: Sequence[str], batch: BatchOptions) -> None:
    if len(paths) != 1:
        raise UsageError("--follow watches one log")
    for field in fields(batch):
        if (
            field.name not in ("as_json", "quiet", "jobs", "scheduler", "full", "list_skipped")
            and getattr(batch, field.name) != field.default
        ):
            raise UsageError(f"--follow cannot be used with --{field.name.replace('_', '-')}")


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
