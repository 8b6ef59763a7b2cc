"""Refusing a command's `-o` before the work, where writing it would fail or destroy something."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from safari.errors import InputError, UsageError
from safari.readers import ReadOptions
from safari.readers.reading import read_entries
from safari.storage import check_writable


def check_output(path: Path, inputs: Iterable[object]) -> None:
    """Of the `inputs`, only those that are paths count."""
    if path.resolve() in {Path(each).resolve() for each in inputs if isinstance(each, str | PathLike)}:
        raise UsageError(f"{path} is an input, and would be overwritten: name another file with -o")
    if path.is_file() and holds_runs(path):
        raise UsageError(f"{path} is a log, and would be overwritten")
    check_writable(path)


def holds_runs(path: Path) -> bool:
    """Lost runs count too: a damaged log is all the more worth keeping."""
    with suppress(InputError):
        return any(True for _ in read_entries(str(path), ReadOptions()))
    return False
