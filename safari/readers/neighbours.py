"""Files that a log refers to, such as a subagent's own log."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from safari.errors import InputError
from safari.readers.bytes import unpacking
from safari.readers.bytes.records import Record, read_records
from safari.readers.bytes.source import STDIN, Source

_MOST_OPENED = 200  # files that are looked into for a parent that has been renamed


def read_beside(source: Source, relative: str) -> list[Record] | None:
    """The records of a file in or under the log's own folder, or None. A log can name no other file."""
    if not source.on_disk:
        return None
    folder = Path(source.name).parent
    try:
        path = (folder / relative).resolve()
        if not (path.is_relative_to(folder.resolve()) and path.is_file()) or str(folder / relative) == STDIN:
            return None
    except (OSError, ValueError, RuntimeError):
        return None
    return _records(source, folder / relative)


def names_beside(source: Source, folder: str) -> list[str]:
    """The files at any depth of a folder under the log's own, as `read_beside` takes them."""
    home = Path(source.name).parent
    try:
        if not (source.on_disk and (home / folder).resolve().is_relative_to(home.resolve())):
            return []
        return sorted(path.relative_to(home).as_posix() for path in (home / folder).rglob("*.json*"))
    except (OSError, ValueError, RuntimeError):
        return []


def read_parent(source: Source, session: str) -> list[Record] | None:
    """The records of the session that a fork goes on from. If it is not near, that is reported as damage."""
    found = _logs_of(session, Path(source.name)) if source.on_disk else []
    if len(found) == 1:
        return _records(source, found[0])
    if found:
        why = f"{found[0].name} and {found[1].name} both claim to be that session. Keep only one beside it"
    else:
        why = "that session's file is not near. Put it in the same folder"
    source.lose(f"the run's start is missing: it is a fork of session {session[:100]}, and {why}")
    return None


def _logs_of(session: str, fork: Path) -> list[Path]:
    if not re.fullmatch(r"[\w-]{1,100}", session, re.ASCII):
        return []
    try:
        for folder, pattern in _places(fork.absolute().parent):
            named = sorted(folder.glob(f"{pattern}*{session}.jsonl*"))
            if found := [path for path in named if _opens_session(path, session, fork)]:
                return found[:1]
        others = islice(sorted(fork.parent.glob("*.jsonl")), _MOST_OPENED)
        return [path for path in others if _opens_session(path, session, fork)]
    except OSError:
        return []


def _places(folder: Path) -> Iterator[tuple[Path, str]]:
    yield folder, ""
    if re.search(r"/\d{4}/\d\d/\d\d\Z", folder.as_posix()):  # Codex has a folder for each day
        yield folder.parents[2], "*/*/*/"
        yield folder.parents[2].parent / "archived_sessions", ""
    elif folder.name == "archived_sessions":
        yield folder.parent / "sessions", "*/*/*/"


def _opens_session(path: Path, session: str, fork: Path) -> bool:
    if not path.is_file() or path.samefile(fork):
        return False
    if path.suffix != ".jsonl" or path.stem == session:  # packed, or named as Claude Code does
        return True
    with path.open("rb") as file:
        found = re.search(rb'"(?:id|sessionId)":\s*"([\w-]+)"', file.readline(2**16))
    return found is not None and found[1].decode() == session


def _records(source: Source, path: Path) -> list[Record] | None:
    try:
        with unpacking.open_text(str(path), source.options) as neighbour:
            records = list(read_records(neighbour))
    except InputError as error:
        source.lose(f"left out a file that it refers to ({error})")
        return None
    source.take_notes_of(neighbour)
    return records
