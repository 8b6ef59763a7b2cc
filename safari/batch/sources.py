"""What a caller hands over as runs, sorted into paths to read and runs that are already in memory."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from safari.datasets.labels import LabelTable
from safari.errors import InputError, UsageError
from safari.readers import ReadOptions, read_file, read_paths
from safari.readers.reading import read_messages
from safari.text.decoding import without_surrogates
from safari.trajectory import LabelledRun, Run

Source = str | LabelledRun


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
    return list(read_messages(given, reading))


def with_logged_labels(given: LabelledRun) -> LabelledRun:
    """A run from `load` carries no labels, so its file is read again, if it still holds the run."""
    run = given.run
    if run.path != "-" and Path(run.path).is_file():
        with suppress(InputError):
            for logged in read_file(run.path):
                if (logged.run.sha256, logged.run.id) == (run.sha256, run.id):
                    return replace(given, labels=logged.labels)
    return given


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
    paths = [source for source in sources if isinstance(source, str)]
    in_memory = (source for source in sources if not isinstance(source, str))
    runs = chain(read_paths(paths, replace(reading, is_gated=is_gated)) if paths else (), in_memory)
    return map(labels.apply, runs) if labels else runs


def name_of(sources: Sequence[Source]) -> str:
    return ", ".join(dict.fromkeys(each if isinstance(each, str) else each.run.path for each in sources))
