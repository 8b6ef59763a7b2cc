"""Taking a command's runs through its engine to the outputs and the exit code."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NoReturn

import typer
from rich.console import Console

from safari.batch.job import Job, Work
from safari.batch.stream import Batch
from safari.cli.options import BatchOptions, InputOptions
from safari.errors import ExitCode
from safari.readers import find_files
from safari.reports.json_lines import print_json
from safari.reports.terminal.console import View, complain, new_console, note, warn
from safari.reports.terminal.progress import Progress
from safari.reports.wording import count
from safari.results import Outcome, R, Result, worst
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
) -> NoReturn:
    """Run `work`, which must be picklable and may call `client`, on every run; exit with the worst code."""
    attach = partial(_page_data, redact=redact) if options.html else None
    job = Job(work, inputs.for_reader(), options.only_failed, options.label_table, attach)
    batch = Batch(paths, job, gate, redact)
    console, code = new_console(), ExitCode.OK
    is_watched = sys.stderr.isatty() and not options.quiet
    progress = Progress(lambda: sum(1 for _ in find_files(paths))) if is_watched else None
    with ExitStack() as stack:
        reports = {
            path: stack.enter_context(closing(kind(view.command, redact)))
            for path, kind in _report_kinds(options, paths)
        }
        pool = batch.open_pool(options.jobs, options.scheduler, client)
        outcomes = batch.outcomes(pool, chunked=client is None)
        with closing(outcomes), progress.showing() if progress else nullcontext():
            for outcome in outcomes:
                code = worst(code, outcome.exit_code)
                with progress.finishing(outcome.run.path) if progress else nullcontext():
                    _print(outcome, view, console, options)
                for report in reports.values():
                    report.add(outcome)
        for path, report in reports.items():
            report.write(path)
    if not (options.as_json or options.quiet):
        view.finish(console)
    if not options.quiet:
        _note_skipped(batch)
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
        from safari.reports.files import check_destinations

        check_destinations((path for path, _ in wanted), logs)
    return [(path, resolve_name(kind)) for path, kind in wanted]


def _print(outcome: Outcome[R], view: View[R], console: Console, options: BatchOptions) -> None:
    if outcome.failure:
        view.errors += 1
        where, message = outcome.run.name, outcome.failure.message
        complain(message if outcome.run.path in message or outcome.run.id is None else f"{where}: {message}")
    for warning in () if options.quiet else outcome.warnings:
        warn(warning)
    if options.as_json:
        print_json(outcome.to_json())
    elif outcome.result is not None and not options.quiet:
        view.add(console, outcome.run, outcome.result)
    if outcome.gate_tripped and (options.quiet or options.as_json):
        note(f"{outcome.run.name}: the gate tripped")


def _note_skipped(batch: Batch[R]) -> None:
    if files := batch.skipped["not a log"]:
        note(f"Passed over {count(files, 'file')}: hidden, written by safari, or with no run of their own.")
    if runs := batch.skipped["passed"]:
        note(f"Skipped {count(runs, 'passing run')}.")
    elif batch.job.only_failed:
        note("--only-failed skipped nothing: no file or label says that its run passed.")
