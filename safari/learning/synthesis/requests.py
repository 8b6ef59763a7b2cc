"""The runs' opening requests, read in silence: the readers' warnings and errors quote logs and name files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from safari.datasets.labels import LabelTable, read_labels
from safari.errors import InputError, UsageError
from safari.readers import LogFile, ReadOptions, find_files, readable_runs
from safari.readers.bytes.source import STDIN
from safari.trajectory import LabelledRun


def log_files(paths: Sequence[str]) -> list[LogFile]:
    """Each file once: one that is named beside its folder would otherwise double its runs' weight."""
    for path in paths:
        if path != STDIN and not os.access(path, os.R_OK):
            raise InputError(f"cannot read {path}: there is no such file, or no access to it")
    files: list[LogFile] = []
    seen: set[str] = set()
    for file in find_files(paths):
        pages = {os.path.realpath(page) for page in (file.path, *file.other_pages)}
        if seen.isdisjoint(pages):
            files.append(file)
            seen |= pages
    return files


def opening_requests(
    files: Sequence[LogFile], options: ReadOptions, labels: Path | None, *, only_failed: bool
) -> list[str]:
    """At most one for each run that is read. No other run decides whether it is among them."""
    table = _table(labels) if labels else None
    requests, has_runs = [], False
    for file in files:
        for labelled in _readable_runs(file, options):
            has_runs = True
            if table:  # `apply` would warn with the names of files
                labelled = table.with_row(labelled, table.row_for(labelled.run))
            if labelled.run.task.strip() and not (only_failed and labelled.labels.passed):
                requests.append(labelled.run.task)
    if not has_runs:
        raise InputError("no runs found. The reason might quote private text: `safari show PATH` gives it")
    return requests


def _readable_runs(file: LogFile, options: ReadOptions) -> Iterator[LabelledRun]:
    try:
        yield from readable_runs(file.path, options, file.other_pages)
    except UsageError:  # a wrong --format or --map, or a missing extra
        raise
    except Exception:  # a reader's own bug too, as its traceback could quote the log
        return


def _table(path: Path) -> LabelTable:
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: there is no such file, or no access to it")
    try:
        return read_labels(path)
    except InputError:
        raise InputError(
            f"{path} is not a valid table of labels. "
            "The reason might quote private text: `safari score PATH --labels CSV` gives it"
        ) from None
