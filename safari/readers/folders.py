"""Finding the log files that a user's paths stand for."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePath

import orjson

from safari.errors import InputError
from safari.readers import lookalikes
from safari.readers.bytes import limits
from safari.readers.bytes.source import JSON_SUFFIXES, PACKED_SUFFIXES, PARQUET, STDIN, TEXT_SUFFIXES
from safari.readers.bytes.unpacking import unpacked_head
from safari.readers.mixed_formats import is_log_record
from safari.readers.pages import may_be_a_page

PathLike = str | os.PathLike[str]
PassedOver = Callable[[str], object]
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")
_DATABASES = ("mlflow.db", "opencode.db", "session.db")
_COPIES = (".bak", ".orig", ".old", "~")
_OTHER_PACKINGS = (".bz2", ".xz", ".lz4", ".br", ".zip", ".7z", ".tar", ".tgz", ".tar.gz", ".tar.zst")
_MEMBERS_SEEN = 200
_BYTES_SEEN = 2**16
_ROTATED_JSON = re.compile(r"\.(?:jsonl|ndjson|traj)[._-]", re.IGNORECASE)
_ROTATED_TEXT = re.compile(r"\.(?:txt|log)[._-]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class LogFile:
    path: str
    named: bool  # by the user, as against found in a folder: then even NotALog is an error
    left_out: str | None = None  # why a file in a folder is not to be read
    is_missed: bool = False  # it is left out against the user's likely wish, so no gate should pass
    other_pages: tuple[str, ...] = ()  # of the same export, which are read with it


def path_names(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """The Python functions take one path or several."""
    return [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def find_files(paths: Iterable[PathLike], on_passed_over: PassedOver | None = None) -> Iterator[LogFile]:
    """Each named file, and each folder's logs in order of name.

    `on_passed_over` gets the path of each that is left out, such as a hidden one. This never raises: a
    path that is missing or cannot be listed is yielded, and reading it gives the error.
    """
    for file in list_files(paths):
        if not file.left_out:
            yield file
        elif on_passed_over:
            on_passed_over(file.path)


def list_files(paths: Iterable[PathLike]) -> Iterator[LogFile]:
    """As `find_files`, with the files that look like logs but are left out."""
    files = _each_file(paths)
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


def _each_file(paths: Iterable[PathLike]) -> Iterator[LogFile]:
    for path in (os.fspath(each) for each in paths):
        if path != STDIN and os.path.isdir(path):  # noqa: PTH112 (Path("") would be the current folder)
            yield from _search(path, set())
        else:
            yield LogFile(path, named=True)


def _search(folder: str, visited: set[str]) -> Iterator[LogFile]:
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
        if not (is_folder or has_log_suffix(entry.name)):
            yield from _misnamed(entry)
            continue
        is_read_in_place = entry.name == "subagents" and Path(f"{folder.rstrip(os.sep)}.jsonl").is_file()
        if entry.name.startswith("."):
            yield LogFile(entry.path, False, "it is hidden")
        elif (is_read_in_place and len(visited) > 1) or _is_subagent_log(entry):
            yield LogFile(entry.path, False, "it is a subagent's, and is read with its session")
        elif is_folder:
            yield from _search(entry.path, visited)
        elif _is_being_written(entry):
            yield LogFile(entry.path, False, "it is this command's own output")
        elif os.path.isfile(entry) or not os.path.exists(entry):  # noqa: PTH110, PTH113
            yield LogFile(entry.path, named=False)
        else:  # opening a stray pipe would wait for ever
            yield LogFile(entry.path, False, "it is a pipe or a device, which is read only if named", True)


def _misnamed(entry: os.DirEntry[str]) -> Iterator[LogFile]:
    """A file such as `run.jsonl.xz` or `run.out`, if it seems to be a log. Pictures and code are not."""
    name, path = entry.name.lower(), entry.path
    if name.startswith(".") or _is_being_written(entry):
        return
    if not os.path.exists(path):  # noqa: PTH110
        yield LogFile(path, False, "it is a link to something that is missing", True)
    elif name.endswith(_OTHER_PACKINGS):
        is_log = not JSON_SUFFIXES.isdisjoint(PurePath(name).suffixes) or _may_hold_logs(path)
        yield LogFile(path, False, "it is an archive other than one log in gzip or zstd: unpack it", is_log)
    elif _seems_a_log(path):
        reason = "it looks like a log, but its name does not end as a log's does: name it, or rename it"
        yield LogFile(path, False, reason, not name.endswith(_COPIES))


def _seems_a_log(path: str) -> bool:
    """By its first records. It may be packed, under a name from log rotation such as `run.jsonl.2.gz`."""
    head: bytes | None = b""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                head = unpacked_head(file, _BYTES_SEEN)
    name, head = PurePath(path).name, head and head.removeprefix(codecs.BOM_UTF8)
    if head is None:
        return bool(_ROTATED_JSON.search(name))
    if not head.lstrip().startswith((b"{", b"[")):
        return bool(_ROTATED_TEXT.search(name)) and lookalikes.holds_messages(head)
    with suppress(orjson.JSONDecodeError):
        if _ROTATED_JSON.search(name) and is_log_record(
            orjson.loads(head.partition(b"\n")[0]), may_be_header=True
        ):
            return True
    return lookalikes.holds_messages(head)


def _may_hold_logs(archive: str) -> bool:
    """By its members' names, so that screenshots.zip stops no gate. One that cannot be listed may."""
    import tarfile
    import zipfile

    if not Path(archive).is_file():
        return False
    try:
        if archive.lower().endswith(".zip"):
            with zipfile.ZipFile(archive) as zipped:
                names = zipped.namelist()
        else:
            with tarfile.open(archive) as tarred:
                names = [member.name for member in islice(tarred, _MEMBERS_SEEN)]
    except Exception:  # each kind of compression has errors of its own
        return True
    return any(not JSON_SUFFIXES.isdisjoint(PurePath(name.lower()).suffixes) for name in names)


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
    return files if is_event and len(files) == sum(map(has_log_suffix, names)) else []


def has_log_suffix(name: str) -> bool:
    path = PurePath(name.lower())
    if path.suffix in PACKED_SUFFIXES:
        path = PurePath(path.stem)
        if not path.suffix:
            return True
    return path.suffix in JSON_SUFFIXES | TEXT_SUFFIXES | {PARQUET} or path.name in _DATABASES
