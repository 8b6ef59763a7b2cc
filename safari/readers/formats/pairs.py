"""Rows of `{input, output, context?}` for the judge. Each row is a run, whose last step is the output."""

from collections.abc import Iterator, Mapping
from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.bytes.tables import read_rows
from safari.readers.format import EventFormat
from safari.readers.messages.building import Message, RunBuilder
from safari.readers.messages.content import text_of
from safari.readers.messages.dialects import is_message, read_message
from safari.readers.scalars import as_name, as_number, joined
from safari.readers.values import Json, as_dict, dig, has
from safari.trajectory import Entry, LabelledRun, Labels, Run, Unreadable

_CONTEXTS = ("context", "retrieval_context")  # DeepEval's rows may have both


def is_header(columns: list[str]) -> bool:
    return "input" in columns and "output" in columns


def csv_records(source: Source, before: int, delimiter: str) -> Iterator[Record]:
    for line, cells in read_rows(source, before, delimiter):
        yield line, "has more cells than the header" if cells.pop("") else cells


def recognises(record: Json) -> bool:
    row = _row(record)
    is_exchange = row.get("object") == "response" or "type" in as_dict(dig(row, "output", 0))
    is_exchange |= "choices" in as_dict(row.get("output")) and not isinstance(row.get("input"), str)
    return (
        has(row, "input", "output")
        and not is_exchange
        and row.keys().isdisjoint(("role", "messages", "call_id"))
    )


def _row(record: Any) -> Json:
    return {key.strip().lower(): cell for key, cell in as_dict(record).items()}


def read(records: Iterator[Record], source: Source) -> Iterator[Entry]:
    for position, (line, value) in enumerate(records):
        row = _row(value)
        if "output" in row and "input" in row:
            if row["output"] is None:
                source.damage(f"the output of row {position} is null, and is read as empty", line)
            yield _pair(row, position)
        else:
            source.damaged.pop(f"line {line}", None)  # the row's own error tells of it
            run = Run([], id=as_name(row.get("id", position)) or "", format="pairs")
            yield Unreadable(run, message=source.describe(_problem(value, row, position, line)))


def _problem(value: Any, row: Json, position: int, line: int | None) -> str:
    if value is DAMAGED:
        return f"line {line} is damaged"
    where = f"row {position}" if line is None else f"line {line}"
    missing = "input" if "output" in row else "output"
    is_reason = isinstance(value, str) and value.startswith("has more cells")
    return f"{where} {value if is_reason else f'has no {missing!r}'}"


def context_of(row: Mapping[str, Any]) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, (_text(row.get(key)) for key in _CONTEXTS))))


def _pair(row: Json, position: int) -> LabelledRun:
    given, context = _text(row["input"]), context_of(row)
    builder = RunBuilder([Message("user", given, "input")], verbatim=True)
    if context:
        builder.add(Message("system", context, "context"))
    builder.add(Message("assistant", _text(row["output"]), "output"))
    scores = as_dict(embedded(row.get("scores"))) | {
        key.removeprefix("scores."): cell for key, cell in row.items() if key.startswith("scores.")
    }
    ratings = {name: number for name, score in scores.items() if (number := as_number(score)) is not None}
    run_id = row.get("id")
    labels = Labels(ratings=ratings, task_key=given)
    labelled = builder.finish(position if run_id in (None, "") else run_id, given, labels=labels)
    labelled.run.format = "pairs"
    return labelled


def _text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(passage, str) for passage in value):
        return "\n\n".join(value)
    if isinstance(value, list) and all(is_message(entry) for entry in value):
        return joined(*(f"{step.agent}: {step.text}" for step in RunBuilder(map(read_message, value)).steps))
    return text_of(value)


FORMAT = EventFormat("pairs", recognises, read)
