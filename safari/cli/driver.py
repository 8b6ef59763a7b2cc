"""Taking a command's runs through its engine to the output and the exit code."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NoReturn, TypeVar

import typer

from safari.batch.serial import outcomes
from safari.cli.options import BatchOptions, InputOptions
from safari.errors import ExitCode
from safari.reports.json_lines import print_json
from safari.reports.terminal import View, complain, new_console, warn
from safari.results import Outcome, Result, worst
from safari.trajectory import Run

R = TypeVar("R", bound=Result)


def drive(
    paths: Sequence[str],
    work: Callable[[Run], R],
    view: View[R],
    inputs: InputOptions,
    batch: BatchOptions,
    gate: Callable[[R], bool] | None = None,
) -> NoReturn:
    """Run `work`, which must be picklable, on every run; then exit with the worst code."""
    console, code = new_console(), ExitCode.OK
    outcome: Outcome[R]
    for outcome in outcomes(paths, work, inputs.for_reader()):
        if gate and outcome.result is not None:
            outcome = replace(outcome, gate_tripped=gate(outcome.result))
        code = worst(code, outcome.exit_code)
        if outcome.failure:
            complain(outcome.failure.message)
        for warning in () if batch.quiet else outcome.warnings:
            warn(warning)
        if batch.as_json:
            print_json(outcome.to_json())
        elif outcome.result is not None and not batch.quiet:
            view.add(console, outcome.run, outcome.result)
    if not (batch.as_json or batch.quiet):
        view.finish(console)
    raise typer.Exit(code)
