"""`safari check`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from safari.cli.flags.common import BatchOptions, InputOptions, Paths, Redact
from safari.cli.flags.model import ModelOptions
from safari.errors import UsageError


def check(
    paths: Paths,
    *,
    checks: Annotated[Path, Option(metavar="FILE", help="The checks, as `pin` writes them.")] = Path(
        "checks.toml"
    ),
    model: ModelOptions,
    inputs: InputOptions,
    batch: BatchOptions,
    redact: Redact = True,
) -> None:
    """Hold runs against a file of checks, and exit with 1 if any is broken.

    Only a check that is a question needs a model. A check that cannot be worked out exits with 3.
    """
    from safari.cli.driver import drive
    from safari.reports.terminal.check import ChecksView
    from safari.reports.terminal.console import warn
    from safari.triage.checks.engine import check_run, model_for
    from safari.triage.checks.file import load_checks
    from safari.triage.checks.result import CheckResult, Unused

    loaded = load_checks(checks)
    if any(
        report and report.resolve() == checks.resolve()
        for report in (batch.junit, batch.markdown, batch.html)
    ):
        raise UsageError(f"{checks} holds the checks, and would be overwritten")
    opened, client = model_for(loaded, model.settings()), None
    if opened:
        from safari.llm.client import Client

        client = opened if isinstance(opened, Client) else None
    unused = Unused(loaded)

    def gate(result: CheckResult) -> bool:  # the one place that sees every result, whatever the output
        unused.add(result)
        return bool(result.violations)

    work = partial(check_run, checks=loaded, model=opened, redact=redact)
    try:
        drive(paths, work, ChecksView(), inputs, batch, gate, client=client, redact=redact)
    except typer.Exit:
        for warning in () if batch.quiet else unused.warnings():
            warn(warning)
        raise
