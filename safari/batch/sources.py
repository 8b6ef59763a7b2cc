"""What a caller hands over as runs, sorted into paths to read and runs that are already in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from safari.datasets.labels import LabelTable
from safari.errors import InputError, UsageError
from safari.readers import ReadOptions, read_paths, readable_runs
from safari.readers.loading import entries_of_messages, runs_among
from safari.text.decoding import without_surrogates
from safari.trajectory import Entry, LabelledRun, Labels, Run

Source = str | Entry


def sources_of(given: Any, reading: ReadOptions) -> list[Source]:
    """From a path, a run, its messages, or a list of any of those."""
    if isinstance(given, str | PathLike):
        return [fspath(given)]
    if isinstance(given, Run):
        return [LabelledRun(_repaired(given))]
    given = list(given) if isinstance(given, Iterator) else given
    if isinstance(given, Sequence) and not given:
        raise UsageError("the list of runs is empty")
    if isinstance(given, Sequence) and all(isinstance(one, Run | str | PathLike | list) for one in given):
        return [source for one in given for source in sources_of(one, reading)]
    return list(entries_of_messages(given, reading))


def with_logged_labels(given: LabelledRun) -> LabelledRun:
    """A run from `load` carries no labels, so its file is read again, if it still holds the run."""
    run = given.run
    read = _labels_of_shared_file if run.shares_file else _labels_in
    labels = read(run.path, run.sha256).get(run.id)
    return given if labels is None else replace(given, labels=replace(labels))


def _labels_in(path: str, sha256: str) -> dict[str, Labels]:
    """By the run's id. A trial is a folder; a pipe cannot be read again."""
    if path != "-" and (Path(path).is_file() or Path(path).is_dir()) and sha256:
        with suppress(InputError):
            return {each.run.id: each.labels for each in readable_runs(path) if each.run.sha256 == sha256}
    return {}


# A loop over one file's runs reads that file once.
_labels_of_shared_file = lru_cache(maxsize=1)(_labels_in)


def _repaired(run: Run) -> Run:
    """A run that a program built itself may hold lone surrogates, which no reader lets through."""
    steps = [
        step if (text := without_surrogates(step.text)) is step.text else replace(step, text=text)
        for step in run.steps
    ]
    task, instructions = without_surrogates(run.task), without_surrogates(run.instructions)
    return replace(run, steps=steps, task=task, instructions=instructions)


def labelled_runs(
    sources: Sequence[Source],
    reading: ReadOptions,
    labels: LabelTable | None = None,
    *,
    is_gated: bool = False,
) -> Iterator[LabelledRun]:
    """Every run, for a caller that cannot do without one: a run that cannot be read is raised."""
    reading = with_label_files(reading, labels)
    for stretch in in_stretches(sources):
        if isinstance(stretch, list):
            runs = read_paths(stretch, reading, is_gated=is_gated)
        else:
            runs = runs_among([stretch], is_gated=is_gated)
        yield from map(labels.apply, runs) if labels else runs


def in_stretches(sources: Sequence[Source]) -> Iterator[list[str] | Entry]:
    """In their order. Paths that follow each other stay together, as they may be the pages of one export."""
    for are_paths, stretch in groupby(sources, lambda source: isinstance(source, str)):
        if are_paths:
            yield [source for source in stretch if isinstance(source, str)]
        else:
            yield from (source for source in stretch if isinstance(source, Entry))


def with_label_files(reading: ReadOptions, labels: LabelTable | None) -> ReadOptions:
    """The table and its grader logs may lie among the logs, and are no lost runs."""
    if labels is None:
        return reading
    return replace(reading, given_files=reading.given_files | set(map(os.path.realpath, labels.files())))


def name_of(sources: Sequence[Source]) -> str:
    return ", ".join(dict.fromkeys(each if isinstance(each, str) else each.run.path for each in sources))
