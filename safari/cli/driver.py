"""Taking a command's runs through its engine to the outputs and the exit code."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NoReturn

import typer

from safari.batch.stream import Batch
from safari.cli.output import BatchOutput
from safari.cli.printer import Printer
from safari.errors import ExitCode
from safari.masking import NO_MASK, Mask
from safari.readers import find_files
from safari.reports.terminal.console import View
from safari.reports.terminal.progress import Progress
from safari.results import Outcome, R, Result, Skip, worst
from safari.trajectory import Labels, Run

if TYPE_CHECKING:
    from safari.reports.files import Report


# By flag. Each is imported only if it is asked for, as Jinja is slow to load.
_REPORTS = {
    "junit": "safari.reports.junit:JUnitReport",
    "markdown": "safari.reports.markdown:MarkdownReport",
    "html": "safari.reports.html.report:HtmlReport",
}


def drive(batch: Batch[R], view: View[R], output: BatchOutput, task: str | None = None) -> NoReturn:
    """Show and write each outcome, and exit with the worst code. `task` takes the place of the log's."""
    mask, paths = batch.job.mask, batch.paths
    if output.html:
        batch.job = replace(batch.job, attach=partial(_page_data, mask=mask, task=task))
    inputs = [*paths, batch.job.labels.path] if batch.job.labels else paths
    printer, code = Printer(view, output), ExitCode.OK
    is_watched = sys.stderr.isatty() and not output.quiet
    progress = Progress(lambda: sum(1 for _ in find_files(paths))) if is_watched else None
    with ExitStack() as stack:
        reports = {
            path: stack.enter_context(closing(kind(view.command, mask)))
            for path, kind in _report_kinds(output, inputs)
        }
        events = batch.events()
        with closing(events), closing(printer), progress.showing() if progress else nullcontext():
            for event in events:
                with progress.pausing() if progress and printer.may_print(event) else nullcontext():
                    printer.add(event)
                if isinstance(event, Outcome):
                    code = worst(code, event.exit_code)
                    if progress:
                        progress.count(event.run.path)
                    for report in reports.values():
                        report.add(event)
                elif isinstance(event, Skip):
                    for report in reports.values():
                        report.skip(event)
        for path, report in reports.items():
            report.write(path)
    printer.finish(batch)
    raise typer.Exit(code)


def _page_data(run: Run, result: Result, labels: Labels | None, mask: Mask, task: str | None) -> bytes:
    """Every run's page has a risk curve, whichever command made it, so the worker scores the run too."""
    from safari.judging.subject import PAIRS
    from safari.reports.html.run_data import page_data
    from safari.scoring.engine import ScoreSettings, score
    from safari.scoring.result import RiskResult

    risk = result if isinstance(result, RiskResult) else None
    if risk is None and run.format != PAIRS:
        risk = score(run, ScoreSettings(mask=NO_MASK))  # only its numbers are used
    return page_data(
        replace(run, task=task or run.task), result, risk, mask, labels.grader_log if labels else None
    )


def _report_kinds(output: BatchOutput, inputs: Sequence[str]) -> list[tuple[Path, type["Report"]]]:
    wanted = [(path, kind) for flag, kind in _REPORTS.items() if (path := getattr(output, flag))]
    if wanted:
        from safari.reports.destinations import check_destinations

        check_destinations((path for path, _ in wanted), inputs)
    return [(path, resolve_name(kind)) for path, kind in wanted]
