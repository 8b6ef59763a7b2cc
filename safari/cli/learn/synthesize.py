"""`safari learn synthesize`."""

from contextlib import nullcontext

from safari.cli.output import QuietOutput
from safari.commands.learn import synthesize as command


def synthesize(options: command.SynthesizeOptions, shown: QuietOutput) -> None:
    """Write test requests like those in your logs, with differential privacy.

    The unit of privacy is a run. Logs that cannot be read are left out without notice, since a notice would
    tell of them: try the logs with `safari score` first.
    """
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.progress import progress_as_lines
    from safari.reports.terminal.synthesize import print_synthesis

    with nullcontext() if shown.quiet else progress_as_lines():
        result = command.synthesize(options)
    for warning in () if shown.quiet else result.warnings:
        warn(warning)
    if shown.as_json:
        print_json(result.to_json())
    elif not shown.quiet:
        print_synthesis(new_console(), result)
