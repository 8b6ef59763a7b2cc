"""The examples that a prompt is tried on, which need no outputs yet."""

import json
from pathlib import Path
from typing import Any

from safari.errors import InputError, UsageError
from safari.readers import ReadOptions, read_bytes
from safari.readers.bytes.records import looks_like_json, read_records
from safari.readers.bytes.tables import find_header
from safari.readers.bytes.unpacking import open_text
from safari.readers.formats.pairs import csv_records
from safari.results import RunInfo
from safari.trajectory import Run


def _rows(path: str, options: ReadOptions) -> list[Any]:
    with open_text(path, options) as source:
        if looks_like_json(source):
            return [row for _, row in read_records(source)]
        header = find_header(source, lambda columns: "input" in columns)
        return [row for _, row in csv_records(source, *header)] if header else []


def require_inputs(runs: list[Run]) -> None:
    """A prompt is tried with one request, which says nothing of how an agent would do under it."""
    for run in runs:
        uses_tools = bool(run.tools) or any(step.tool_calls or step.role == "tool" for step in run.steps)
        turns = [step for step in run.steps if step.role != "system"]
        if uses_tools or len(turns) > 2:
            what = "an agent's run, with tools" if uses_tools else f"a conversation of {len(turns)} turns"
            raise UsageError(
                f"{RunInfo.of(run).name} is {what}. optimize would score only a reply to its first message, "
                "with no tools, and that says nothing of the agent. Give rows with an input; to try a change "
                "on an agent, run it again and use safari compare"
            )
        if not run.task.strip():
            raise InputError(f"{run.path}: example {run.id} has no input to write an output for")


def bare_inputs(path: str, options: ReadOptions) -> list[Run]:
    """A table's rows as pairs with no output, if each has an `input`. Any other file gives none."""
    is_table = path.lower().endswith((".csv", ".tsv", ".json", ".jsonl")) and Path(path).is_file()
    rows = _rows(path, options) if is_table else []
    if not rows or not all(
        isinstance(row, dict) and "input" in row and "messages" not in row for row in rows
    ):
        return []
    completed = json.dumps([row | {"output": ""} for row in rows]).encode()
    return [labelled.run for labelled in read_bytes(completed, path, options)]
