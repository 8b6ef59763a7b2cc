"""Files that a log refers to, such as a subagent's own log."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from safari.errors import InputError
from safari.readers.bytes import unpacking
from safari.readers.bytes.records import Record, read_records
from safari.readers.bytes.source import STDIN, Source

_SESSION = re.compile(rb'"(?:id|sessionId)":\s*"([\w-]+)"')
_SPAWNED_BY = re.compile(rb'"thread_spawn":\s*\{[^{}]*?"parent_thread_id":\s*"([\w-]+)"')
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


def read_children(source: Source, session: str, named: Iterable[str]) -> dict[str, list[Record]]:
    """By their ids, the rollouts of a Codex session's subagents: those beside it, and those that it names."""
    if not (source.on_disk and session):
        return {}
    log = Path(source.name)
    paths = dict(_children_in(log.parent.absolute(), log.parent.stat().st_mtime_ns).get(session, {}))
    for child in named:
        if child not in paths and (found := _logs_of(child, log)):
            paths[child] = found[0]
    return {child: records for child, path in paths.items() if (records := _records(source, path))}


@lru_cache(maxsize=8)
def _children_in(folder: Path, changed: int) -> dict[str, dict[str, Path]]:
    """By their parent. A folder is looked through once for all its sessions, until it has `changed`."""
    children: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.glob("rollout-*.jsonl")):
        head = _first_line(path)
        if (parent := _SPAWNED_BY.search(head)) and (own := _SESSION.search(head)):
            children.setdefault(parent[1].decode(), {})[own[1].decode()] = path
    return children


def session_of_subagent(log: Path) -> Path | None:
    """Where the file is a subagent's, the log of the session that it is read with, if that is near."""
    if log.suffix != ".jsonl":
        return None
    if log.name.startswith("rollout-"):  # Codex
        parent = _SPAWNED_BY.search(_first_line(log))
        return next(iter(_logs_of(parent[1].decode(), log) if parent else ()), None)
    if log.name.startswith("agent-"):  # Claude Code, before it had a folder for them
        head = _first_line(log)
        session = re.search(rb'"sessionId":\s*"([\w-]{1,100})"', head)
        beside = log.with_name(f"{session[1].decode()}.jsonl") if session else log
        return (
            beside
            if re.search(rb'"isSidechain":\s*true', head) and beside != log and beside.is_file()
            else None
        )
    folder = log.absolute().parent  # Gemini CLI names it as the session
    if re.fullmatch(r"[\w-]{36}", folder.name) and re.search(rb'"kind":\s*"subagent"', _first_line(log)):
        named = folder.parent.glob(f"session-*{folder.name[:8]}.json*")
        return next(iter(sorted(named)), None)
    return None


def _first_line(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.readline(2**20)
    return b""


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
    found = _SESSION.search(_first_line(path))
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
