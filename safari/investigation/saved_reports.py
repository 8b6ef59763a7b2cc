"""Reading back what `investigate --json` or `replay --json` wrote."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from safari.errors import InputError
from safari.readers.values import dig
from safari.results import SCHEMA_VERSION, RunInfo
from safari.storage import read_text
from safari.text.decoding import decode

T = TypeVar("T")
_NO_RESULT = ("error", "skipped")
_SPACE = re.compile(r"\s*")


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
    try:
        text, decoder = (
            decode(sys.stdin.buffer.read()) if str(path) == "-" else read_text(path),
            json.JSONDecoder(),
        )
    except UnicodeError as error:
        raise InputError(f"{path}: not text, so not a report") from error
    position, line = 0, 1
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: not valid JSON, so not a whole report") from error
        for record in value if isinstance(value, list) else [value]:
            where = f"{path}, line {line}"
            own = _shape_of(record, shape, of_replay, where)
            if record["status"] not in _NO_RESULT:
                yield _converted(record, own, where)
            elif without_result is not None:
                why = dig(record, "error", "message") or record.get("reason") or record["status"]
                without_result.append((_converted(record["run"], RunInfo, where), str(why)))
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
