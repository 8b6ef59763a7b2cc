"""`safari bench risk`."""

from dataclasses import asdict

from safari.cli.bench.output import BenchOutput
from safari.commands.bench import risk as command


def risk(options: command.RiskBenchOptions, shown: BenchOutput) -> None:
    """Measure the risk score on runs with known outcomes, beside run length and plain TRACER."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_risk import print_bench
    from safari.reports.terminal.console import new_console

    result = command.risk(options)
    shown.warn(result.warnings)
    if shown.as_json:
        print_json(asdict(result))
    else:
        print_bench(new_console(), result)
