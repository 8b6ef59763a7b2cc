"""`safari score --follow`."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from typing import NoReturn

import typer

from safari.cli.options import BatchOptions, InputOptions
from safari.errors import InputError, UsageError
from safari.masking import masker
from safari.reports.json_lines import print_json
from safari.reports.terminal.console import new_console, warn
from safari.reports.terminal.score import print_alarm, print_progress, print_risk
from safari.results import Failure, Outcome, RunInfo
from safari.scoring.engine import ScoreOptions
from safari.scoring.follow import follow


def watch(
    paths: Sequence[str],
    options: ScoreOptions,
    inputs: InputOptions,
    batch: BatchOptions,
    fail_above: float | None,
    idle: float | None,
) -> NoReturn:
    """Report the alarm when it sounds and the result at the end. A tripped gate ends the watch."""
    _check(paths, batch)
    console, is_shown = new_console(), not (batch.as_json or batch.quiet)
    mask = masker(options.redact)
    warn_once = cache(lambda message: None if batch.quiet else warn(mask(message)))
    latest = None
    updates = follow(
        paths[0],
        inputs.for_reader(),
        options,
        fail_above=fail_above,
        idle=idle,
        on_unreadable=lambda error: warn_once(f"{error}; waiting"),
    )
    with _until_interrupted():
        for latest in updates:
            for warning in latest.outcome.warnings:
                warn_once(warning)
            if is_shown and latest.has_grown:
                print_progress(console, latest.result)
            if batch.as_json and latest.is_new_alarm:
                print_json({"event": "alarm"} | latest.outcome.to_json())
            if is_shown and latest.is_new_alarm:
                print_alarm(console, latest.result)
    if latest is None:
        error = InputError(f"{paths[0]}: stopped before a step could be read")
        if batch.as_json:
            print_json(Outcome(RunInfo(paths[0]), failure=Failure.of(error)).to_json())
        raise error
    if batch.as_json:
        print_json({"event": "end"} | latest.outcome.to_json())
    elif is_shown:
        console.print()
        print_risk(console, latest.outcome.run, latest.result)
    raise typer.Exit(latest.outcome.exit_code)


def _check(paths: Sequence[str], batch: BatchOptions) -> None:
    if len(paths) != 1:
        raise UsageError("--follow watches one log")
    for field in fields(batch):
        if (
            field.name not in ("as_json", "quiet", "jobs", "scheduler")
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
