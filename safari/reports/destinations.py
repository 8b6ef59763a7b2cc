"""Refusing a path for output now, rather than after a log is gone or a whole batch is paid for."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from safari.commands.destinations import holds_runs
from safari.errors import UsageError
from safari.readers.bytes.source import JSON_SUFFIXES, PACKED_SUFFIXES
from safari.readers.folders import has_log_suffix
from safari.storage import check_writable

_OWN_OPENINGS = (b"## safari ", b"<?xml ", b"<!doctype html")


def check_destinations(reports: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """`inputs` are the files and folders that the command reads."""
    taken = {_real(each) for each in inputs}
    for path in reports:
        is_stream = str(path).startswith(("/dev/", "/proc/"))  # /dev/stdout may lead to any file
        if _real(path) in taken or (not is_stream and path.is_file() and _may_be_a_log(path, taken)):
            raise UsageError(f"{path} is a log, an input or another report, and would be overwritten")
        taken.add(_real(path))
        check_writable(path)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _may_be_a_log(path: Path, inputs: set[Path]) -> bool:
    real = _real(path)
    if {path.suffix.lower(), real.suffix.lower()} & (JSON_SUFFIXES | PACKED_SUFFIXES):
        return True
    with suppress(OSError), path.open("rb") as file:
        opening = file.read(20).lower()
        if not opening or opening.startswith(_OWN_OPENINGS):  # last night's report
            return False
    return (has_log_suffix(real.name) and not inputs.isdisjoint(real.parents)) or holds_runs(path)
