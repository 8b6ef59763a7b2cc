"""Finding the log files that a user's paths stand for."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from safari.errors import InputError
from safari.readers.bytes import limits
from safari.readers.bytes.source import JSON_SUFFIXES, PACKED_SUFFIXES, PARQUET, STDIN, TEXT_SUFFIXES
from safari.readers.jobs.trials import is_trial
from safari.readers.neighbours import session_of_subagent
from safari.readers.pages import may_be_a_page
from safari.readers.selection import EXCLUDED, is_excluded, path_and_id

PathLike = str | os.PathLike[str]
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")
_DATABASES = ("mlflow.db", "opencode.db", "session.db")
_LOG_SUFFIXES = JSON_SUFFIXES | TEXT_SUFFIXES | {PARQUET}
_ARCHIVES = (".bz2", ".xz", ".lz4", ".br", ".zip", ".7z", ".tar", ".tgz", ".gz", ".zst")
# Such as `run.jsonl.1`, `run.jsonl-20260102` or `run.out`.
_UNUSUAL_LOG_NAME = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(_LOG_SUFFIXES)))})[._-]|\.out\Z")
# What safari leaves beside a file that it writes: the earlier one, and for a moment a draft and a lock.
_OWN_FILE = re.compile(r"\.bak\Z|\A\..*\.(?:lock|partial)\Z")
_SESSION_FOLDERS = ("subagents", "tool-results")  # Claude Code's, in a folder that is named as the session


@dataclass(frozen=True, slots=True)
class LogFile:
    path: str
    named: bool  # by the user, as against found in a folder: then even NotALog is an error
    left_out: str | None = None  # why it is not to be read
    is_accounted_for: bool = False  # it is left out, and can hide no run that the user wants
    other_pages: tuple[str, ...] = ()  # of the same export, which are read with it
    run_id: str | None = None  # the user named it as `FILE#ID`


def path_names(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """The Python functions take one path or several."""
    return [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def find_files(paths: Iterable[PathLike], exclude: Sequence[str] = ()) -> Iterator[LogFile]:
    """Each named file, and each folder's logs in order of name.

    This never raises: a path that is missing or cannot be listed is yielded, and reading it gives the error.
    """
    return (file for file in list_files(paths, exclude) if not file.left_out)


def list_files(paths: Iterable[PathLike], exclude: Sequence[str] = ()) -> Iterator[LogFile]:
    """As `find_files`, with the files that have the name of a log or an archive but are left out."""
    files = _each_file(paths, exclude)
    for file in files:
        if _may_be_a_page(file):  # until then, files are given as they are found
            yield from _with_pages_joined([file, *files])
        else:
            yield file


def other_pages_of(path: str) -> tuple[str, ...]:
    """The later pages of the export that the file begins, where they lie beside it."""
    first = Path(path)
    if not may_be_a_page(_head(path)):
        return ()
    files = [LogFile(str(each), False) for each in first.parent.iterdir() if has_log_suffix(each.name)]
    return next((file.other_pages for file in _with_pages_joined(files) if file.path == str(first)), ())


def _may_be_a_page(file: LogFile) -> bool:
    return not file.left_out and file.path != STDIN and may_be_a_page(_head(file.path))


def _with_pages_joined(files: list[LogFile]) -> Iterator[LogFile]:
    """The pages of one export, named together or found in one folder, are one file."""
    places: dict[Path | None, list[str]] = {}
    for file in filter(_may_be_a_page, files):
        places.setdefault(None if file.named else Path(file.path).parent, []).append(file.path)
    exports: list[list[str]] = []
    for paths in places.values():
        if len(paths) > 1:
            from safari.readers.page_joining import find_exports

            exports += find_exports(paths)
    others = {export[0]: tuple(export[1:]) for export in exports}
    later = {path for pages in others.values() for path in pages}
    return (replace(file, other_pages=others.get(file.path, ())) for file in files if file.path not in later)


def _each_file(paths: Iterable[PathLike], exclude: Sequence[str]) -> Iterator[LogFile]:
    for path in (os.fspath(each) for each in paths):
        if path != STDIN and is_excluded(path, exclude):
            yield _accounted_for(path, EXCLUDED)
        elif path != STDIN and os.path.isdir(path):  # noqa: PTH112 (Path("") would be the current folder)
            yield from _search(path, exclude, set())
        else:
            file, run_id = path_and_id(path)
            yield LogFile(file, named=True, run_id=run_id)


def _search(folder: str, exclude: Sequence[str], visited: set[str]) -> Iterator[LogFile]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield LogFile(folder, named=False)
        return
    if _is_one_run(folder, [entry.name for entry in entries]):
        yield LogFile(folder, named=False)
        return
    for entry in entries:
        is_folder = os.path.isdir(entry)  # noqa: PTH112
        is_broken_link = not os.path.exists(entry)  # noqa: PTH110
        if not (is_folder or is_broken_link or _may_be_a_log(entry.name)):
            continue
        if is_excluded(entry.path, exclude):
            yield _accounted_for(entry.path, EXCLUDED)
        elif not is_folder and _is_read_with_its_session(entry.path, visited):
            yield _accounted_for(entry.path, "it is a subagent's, and is read with its session")
        elif not is_folder:
            yield _file(entry)
        elif entry.name.startswith("."):
            yield LogFile(entry.path, False, "it is hidden", is_accounted_for=not _holds_a_log(entry.path))
        elif len(visited) > 1 and _is_part_of_a_session(entry):
            yield _accounted_for(entry.path, "it is part of a session, and is read with it")
        else:
            yield from _search(entry.path, exclude, visited)


def _is_one_run(folder: str, names: list[str]) -> bool:
    """Whether the folder is read as one log, and not searched."""
    return bool(_event_files(folder, names)) or is_trial(folder)


def _file(entry: os.DirEntry[str]) -> LogFile:
    name, path = entry.name, entry.path
    if _OWN_FILE.search(name):
        return _accounted_for(path, "it is a backup or a working file")
    if _is_being_written(entry):
        return _accounted_for(path, "it is this command's own output")
    if name.startswith("."):
        return LogFile(path, False, "it is hidden")
    if not has_log_suffix(name):
        return LogFile(path, False, _why_not_read(entry))
    if os.path.exists(entry) and not os.path.isfile(entry):  # noqa: PTH110, PTH113
        return LogFile(path, False, "it is a pipe or a device, which is read only if named")
    return LogFile(path, named=False)


def _why_not_read(entry: os.DirEntry[str]) -> str:
    if not os.path.exists(entry):  # noqa: PTH110
        return "it is a link to something that is missing"
    if entry.name.lower().endswith(_ARCHIVES):
        return "it is an archive, or a packed file with an unusual name: unpack it"
    return "its name does not end as a log's does: name it, or rename it"


def _accounted_for(path: str, reason: str) -> LogFile:
    return LogFile(path, named=False, left_out=reason, is_accounted_for=True)


def _may_be_a_log(name: str) -> bool:
    """By its name alone. Pictures and code are not even listed."""
    name = name.lower()
    return has_log_suffix(name) or name.endswith(_ARCHIVES) or bool(_UNUSUAL_LOG_NAME.search(name))


def _holds_a_log(folder: str) -> bool:
    return any(_may_be_a_log(name) for _, _, names in os.walk(folder) for name in names)


def _is_part_of_a_session(folder: os.DirEntry[str]) -> bool:
    logs = (Path(f"{Path(folder).parent}.jsonl{packed}") for packed in ("", *PACKED_SUFFIXES))
    return folder.name in _SESSION_FOLDERS and any(log.is_file() for log in logs)


def _head(path: str) -> bytes:
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(4096)
    return b""


def _is_being_written(entry: os.DirEntry[str]) -> bool:
    """Whether the shell sends our output there, as in `safari score . --json > out.jsonl`."""
    try:
        return any(os.path.samestat(entry.stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    except OSError:
        return False


def _is_read_with_its_session(path: str, searched: set[str]) -> bool:
    """Whether it is a subagent's log, and its session's log is among those that the search finds."""
    session = session_of_subagent(Path(path))
    return session is not None and any(str(each) in searched for each in session.resolve().parents)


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
    return files if is_event and len(files) == sum(map(has_log_suffix, names)) else []


def has_log_suffix(name: str) -> bool:
    path = PurePath(name.lower())
    if path.suffix in PACKED_SUFFIXES:
        path = PurePath(path.stem)
        if not path.suffix:
            return True
    return path.suffix in _LOG_SUFFIXES or path.name in _DATABASES
