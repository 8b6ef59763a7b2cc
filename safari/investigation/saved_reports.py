"""Reading back what `investigate --json` wrote."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from safari.errors import InputError
from safari.results import SCHEMA_VERSION
from safari.storage import read_text
from safari.text.decoding import decode

T = TypeVar("T")
_NO_RESULT = ("error", "skipped")
_SPACE = re.compile(r"\s*")


def read_report(path: Path, shape: type[T]) -> Iterator[T]:
    """The keys that `shape` names, of each run with a result. jq may have indented or listed them."""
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
            yield from _converted(record, shape, f"{path}, line {line}")
        line += text.count("\n", start, position)


def _converted(record: Any, shape: type[T], where: str) -> list[T]:
    is_result = isinstance(record, dict) and isinstance(record.get("run"), dict) and "status" in record
    if is_result and record.get("schema_version") != SCHEMA_VERSION:
        raise InputError(f"{where}: this safari reads reports of schema version {SCHEMA_VERSION} only")
    if not is_result or not ("faults" in record or record["status"] in _NO_RESULT):
        raise InputError(f"{where}: not a result of `safari investigate --json`")
    try:
        return [] if record["status"] in _NO_RESULT else [msgspec.convert(record, shape)]
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: the result is damaged ({error})") from error
