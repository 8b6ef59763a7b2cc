from functools import partial
from pathlib import Path

import typer

from safari.cli.output import BatchOutput
from safari.commands.check import CheckOptions
from safari.errors import UsageError


def check(options: CheckOptions, output: BatchOutput) -> None:
    """Hold runs against a file of checks, and exit with 1 if any is broken.

    Only a check that is a question needs a model. A check that cannot be worked out exits with 3.
    """
    from safari.checks.engine import check_run, model_for
    from safari.checks.file import load_checks
    from safari.checks.result import CheckResult, Unused
    from safari.cli.driver import drive
    from safari.reports.terminal.check import ChecksView
    from safari.reports.terminal.console import warn

    checks = Path(options.checks)
    loaded = load_checks(checks)
    if any(report and report.resolve() == checks.resolve() for report in output.files):
        raise UsageError(f"{checks} holds the checks, and would be overwritten")
    opened, client = model_for(loaded, options.model_settings), None
    if opened:
        from safari.llm.client import Client

        client = opened if isinstance(opened, Client) else None
    unused = Unused(loaded)

    def gate(result: CheckResult) -> bool:  # the one place that sees every result, whatever the output
        unused.add(result)
        return bool(result.violations)

    work = partial(check_run, checks=loaded, model=opened, mask=options.masking)
    try:
        drive(options.batch(options.run, work, gate=gate, client=client), ChecksView(), output)
    except typer.Exit:
        for warning in () if output.quiet else unused.warnings():
            warn(warning)
        raise
