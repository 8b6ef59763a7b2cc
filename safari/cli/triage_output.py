"""What `causes` and `compare` share: one result for a whole batch, and its way out."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from typer import Exit

from safari.cli.output import ReportOutput
from safari.commands.declaring import PathLike

if TYPE_CHECKING:
    from safari.triage.collection import Collection
    from safari.triage.compare_result import VersionComparison
    from safari.triage.result import Causes

_MOST_NAMED = 3


def check_reports(output: ReportOutput, *inputs: PathLike | None) -> None:
    """Refuse, before any work, a report that cannot be written or would replace an input."""
    if output.files:
        from safari.reports.destinations import check_destinations

        check_destinations(output.files, [Path(path) for path in inputs if path])


@contextmanager
def watching(paths: Sequence[PathLike], output: ReportOutput) -> Iterator[Callable[[str], None] | None]:
    """Show progress if standard error is a terminal, and give the function that counts a run."""
    from safari.readers import find_files
    from safari.reports.terminal.progress import Progress

    if output.quiet or not sys.stderr.isatty():
        yield None
        return
    progress = Progress(lambda: sum(1 for _ in find_files(paths)))
    with progress.showing():
        yield progress.count


def page_writer(output: ReportOutput) -> "Callable[[Causes | VersionComparison, Collection], None] | None":
    """The page holds the runs themselves, so it is written while they are still at hand."""
    if not output.html:
        return None
    from safari.reports.html.triage_pages import write_triage_page

    return partial(write_triage_page, output.html)


def finish(result: "Causes | VersionComparison", output: ReportOutput, show: Callable[[], None]) -> NoReturn:
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import complain, note, warn
    from safari.reports.wording import count

    for message, runs in Counter(error.line for error in result.errors).items():
        complain(message if runs == 1 else f"{message} ({runs} runs)")
    for warning in () if output.quiet else result.warnings:
        warn(warning)
    if output.as_json:
        print_json(result.to_json())
    elif not output.quiet:
        show()
    if output.junit or output.markdown:
        from safari.reports.triage_files import write_reports

        write_reports(result, output.junit, output.markdown)
    if (files := [skip["path"] for skip in result.skipped]) and not output.quiet:
        names = ", ".join(files[:_MOST_NAMED]) + (", …" if len(files) > _MOST_NAMED else "")
        note(f"Passed over {count(len(files), 'file')} with no run to read: {names}")
    if (output.quiet or output.as_json) and (result.gate_tripped or result.reason):
        note("the gate tripped" if result.gate_tripped else f"inconclusive: {result.reason}")
    raise Exit(result.exit_code)
