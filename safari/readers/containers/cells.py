"""A table's row as a record. Tables keep nested data as JSON text in a cell."""

from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.values import Json, dicts

# What somebody said stays as they wrote it, even if that is JSON.
_PROSE = frozenset(
    {"input", "output", "context", "content", "text", "value", "message", "prompt", "response", "completion"}
    | {"task", "question", "answer", "system", "arguments", "result", "ground_truth", "expected_answer"}
)
_SPEAKERS = ("role", "from")


def decoded_row(row: Json) -> Json:
    return {name: _decoded(name, cell) for name, cell in row.items()}


def _decoded(name: str, cell: Any) -> Any:
    if isinstance(cell, list):  # each message may be a JSON text
        items = [embedded(item) for item in cell]
        return items if name not in _PROSE and all(isinstance(item, dict) for item in items) else cell
    value = embedded(cell)
    if not isinstance(value, dict | list):
        return cell
    return value if name not in _PROSE or _holds_messages(value) else cell


def _holds_messages(value: Any) -> bool:
    marks = (*_SPEAKERS, "choices", "messages")
    return any(not item.keys().isdisjoint(marks) for item in dicts(value)[:1])
