"""Taking a command's runs through its engine to the outputs and the exit code."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NoReturn

import typer

from safari.batch.job import Job, Work
from safari.batch.stream import Batch
from safari.cli.flags.common import BatchOptions, InputOptions
from safari.cli.printer import Printer
from safari.errors import ExitCode
from safari.readers import find_files
from safari.reports.terminal.console import View
from safari.reports.terminal.progress import Progress
from safari.results import Outcome, R, Result, Skip, worst
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.llm.client import Client
    from safari.reports.files import Report


# By flag. Each is imported only if it is asked for, as Jinja is slow to load.
_REPORTS = {
    "junit": "safari.reports.junit:JUnitReport",
    "markdown": "safari.reports.markdown:MarkdownReport",
    "html": "safari.reports.html.report:HtmlReport",
}


def drive(
    paths: Sequence[str],
    work: Work[R],
    view: View[R],
    inputs: InputOptions,
    options: BatchOptions,
    gate: Callable[[R], bool] | None = None,
    *,
    client: "Client | None" = None,
    redact: bool = True,
    reads_masked: bool = False,
) -> NoReturn:
    """Run `work`, which must be picklable and may call `client`, on every run; exit with the worst code.

    `reads_masked` says that the work sees only masked text, so runs can be masked before a cluster gets them.
    """
    attach = partial(_page_data, redact=redact) if options.html else None
    job = Job(work, inputs.for_reader(), options.only_failed, options.label_table, attach)
    batch = Batch(paths, job, gate, redact)
    printer, code = Printer(view, options), ExitCode.OK
    is_watched = sys.stderr.isatty() and not options.quiet
    progress = Progress(lambda: sum(1 for _ in find_files(paths))) if is_watched else None
    with ExitStack() as stack:
        reports = {
            path: stack.enter_context(closing(kind(view.command, redact)))
            for path, kind in _report_kinds(options, paths)
        }
        pool = batch.open_pool(options.jobs, options.scheduler, client, reads_masked=reads_masked)
        events = batch.events(pool, chunked=client is None)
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


def _page_data(run: Run, result: Result, redact: bool) -> bytes:
    """Every run's page has a risk curve, whichever command made it, so the worker scores the run too."""
    from safari.judging.subject import PAIRS
    from safari.reports.html.run_data import page_data
    from safari.scoring.engine import ScoreOptions, score
    from safari.scoring.result import RiskResult

    risk = result if isinstance(result, RiskResult) else None
    if risk is None and run.format != PAIRS:
        risk = score(run, ScoreOptions(redact=False))  # only its numbers are used
    return page_data(run, result, risk, redact)


def _report_kinds(options: BatchOptions, logs: Sequence[str]) -> list[tuple[Path, type["Report"]]]:
    wanted = [(path, kind) for flag, kind in _REPORTS.items() if (path := getattr(options, flag))]
    if wanted:
        from safari.reports.destinations import check_destinations

        check_destinations((path for path, _ in wanted), [*logs, *filter(None, [options.labels])])
    return [(path, resolve_name(kind)) for path, kind in wanted]
