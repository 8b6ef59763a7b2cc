"""The examples that a prompt is tried on, which need no outputs yet."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from safari.errors import InputError
from safari.judging.rubric import read_text
from safari.readers import ReadOptions, read_bytes, read_paths
from safari.trajectory import Run


def _rows(path: Path) -> list[Any]:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".json", ".jsonl") or not path.is_file():
        return []
    try:
        text = read_text(path)
        if suffix == ".csv":
            return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
        if text.lstrip().startswith("["):
            return list(json.loads(text))
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    except (InputError, ValueError, RecursionError, csv.Error):
        return []  # the readers say what is wrong, and where


def read_examples(path: str, options: ReadOptions, *, need_outputs: bool) -> list[Run]:
    rows = [] if need_outputs else _rows(Path(path))
    if rows and all(isinstance(row, dict) and "input" in row and None not in row for row in rows):
        completed = json.dumps([row | {"output": ""} for row in rows]).encode()
        runs = [labelled.run for labelled in read_bytes(completed, path, options)]
    else:
        runs = [labelled.run for labelled in read_paths([path], options)]
    if not need_outputs and (blank := next((run for run in runs if not run.task.strip()), None)):
        raise InputError(f"{blank.path}: example {blank.id} has no input to write an output for")
    return runs
