"""`safari bench shots`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from safari.cli.bench.output import BenchOutput
from safari.commands.bench import shots as command
from safari.errors import ExitCode


def shots(
    options: command.ShotsBenchOptions,
    shown: BenchOutput,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw to a .png, .svg or .pdf.")] = None,
) -> None:
    """Test what two kinds of example in a prompt teach a model, by their counts and order."""
    from safari.reports.json_lines import print_json
    from safari.reports.shots_plot import check_plot, save_plot
    from safari.reports.terminal.bench_shots import print_shots
    from safari.reports.terminal.console import new_console

    if plot:
        check_plot(plot)
    result = command.shots(options, shown.counting)
    shown.warn(result.warnings)
    if shown.as_json:
        print_json(result.to_json())
    else:
        print_shots(new_console(), result)
    if plot and result.answers:
        save_plot(result, plot)
    raise typer.Exit(ExitCode.INCONCLUSIVE if result.reason else ExitCode.OK)
