"""`safari bench judge`."""

import typer

from safari.cli.bench.output import BenchOutput
from safari.commands.bench import judge as command
from safari.errors import ExitCode


def judge(options: command.JudgeBenchOptions, shown: BenchOutput) -> None:
    """Correlate the judge's scores with people's, beside a single rating and bigram overlap."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_judge import print_benchmark, print_summary
    from safari.reports.terminal.console import new_console

    measured = command.judge(options, shown.counting)
    console, reports = new_console(), []
    shown.warn(measured.warnings)
    for report in measured.reports:
        reports.append(report)
        shown.warn(report.warnings)
        if shown.as_json:
            print_json(report.to_json() | {"warnings": [*measured.warnings, *report.warnings]})
        else:
            print_benchmark(console, report)
    if not shown.as_json:
        print_summary(console, reports)
    raise typer.Exit(ExitCode.OK if all(one.status == "ok" for one in reports) else ExitCode.INCONCLUSIVE)
