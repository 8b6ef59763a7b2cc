"""`safari bench curves`."""

import typer

from safari.cli.bench.output import BenchOutput
from safari.commands.bench import curves as command
from safari.errors import ExitCode


def curves(options: command.CurvesBenchOptions, shown: BenchOutput) -> None:
    """Measure how well a model reads risk curves or other series, beside chance."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_curves import print_benchmark
    from safari.reports.terminal.console import new_console

    result = command.curves(options, shown.counting)
    shown.warn(result.warnings)
    if shown.as_json:
        print_json(result.to_json())
    else:
        print_benchmark(new_console(), result)
    raise typer.Exit(ExitCode.OK if result.status == "ok" else ExitCode.INCONCLUSIVE)
