from dataclasses import replace

from safari.cli.output import BatchOutput, JsonOutput
from safari.commands import browse

_TERMINAL_LIMIT = 100


def search(options: browse.SearchOptions, output: JsonOutput) -> None:
    """Find a pattern in a run's steps."""
    from safari.cli.driver import drive
    from safari.reports.terminal.show import MatchesView

    if options.limit is None and not output.as_json:
        options = replace(options, limit=_TERMINAL_LIMIT)
    drive(browse.search(options), MatchesView(), BatchOutput(as_json=output.as_json))
