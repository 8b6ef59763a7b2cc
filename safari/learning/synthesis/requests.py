"""The runs' opening requests, read in silence: the readers' warnings and errors quote logs and name files."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from safari.batch.job import Job
from safari.datasets.labels import LabelTable, read_labels
from safari.errors import InputError
from safari.masking import NO_MASK
from safari.readers import LogFile, ReadOptions, find_files
from safari.readers.bytes.source import STDIN
from safari.results import Outcome, Skip
from safari.trajectory import Run


@dataclass(frozen=True)
class _Request:
    text: str
    status: ClassVar[str] = "ok"
    warnings: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, run: Run) -> "_Request":
        return cls(run.task)

    def to_json(self) -> dict[str, Any]:
        return {}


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


@contextmanager
def _in_silence() -> Iterator[None]:
    logger = logging.getLogger("safari")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


@_in_silence()
def opening_requests(
    files: Sequence[LogFile], options: ReadOptions, labels: Path | None, *, only_failed: bool
) -> list[str]:
    """At most one for each run that is read. No other run decides whether it is among them.

    So each file is a job of its own, and its errors and warnings are dropped.
    """
    table = _table(labels) if labels else None
    job = Job(_Request.of, options, only_failed=only_failed, labels=table, mask=NO_MASK)
    requests, has_runs = [], False
    for event in job.finish(files):
        if isinstance(event, Outcome) and event.result:
            requests.append(event.result.text)
            has_runs = True
        elif isinstance(event, Skip) and event.kind == "passed":
            has_runs = True
    if not has_runs:
        raise InputError("no runs found. The reason might quote private text: `safari show PATH` gives it")
    return [text for text in requests if text.strip()]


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
