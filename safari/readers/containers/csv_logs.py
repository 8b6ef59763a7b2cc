"""CSV whose rows are a tracer's spans, or whole runs."""

import ast
import warnings
from collections.abc import Iterator
from typing import Any

import orjson

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.bytes.tables import find_header, read_rows
from safari.readers.containers.cells import decoded_row

_TRACERS = (
    {"traceid", "type", "starttime"},  # Langfuse
    {"trace_id", "type", "parent_observation_id"},
    {"run_type", "inputs"},  # LangSmith
    {"run_type", "id", "trace_id"},
    {"trace_id", "spans"},  # MLflow
    {"trace_id", "trace"},
    {"request_id", "spans"},
)
_CONVERSATIONS = frozenset({"messages", "conversations", "trajectory", "traj"})
_NESTED = _CONVERSATIONS | {"inputs", "outputs", "extra", "metadata", "parent_run_ids", "spans", "tools"}


def read_csv(source: Source) -> Iterator[Record] | None:
    header = find_header(source, _is_header)
    return header and _records(source, *header)


def _is_header(columns: list[str]) -> bool:
    names = set(columns)
    if any(names >= marks for marks in _TRACERS):
        return True
    is_header = len(names) > 1 and all(name.replace(".", "_").isidentifier() for name in names if name)
    return is_header and not names.isdisjoint(_CONVERSATIONS) and not names >= {"input", "output"}


def _records(source: Source, before: int, delimiter: str) -> Iterator[Record]:
    line = None
    for line, cells in read_rows(source, before, delimiter):
        if cells.pop(""):
            source.lose_record("the row has more cells than the header", line)
            yield line, DAMAGED
        else:
            yield line, decoded_row({name: _cell(name, text) for name, text in cells.items()})
    if line is None:
        raise source.not_a_log("the table has no rows")


def _cell(name: str, text: str) -> Any:
    if text.lower() in ("true", "false") and name not in ("input", "output"):
        return text.lower() == "true"
    if name not in _NESTED or not text.startswith(("{", "[")):
        return text or None
    if not isinstance(value := embedded(text), str):
        return value
    try:  # pandas writes a nested value as Python prints it
        with warnings.catch_warnings(action="ignore"):
            return orjson.loads(
                orjson.dumps(ast.literal_eval(text), default=str, option=orjson.OPT_NON_STR_KEYS)
            )
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
