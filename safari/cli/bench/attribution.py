"""`safari bench attribution`."""

import typer

from safari.cli.bench.output import BenchOutput
from safari.commands.bench import attribution as command
from safari.errors import ExitCode


def attribution(options: command.AttributionBenchOptions, shown: BenchOutput) -> None:
    """Measure how often the labelled step is found, beside guessing and the paper's baselines."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_attribution import print_legend, print_set
    from safari.reports.terminal.console import complain, new_console

    measured = command.attribution(options, shown.counting)
    console, code = new_console(), ExitCode.OK
    shown.warn(measured.warnings)
    for report in measured.reports:
        shown.warn(report.warnings)
        if report.error:
            complain(report.error)
            code = ExitCode.PROVIDER_FAILED
        if shown.as_json:
            print_json(report.to_json() | {"warnings": [*measured.warnings, *report.warnings]})
        else:
            print_set(console, report)
    if not shown.as_json:
        print_legend(console)
    raise typer.Exit(code)
