from pathlib import Path

import typer

from safari.cli.output import BatchOutput
from safari.commands import check as command
from safari.errors import UsageError


def check(options: command.CheckOptions, output: BatchOutput) -> None:
    """Hold runs against a file of checks, and exit with 1 if any is broken.

    Only a check that is a question needs a model. An undecided check exits with 3.
    """
    from safari.cli.driver import drive
    from safari.reports.terminal.check import ChecksView
    from safari.reports.terminal.console import warn

    if Path(options.checks).resolve() in (report.resolve() for report in output.files):
        raise UsageError(f"{options.checks} holds the checks, and would be overwritten")
    batch, coverage = command.check(options)
    try:
        drive(batch, ChecksView(), output)
    except typer.Exit:
        if not output.quiet:
            for warning in coverage.warnings():
                warn(warning)
        raise
