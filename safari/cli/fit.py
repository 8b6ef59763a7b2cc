from dataclasses import asdict

from safari.cli.output import QuietOutput
from safari.commands import fit as command


def fit(options: command.FitOptions, shown: QuietOutput) -> None:
    """Fit the risk score to your own passed and failed runs."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_risk import print_fit
    from safari.reports.terminal.console import new_console, warn

    fitted = command.fit(options)
    if not shown.quiet:
        for warning in fitted.warnings:
            warn(warning)
    if shown.as_json:
        print_json(asdict(fitted))
    elif not shown.quiet:
        print_fit(new_console(), fitted)
