from typing import Annotated

from typer import Option

from safari.cli.output import BatchOutput
from safari.commands import investigate as command
from safari.errors import UsageError


def investigate(
    options: command.InvestigateOptions,
    output: BatchOutput,
    fail_on: Annotated[
        command.FailOn | None,
        Option(help="Exit with 1 on a model's fault, a new cause, or a finding (no model needed)."),
    ] = None,
) -> None:
    """Name the step that made a run fail: with a model, or offline."""
    from safari.cli.driver import drive
    from safari.reports.terminal.investigate import FaultsView

    if options.dry_run and output.files:
        raise UsageError("--dry-run finds nothing to put in --junit, --markdown or --html")
    drive(command.investigate(options, fail_on), FaultsView(options.max_cost), output, options.task)
