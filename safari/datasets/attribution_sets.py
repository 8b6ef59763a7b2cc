"""Runs with their fault labels, wherever each data set keeps them."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from safari.datasets.labels import LabelTable
from safari.errors import InputError
from safari.readers import NotALog, ReadOptions, find_files, read_file
from safari.readers.bytes.parsing import NOT_EXACT, parse_one
from safari.readers.scalars import as_int, as_name
from safari.readers.values import as_list, dicts, dig
from safari.trajectory import LabelledRun

_LARGEST_LABEL_FILE = 8 * 2**20


@dataclass
class LabelledSets:
    """The labelled runs by folder. One whose label names no step has no `fault_steps`, and is a miss."""

    sets: dict[str, list[LabelledRun]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def _label_file(path: Path) -> Any:
    """The content of an AgentRx or TRAIL label file, or None for any other file."""
    try:
        is_small = path.suffix == ".json" and path.is_file() and path.stat().st_size <= _LARGEST_LABEL_FILE
        data = path.read_bytes() if is_small else b""
        if b'"root_cause"' not in data and b'"errors"' not in data:
            return None
        content = parse_one(data)
    except (OSError, *NOT_EXACT):
        return None
    if isinstance(content, list):
        return content if content and all(dig(row, "trajectory_id") is not None for row in content) else None
    has_errors = isinstance(dig(content, "errors"), list)
    return content if has_errors and content.keys().isdisjoint(("spans", "messages", "history")) else None


def _root_causes(folder: Path) -> dict[str | None, tuple[int, str | None]]:
    """AgentRx: the step (there counted from 1) and the agent of each task's root cause."""
    causes = {}
    for path in sorted(folder.glob("*.json")):
        for row in dicts(as_list(_label_file(path))):
            for failure in dicts(row.get("failures")):
                step = as_int(failure.get("step_number"))
                is_root = as_name(failure.get("failure_id")) == as_name(dig(row, "root_cause", "failure_id"))
                if is_root and step is not None:
                    causes[as_name(row["trajectory_id"])] = step - 1, as_name(failure.get("failed_agent"))
    return causes


def _labelled_spans(trace: Path, found: dict[str, Any]) -> set[str | None]:
    """TRAIL: a file of the same name, among those found or in a folder beside the trace's or its parent."""
    name = glob.escape(trace.name)
    nearby = (path for above in trace.absolute().parents[1:3] for path in sorted(above.glob(f"*/{name}")))
    content = found.get(trace.name) or next(filter(None, map(_label_file, nearby)), None)
    return {as_name(error.get("location")) for error in dicts(dig(content, "errors"))}


def _runs(path: str, options: ReadOptions, label_files: dict[str, Any]) -> Iterator[LabelledRun]:
    logs = []
    for file in find_files([path]):
        if (content := _label_file(Path(file.path))) is None:
            logs.append(file)
        else:
            label_files[Path(file.path).name] = content
    for file in logs:
        try:
            yield from read_file(file.path, options)
        except NotALog:
            if file.named:
                raise


def read_sets(path: str, options: ReadOptions, table: LabelTable | None = None) -> LabelledSets:
    found, unlabelled = LabelledSets(), 0
    label_files: dict[str, Any] = {}
    causes: dict[Path, dict[str | None, tuple[int, str | None]]] = {}
    for labelled in _runs(path, options, label_files):
        labelled = table.apply(labelled) if table else labelled
        run, labels, file = labelled.run, labelled.labels, Path(labelled.run.path)
        spans: set[str | None] = set()
        if not labels.fault_steps and run.format == "tau-bench":
            if file.parent not in causes:
                causes[file.parent] = _root_causes(file.parent)
            if cause := causes[file.parent].get((labels.task_key or "").rpartition("/")[2]):
                labels = replace(labels, fault_steps=(cause[0],), fault_agent=cause[1])
        elif not labels.fault_steps and any(step.source_id for step in run.steps):
            spans = _labelled_spans(file, label_files) - {None}
            labels = replace(labels, fault_steps=tuple(s.index for s in run.steps if s.source_id in spans))
        if not labels.fault_steps and not spans:
            unlabelled += 1
            continue
        inside = tuple(step for step in labels.fault_steps if 0 <= step < len(run.steps))
        if not inside:
            found.warnings.append(f"{run.path}: the label of run {run.id} names none of its steps: a miss")
        name = os.path.normpath(path if table else file.parent)
        found.sets.setdefault(name, []).append(LabelledRun(run, replace(labels, fault_steps=inside)))
    if not found.sets:
        raise InputError(
            f"{path}: no runs with a labelled step ({unlabelled:,} without). Give a folder of Who&When, "
            "AgentRx or TRAIL, or label your own runs with --labels, a CSV with the columns id and step"
        )
    if unlabelled:
        found.warnings.append(f"runs left out for want of a labelled step: {unlabelled:,}")
    if table and (unmatched := table.unmatched()):
        first = unmatched[0]
        found.warnings.append(
            f"{table.path}:{first.line}: {first.id!r} matches no run (rows like that: {len(unmatched):,})"
        )
    return found
