"""Reading back what `investigate --json` wrote."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safari.errors import InputError
from safari.results import SCHEMA_VERSION

_SPACE = re.compile(r"\s*")


def read_report(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each result with its line. The report may have been through jq, or a shell that writes UTF-16."""
    text, decoder = _text(path), json.JSONDecoder()
    position, line = 0, 1
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: not valid JSON, so not a whole report") from error
        for record in value if isinstance(value, list) else [value]:
            yield line, _checked(record, f"{path}, line {line}")
        line += text.count("\n", start, position)


def _text(path: Path) -> str:
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not text, so not a report") from error


def _checked(record: Any, where: str) -> dict[str, Any]:
    is_result = isinstance(record, dict) and isinstance(record.get("run"), dict) and "status" in record
    if is_result and record.get("schema_version") != SCHEMA_VERSION:
        raise InputError(f"{where}: this safari reads reports of schema version {SCHEMA_VERSION} only")
    if not is_result or not ("faults" in record or record["status"] == "error"):
        raise InputError(f"{where}: not a result of `safari investigate --json`")
    return dict(record)
