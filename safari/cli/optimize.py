import sys
from contextlib import nullcontext

import typer

from safari.cli.output import QuietOutput
from safari.commands import optimize as command
from safari.errors import ExitCode


def optimize(options: command.OptimizeOptions, shown: QuietOutput) -> None:
    """Improve a prompt from failed questions, or a judge's guidance from a stronger judge."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.optimize import print_optimization
    from safari.reports.terminal.progress import Progress

    is_watched = sys.stderr.isatty() and not shown.quiet
    with Progress(lambda: 1).showing() if is_watched else nullcontext():
        result = command.optimize(options, None if shown.quiet else warn)
    output, diff = options.output_file, options.diff_file
    if shown.as_json:
        print_json(result.to_json(str(output), str(diff)))
    elif not shown.quiet:
        print_optimization(new_console(), result, output, diff, options.masking)
    raise typer.Exit(ExitCode.INCONCLUSIVE if result.reason else ExitCode.OK)
