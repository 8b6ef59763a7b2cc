"""`safari pin`."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from safari.cli.flags.common import AsJson, InputOptions, LabelsFile, Redact
from safari.cli.flags.model import ModelOptions
from safari.errors import UsageError
from safari.masking import Mask

if TYPE_CHECKING:
    from safari.datasets.labels import LabelTable
    from safari.readers import ReadOptions
    from safari.trajectory import LabelledRun


def pin(
    paths: Annotated[list[str], Argument(metavar="RUN", help="The failing run's log.")],
    *,
    step: Annotated[int, Option(metavar="N", help="The step that was wrong, as `show` numbers it.")],
    passing: Annotated[
        list[str],
        Option(metavar="PATH...", help="Runs that must keep the check. Those marked as failed are left out."),
    ],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Add the check to this file of checks.")
    ] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="Your own name for the check.")] = None,
    choose: Annotated[int, Option(min=1, metavar="N", help="Take the Nth of the checks found.")] = 1,
    labels: LabelsFile = None,
    jobs: Annotated[int, Option(min=1, metavar="N", help="How many passing runs to work on at once.")] = 1,
    as_json: AsJson = False,
    redact: Redact = True,
    model: ModelOptions,
    inputs: InputOptions,
) -> None:
    """Turn a fault into a check that the failing run breaks and passing runs keep.

    A model is asked only if code finds no check. Exits with 3 if there is none.
    """
    from safari.checks import pinning
    from safari.checks.passing import PassingRuns
    from safari.datasets.labels import read_labels
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.pin import print_pin
    from safari.results import Outcome, RunInfo

    # An option takes one value, so in `--passing a b` the parser gives b to the argument.
    path, passing = paths[0], [*passing, *paths[1:]]
    table, reading = read_labels(labels) if labels else None, inputs.for_reader()
    failing = _failing_run(path, reading, table)
    others = PassingRuns(
        passing, RunInfo.of(failing), replace(reading, run_id=None), table, jobs, Mask(is_on=redact)
    )
    options = pinning.PinOptions(None if str(output) == "-" else output, name, choose, Mask(is_on=redact))
    result = pinning.pin(failing, step, others, options, pinning.client_for(model.settings()))
    warnings = (*failing.run.warnings, *result.warnings)
    outcome = Outcome(RunInfo.of(failing), result, warnings=tuple(map(Mask(is_on=redact), warnings)))
    for warning in outcome.warnings:
        warn(warning)
    if as_json:
        print_json(outcome.to_json())
    else:
        print_pin(new_console(), outcome.run, result)
    raise typer.Exit(outcome.exit_code)


def _failing_run(path: str, reading: "ReadOptions", table: "LabelTable | None") -> "LabelledRun":
    from safari.readers import read_paths

    first, *others = islice(read_paths([path], reading), 4)
    if others:
        ids = ", ".join(each.run.id for each in (first, *others))
        raise UsageError(f"{path} has several runs: name the failing one with --run, such as {ids}")
    return table.apply(first) if table else first
