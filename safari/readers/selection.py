"""Picking what the user asked for: the runs that `--run` names, without what `--exclude` names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from safari.readers.bytes.source import NotALog, shown_name
from safari.trajectory import Entry, LabelledRun, Skipped

IDS_LISTED = 8
EXCLUDED = "--exclude names it"


class NoSuchRun(NotALog):
    """The file has runs, but not the one that `--run` names."""

    ids: tuple[str, ...] = ()


def select(entries: Iterable[Entry], wanted: str | None, path: str) -> Iterator[Entry]:
    """Of one file's runs, the one with the id `wanted`, or if there is none, every attempt at that task.

    A record that cannot be identified may be one of those attempts, and is given with them.
    """
    if wanted is None:
        yield from entries
        return
    attempts: list[Entry] = []
    others: list[str] = []
    for entry in entries:
        is_record = isinstance(entry, Skipped)
        if entry.run.id == wanted and not is_record:
            yield entry
            return
        is_unknown = is_record or not (isinstance(entry, LabelledRun) or entry.run.format)
        if is_unknown or (entry.task_id and wanted in (entry.task_id, entry.labels.task_key)):
            attempts.append(entry)
        elif len(others) <= IDS_LISTED:
            others.append(entry.run.id)
    yield from attempts
    if others and all(isinstance(entry, Skipped) for entry in attempts):
        error = NoSuchRun(f"{shown_name(path)}: {no_such_run(wanted, others)}")
        error.ids = tuple(others)
        raise error


def path_and_id(name: str) -> tuple[str, str | None]:
    """`FILE#ID`, as results name one run of several. A file that really has such a name comes first."""
    if "#" in name and not os.path.lexists(name):
        for mark in re.finditer("#(?=.)", name):
            if os.path.isfile(name[: mark.start()]):  # noqa: PTH113 (a name may be too long for Path)
                return name[: mark.start()], name[mark.end() :]
    return name, None


def no_such_run(wanted: str | None, ids: list[str]) -> str:
    more = ", ..." if len(ids) > IDS_LISTED else ""
    return f"no run has the id {wanted!r}. The ids are: {', '.join(ids[:IDS_LISTED])}{more}"


def is_excluded(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern fits the end of a path, or of a record's `PATH#NAME`."""
    if not patterns:
        return False
    places = (PurePath(name), PurePath(os.path.abspath(name)))  # noqa: PTH100 (links are kept)
    return any(place.match(pattern) for pattern in patterns for place in places)
