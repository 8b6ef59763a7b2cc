import typer

from safari.cli.output import JsonOutput
from safari.commands import pin as command


def pin(options: command.PinOptions, shown: JsonOutput) -> None:
    """Turn a fault into a check that the failing run breaks and passing runs keep.

    A model is asked only if code finds no check. Exits with 3 if there is none.
    """
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.pin import print_pin
    from safari.results import Outcome

    run, result = command.pin(options)
    outcome = Outcome(run, result, warnings=result.warnings)
    for warning in outcome.warnings:
        warn(warning)
    if shown.as_json:
        print_json(outcome.to_json())
    else:
        print_pin(new_console(), run, result)
    raise typer.Exit(outcome.exit_code)
