from safari.cli.output import BatchOutput, JsonOutput
from safari.commands import browse
from safari.errors import UsageError


def show(options: browse.ShowOptions, output: JsonOutput) -> None:
    """Print a run's steps, numbered as the investigator sees them."""
    from safari.cli.driver import drive
    from safari.reports.terminal.show import ExcerptView, RequestsView

    if options.outline and output.as_json:
        raise UsageError("--outline is for reading; --json gives the steps whole")
    view = RequestsView() if options.requests else ExcerptView()
    drive(browse.show(options), view, BatchOutput(as_json=output.as_json))
