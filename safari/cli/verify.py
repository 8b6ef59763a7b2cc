from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from safari.cli.flags.common import AsJson, FieldMap, Format
from safari.errors import ExitCode, InputError


def verify(
    report: Annotated[Path, Argument(metavar="REPORT", help="The output of `investigate --json`.")],
    root: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where the report's paths start. Default: here, or beside it."),
    ] = None,
    log: Annotated[str | None, Option(metavar="FILE", help="The log, if it was piped in or renamed.")] = None,
    format: Format = None,
    field_map: FieldMap = None,
    as_json: AsJson = False,
) -> None:
    """Re-check a report's hashes and quotes against the logs, offline."""
    from safari.investigation.verify import Logs, verify_report
    from safari.readers import ReadOptions
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console
    from safari.reports.terminal.verify import VerificationsView

    logs = Logs([root] if root else [Path(), report.parent], ReadOptions(format, field_map), log)
    console, view, codes = new_console(), VerificationsView(), set()
    for outcome in verify_report(report, logs):
        codes.add(outcome.exit_code)
        if as_json:
            print_json(outcome.to_json())
        elif outcome.result:
            view.add(console, outcome.run, outcome.result)
    if not codes:
        raise InputError(f"{report}: it holds no results to check")
    if not as_json:
        view.finish(console)
    raise Exit(ExitCode.GATE_TRIPPED if ExitCode.GATE_TRIPPED in codes else ExitCode.OK)
