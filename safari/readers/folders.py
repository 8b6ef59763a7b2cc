"""Finding the log files that a user's paths stand for."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from safari.errors import InputError
from safari.readers.bytes import limits
from safari.readers.bytes.source import JSON_SUFFIXES, PACKED_SUFFIXES, STDIN, TEXT_SUFFIXES

PathLike = str | os.PathLike[str]
PassedOver = Callable[[str], object]
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")


@dataclass(frozen=True, slots=True)
class LogFile:
    path: str
    named: bool  # by the user, as against found in a folder: then even NotALog is an error


def find_files(paths: Iterable[PathLike], on_passed_over: PassedOver | None = None) -> Iterator[LogFile]:
    """Each named file, and each folder's logs in order of name.

    `on_passed_over` gets the path of each hidden log file and hidden folder. This never raises: a path
    that is missing or cannot be listed is yielded, and reading it gives the error.
    """
    for path in (os.fspath(each) for each in paths):
        if path != STDIN and os.path.isdir(path):  # noqa: PTH112 (Path("") would be the current folder)
            yield from _search(path, on_passed_over or (lambda _: None), set())
        else:
            yield LogFile(path, named=True)


def _search(folder: str, passed_over: PassedOver, visited: set[str]) -> Iterator[LogFile]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield LogFile(folder, named=False)
        return
    if _event_files(folder, [entry.name for entry in entries]):
        yield LogFile(folder, named=False)
        return
    for entry in entries:
        is_folder = os.path.isdir(entry)  # noqa: PTH112
        if not (is_folder or _has_log_suffix(entry.name)):
            continue
        is_read_in_place = entry.name == "subagents" and Path(f"{folder.rstrip(os.sep)}.jsonl").is_file()
        if entry.name.startswith(".") or (is_read_in_place and len(visited) > 1) or _is_subagent_log(entry):
            passed_over(entry.path)
        elif is_folder:
            yield from _search(entry.path, passed_over, visited)
        elif entry.is_symlink() or entry.is_file():  # opening a stray pipe would wait for ever
            yield LogFile(entry.path, named=False)


def _is_subagent_log(entry: os.DirEntry[str]) -> bool:
    """Whether it is a Claude Code subagent's log, which is read with the session beside it."""
    if not (entry.name.startswith("agent-") and entry.name.endswith(".jsonl") and entry.is_file()):
        return False
    try:
        with Path(entry).open("rb") as file:
            head = file.readline(2**20)
    except OSError:
        return False
    session = re.search(rb'"sessionId":\s*"([\w-]{1,100})"', head)
    if not (session and re.search(rb'"isSidechain":\s*true', head)):
        return False
    log = Path(entry).with_name(f"{session[1].decode()}.jsonl")
    return log.name != entry.name and log.is_file()


def joined_events(folder: str) -> bytes:
    """An OpenHands folder of events, as JSON lines."""
    try:
        files = _event_files(folder, [path.name for path in Path(folder).iterdir()])
        if not files:
            raise InputError(f"{folder}: it is a folder, not a file")
        if sum(file.stat().st_size for file in files) > limits.MAX_BYTES:
            raise InputError(f"{folder}: it is more than the limit of {limits.megabytes(limits.MAX_BYTES)}")
        return b"".join(file.read_bytes() + b"\n" for file in files)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror or error}") from error


def _event_files(folder: str, names: list[str]) -> list[Path]:
    """The files, in order, of a folder in which OpenHands keeps each event of one run."""
    numbered = sorted((int(found[1]), name) for name in names if (found := _EVENT_FILE.fullmatch(name)))
    files = [Path(folder, name) for _, name in numbered]
    try:
        with files[0].open("rb") as file:
            head = file.read(4096)
    except (IndexError, OSError):
        return []
    is_event = (
        re.match(rb'\s*\{[^\[{]*"source":\s*"(?:agent|user|environment)"', head) and b'"timestamp"' in head
    )
    return files if is_event and len(files) == sum(map(_has_log_suffix, names)) else []


def _has_log_suffix(name: str) -> bool:
    path = PurePath(name.lower())
    if path.suffix in PACKED_SUFFIXES:
        path = PurePath(path.stem)
        if not path.suffix:
            return True
    return path.suffix in JSON_SUFFIXES or path.suffix in TEXT_SUFFIXES
