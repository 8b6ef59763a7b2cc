"""Reading back what `investigate --json` or `replay --json` wrote, one result at a time."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from safari.errors import InputError
from safari.results import SCHEMA_VERSION, RunInfo
from safari.storage import read_text
from safari.text.decoding import decode

T = TypeVar("T")
_NO_RESULT = ("error", "skipped")
_NOT_SPACE = re.compile(r"\S")


class _Error(msgspec.Struct):
    message: str = ""


class _WithoutResult(msgspec.Struct):
    run: RunInfo
    status: str
    error: _Error | None = None
    reason: str | None = None  # why it was skipped

    @property
    def why(self) -> str:
        return (self.error.message if self.error else self.reason) or self.status


def read_report(
    path: Path,
    shape: type[T],
    of_replay: type[T] | None = None,
    without_result: list[tuple[RunInfo, str]] | None = None,
) -> Iterator[T]:
    """The keys that `shape` names, of each run with a result. jq may have indented or listed them.

    Results of `replay` are refused, unless `of_replay` gives their shape. Runs with an error, and
    skipped ones, are added to `without_result` with the reason.
    """
    for record, where in _records(path):
        own = _shape_of(record, shape, of_replay, where)
        if record["status"] not in _NO_RESULT:
            yield _converted(record, own, where)
        elif without_result is not None:
            lost = _converted(record, _WithoutResult, where)
            without_result.append((lost.run, lost.why))


def _records(path: Path) -> Iterator[tuple[Any, str]]:
    """Each JSON value of the file, or each item of a list, with its place."""
    try:
        text = decode(sys.stdin.buffer.read()) if str(path) == "-" else read_text(path)
    except UnicodeError as error:
        raise InputError(f"{path}: not text, so not a report") from error
    decoder = json.JSONDecoder()
    position, line = 0, 1
    while next_value := _NOT_SPACE.search(text, position):
        start = next_value.start()
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: not valid JSON, so not a whole report") from error
        for record in value if isinstance(value, list) else [value]:
            yield record, f"{path}, line {line}"
        line += text.count("\n", start, position)


def _shape_of(record: Any, shape: type[T], of_replay: type[T] | None, where: str) -> type[T]:
    is_result = isinstance(record, dict) and isinstance(record.get("run"), dict) and "status" in record
    if is_result and record.get("schema_version") != SCHEMA_VERSION:
        raise InputError(f"{where}: this safari reads reports of schema version {SCHEMA_VERSION} only")
    if is_result and of_replay and "trials" in record:
        return of_replay
    if not is_result or not ("faults" in record or record["status"] in _NO_RESULT):
        other = " or `safari replay --json`" if of_replay else ""
        raise InputError(f"{where}: not a result of `safari investigate --json`{other}")
    return shape


def _converted(record: Any, shape: type[T], where: str) -> T:
    try:
        return msgspec.convert(record, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: the result is damaged ({error})") from error
