from typer import Exit

from safari.cli.output import JsonOutput
from safari.commands import verify as command
from safari.errors import ExitCode


def verify(options: command.VerifyOptions, output: JsonOutput) -> None:
    """Re-check a report's hashes and quotes against the logs, offline."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console
    from safari.reports.terminal.verify import VerificationsView

    console, view, differs = new_console(), VerificationsView(), False
    for outcome in command.verify(options):
        differs |= outcome.gate_tripped
        if output.as_json:
            print_json(outcome.to_json())
        elif outcome.result:
            view.add(console, outcome.run, outcome.result)
    if not output.as_json:
        view.finish(console)
    raise Exit(ExitCode.GATE_TRIPPED if differs else ExitCode.OK)
