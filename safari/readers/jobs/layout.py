"""What a job's layout is, and what it tells of each trial."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from safari.errors import InputError
from safari.readers.bytes import unpacking
from safari.readers.bytes.source import ReadOptions
from safari.readers.values import Json, as_dict

_SMALL_FILE, _HEAD = 2**18, 4096  # bytes


class Log(NamedTuple):
    """A place where a trial's steps may be."""

    path: Path
    content: bytes | None = None  # where the layout has gathered them from several files
    is_certain: bool = False  # it is known to be the trial's log, so it is an error if it cannot be read


@dataclass(kw_only=True)
class Trial:
    """One attempt at one task, as the harness recorded it."""

    name: str
    task_id: str | None
    logs: Iterable[Log] = ()  # the best first; the first that holds a run is used
    task: str = ""  # for a log that lacks it
    model: str | None = None
    reward: float | None = None
    grader_log: str | None = None
    exception: str | None = None  # what ended the agent's work, which becomes the run's last step
    has_started: bool = False  # the harness says that the agent began
    ended_at: float | None = None  # when its work ended, in seconds since the epoch
    grader_error: str | None = None  # what went wrong after that, which no engine may see
    is_void: bool = False  # the harness itself says that the reward does not count
    doubt: str | None = None  # why the outcome is unknown, though the trial may have been graded


class Layout(Protocol):
    """The way in which one harness lays out a job."""

    @property
    def name(self) -> str:
        """The format of a trial that left no log."""

    def is_trial(self, folder: Path, /) -> bool:
        """Whether all that is in this folder belongs to one trial, so that it is not searched."""

    def trials_in(self, path: Path, /) -> list[Trial] | None:
        """Those that a file or a folder stands for. None if it is no part of such a job.

        A job's own files, such as its settings, stand only for the trials that left nothing else.
        """


class MissingTrials(InputError):
    """A job counts more trials than it has folders, and does not name them."""


def text_of(path: Path) -> str | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    with unpacking.open_text(str(path), ReadOptions()) as source:
        return source.decode(source.stream.read())


def json_of(path: Path) -> Any:
    """None if there is no such file."""
    text = text_of(path)
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: it is not valid JSON ({error})") from error


def fields_of(path: Path) -> Json:
    """For telling what a file is: one that is missing or damaged has none."""
    try:
        return as_dict(json_of(path))
    except InputError:
        return {}


def has_fields(path: Path, *names: str) -> bool:
    """Other programs give large files the same names, and those are not read just to be ruled out."""
    if not path.is_file():
        return False
    if path.stat().st_size > _SMALL_FILE:
        with path.open("rb") as file:
            if names[0].encode() not in file.read(_HEAD):
                return False
    return fields_of(path).keys() >= set(names)


def last_record_of(path: Path) -> Json:
    """The last line of a file, if that is a JSON object of a usual size."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _SMALL_FILE))
            return as_dict(json.loads(file.read().rstrip().rpartition(b"\n")[2]))
    except (OSError, ValueError, RecursionError):
        return {}


def output_in(paths: Iterable[Path]) -> str | None:
    """The texts of those files that exist, one after another."""
    return "\n".join(filter(None, map(text_of, paths))) or None


def children_of(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
