"""`safari learn credit`."""

import sys
from contextlib import closing, nullcontext
from typing import Annotated, cast

from typer import Exit, Option

from safari.cli.output import QuietOutput
from safari.commands.learn import credit as command
from safari.errors import ExitCode


def credit(
    options: command.CreditOptions,
    shown: QuietOutput,
    full: Annotated[
        bool, Option("--full", help="List every run, and not only the first blamed ones.")
    ] = False,
) -> None:
    """Give each run its GRPO advantage, and put the blame on its decisive step.

    Runs are grouped by task. Blame moves only to a step that a --report of `replay --find` confirms, unless
    you give --trust. Otherwise every turn has its run's advantage.
    """
    from safari.readers import find_files
    from safari.reports.json_lines import JsonLines
    from safari.reports.terminal.credit import print_credits, print_problems
    from safari.reports.terminal.progress import Progress
    from safari.results import worst

    paths = cast(list[str], options.paths)
    is_watched = sys.stderr.isatty() and not shown.quiet
    progress = (
        Progress(lambda: sum(1 for _ in find_files(paths, options.reading.exclude))) if is_watched else None
    )
    with progress.showing() if progress else nullcontext():
        result = command.credit(options, progress.count) if progress else command.credit(options)
    print_problems(result, shown.quiet)
    if shown.as_json:
        with closing(JsonLines()) as lines:
            for skip in result.skipped:
                lines.add(skip)
            for outcome in result.outcomes:
                lines.add(outcome)
    elif result.runs and not shown.quiet:
        print_credits(result, options, full)
    raise Exit(worst(ExitCode.OK, *(outcome.exit_code for outcome in result.outcomes)))
