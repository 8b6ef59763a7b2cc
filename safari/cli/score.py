from typing import Annotated

from typer import Option

from safari.cli.output import BatchOutput
from safari.commands import score as command
from safari.errors import UsageError


def score(
    options: command.ScoreOptions,
    output: BatchOutput,
    fail_above: Annotated[
        float | None, Option(metavar="X", help="Exit with 1 if a run's risk is above X, from 0 to 1.")
    ] = None,
    follow: Annotated[bool, Option("--follow", help="Watch one growing log, and report its alarm.")] = False,
    idle: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Stop following after so long without a write.")
    ] = None,
) -> None:
    """Give the risk that each run failed, step by step. Needs no LLM."""
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise UsageError(f"--fail-above is a risk from 0 to 1, not {fail_above:g}")
    if idle is not None and not follow:
        raise UsageError("--idle needs --follow")
    if follow and options.request is not None:
        raise UsageError("--follow watches a whole log, so it rules out --request")
    if follow:
        from safari.cli.score_follow import watch

        watch(options, output, fail_above, idle)

    from safari.cli.driver import drive
    from safari.reports.terminal.score import RiskView

    drive(command.score(options, fail_above), RiskView(), output)
