"""Taking a command's runs through its engine to the outputs and the exit code."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar

import typer
from rich.console import Console

from safari.batch.job import Job
from safari.batch.stream import Batch
from safari.cli.options import BatchOptions, InputOptions
from safari.datasets.labels import read_labels
from safari.errors import ExitCode, UsageError
from safari.masking import masker
from safari.readers import find_files
from safari.readers.bytes.source import JSON_SUFFIXES, PACKED_SUFFIXES
from safari.reports.documents import Document
from safari.reports.json_lines import print_json
from safari.reports.terminal.console import View, complain, count, new_console, note, warn
from safari.reports.terminal.progress import Progress
from safari.results import Outcome, Result, worst
from safari.storage import check_writable, replacing
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.batch.pools import Pool
    from safari.llm.client import Client

R = TypeVar("R", bound=Result)


def drive(
    paths: Sequence[str],
    work: Callable[[Run], R],
    view: View[R],
    inputs: InputOptions,
    options: BatchOptions,
    gate: Callable[[R], bool] | None = None,
    *,
    client: "Client | None" = None,
    redact: bool = True,
) -> NoReturn:
    """Run `work`, which must be picklable, on every run; then exit with the worst code.

    `client` is the one that `work` calls, if any: its runs go on threads and share its budget.
    """
    batch = Batch(paths, _job(work, inputs, options, redact))
    console, code = new_console(), ExitCode.OK
    is_watched = sys.stderr.isatty() and not options.quiet
    progress = Progress(lambda: sum(1 for _ in find_files(paths))) if is_watched else None
    with ExitStack() as stack:
        documents = {
            path: stack.enter_context(closing(d)) for path, d in _documents(options, view, paths, redact)
        }
        outcomes = batch.outcomes(_pool(batch.job, options, client), chunked=client is None)
        with closing(outcomes), progress.showing() if progress else nullcontext():
            for raw in outcomes:
                outcome = _judged(raw, gate, redact)
                code = worst(code, outcome.exit_code)
                with progress.finishing(outcome.run.path) if progress else nullcontext():
                    _print(outcome, view, console, options)
                for document in documents.values():
                    document.add(outcome)
        for path, document in documents.items():
            with replacing(path) as file:
                document.write(file)
    if not (options.as_json or options.quiet):
        view.finish(console)
    if not options.quiet:
        _note_skipped(batch)
    raise typer.Exit(code)


def _job(work: Callable[[Run], R], inputs: InputOptions, options: BatchOptions, redact: bool) -> Job[R]:
    if options.labels and not options.only_failed:
        raise UsageError("--labels says which runs --only-failed skips: give both, or neither")
    labels = read_labels(options.labels) if options.labels else None
    job = Job(work, inputs.for_reader(), options.only_failed, labels)
    if options.html:
        from safari.reports.html.report import page_data

        return replace(job, attach=partial(page_data, redact=redact))
    return job


def _pool(job: Job[R], options: BatchOptions, client: "Client | None") -> "Pool[R] | None":
    if options.scheduler:
        from safari.batch.cluster import Cluster

        return Cluster(job, options.scheduler, client)
    if options.jobs == 1:
        return None
    from safari.batch.pools import Processes, Threads

    return Threads(job, options.jobs) if client else Processes(job, options.jobs)


def _documents(
    options: BatchOptions, view: View[R], logs: Sequence[str], redact: bool
) -> list[tuple[Path, Document]]:
    wanted = [path for path in (options.junit, options.markdown, options.html) if path]
    taken = {Path(log).resolve() for log in logs} if wanted else set()
    for path in wanted:  # found out now, not after the whole batch is paid for
        if path.resolve() in taken or (path.suffix in JSON_SUFFIXES | PACKED_SUFFIXES and path.is_file()):
            raise UsageError(f"{path} is a log or another report, and would be overwritten")
        taken.add(path.resolve())
        check_writable(path)
    documents: list[tuple[Path, Document]] = []
    if options.junit:
        from safari.reports.junit import JUnitReport

        documents.append((options.junit, JUnitReport(view.command, redact)))
    if options.markdown:
        from safari.reports.markdown import MarkdownReport

        documents.append((options.markdown, MarkdownReport(view.command, redact)))
    if options.html:
        from safari.reports.html.report import HtmlReport

        documents.append((options.html, HtmlReport(view.command, redact)))
    return documents


def _judged(outcome: Outcome[R], gate: Callable[[R], bool] | None, redact: bool) -> Outcome[R]:
    """With the gate's verdict, and with its messages masked, as they may quote the log."""
    mask, failure = masker(redact), outcome.failure
    return replace(
        outcome,
        gate_tripped=bool(gate and outcome.result is not None and gate(outcome.result)),
        warnings=tuple(map(mask, outcome.warnings)),
        failure=failure and replace(failure, message=mask(failure.message)),
    )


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
