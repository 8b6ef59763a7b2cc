"""safari's own files: read with their kind and version checked, and written in one way.

A write is whole or leaves the file as it was. A file that exists keeps its mode, and a new one that is
`private`, as it may hold a secret, is for its owner alone.
"""

import hashlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, TextIO, TypeVar

import msgspec

from safari.errors import InputError, SafariError, UsageError
from safari.text.decoding import decode

T = TypeVar("T")


def read_text(path: Path, error: type[SafariError] = InputError) -> str:
    """A small file that a person or an editor may have saved, in any Unicode encoding."""
    try:
        return decode(path.read_bytes())
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror or cause}") from cause
    except UnicodeDecodeError as cause:
        raise error(f"{path} is not UTF-8 text (byte {cause.start})") from cause


@dataclass(frozen=True)
class StoredFormat(Generic[T]):
    """A JSON object marked with `"safari": kind` and a `format_version`, whose other keys fit `shape`."""

    kind: str
    version: int  # the one that is written; every earlier one is read too
    shape: type[T]
    error: type[SafariError] = UsageError
    hint: str = ""  # how to make one, for a user who gave another file
    private: bool = False

    @property
    def marks(self) -> dict[str, Any]:
        return {"safari": self.kind, "format_version": self.version}

    def load(self, path: Path) -> T:
        try:
            document = json.loads(read_text(path, self.error))
        except (ValueError, RecursionError) as cause:
            raise self.error(f"{path} is not a {self.kind} file: it is not JSON ({cause})") from cause
        return self.convert(document, str(path))

    def from_strings(self, metadata: dict[str, str], where: str) -> T:
        """From a safetensors file's metadata, in which numbers are strings too."""
        version = metadata.get("format_version", "")
        document = metadata | {"format_version": int(version) if version.isdecimal() else version}
        return self.convert(document, where, strict=False)

    def convert(self, document: Any, where: str, *, strict: bool = True) -> T:
        if not isinstance(document, dict) or document.get("safari") != self.kind:
            raise self.error(f"{where} is not one of safari's {self.kind} files{self.hint}")
        version = document.get("format_version")
        if isinstance(version, str):
            raise self.error(f"{where}: format_version must be a whole number, not the text {version!r}")
        if version not in range(1, self.version + 1):
            raise self.error(
                f"{where} has format version {version!r}, and this safari reads {self.kind} files "
                f"up to version {self.version}: upgrade safari"
            )
        try:
            content = {key: value for key, value in document.items() if key not in self.marks}
            return msgspec.convert(content, self.shape, strict=strict)
        except msgspec.ValidationError as cause:
            raise self.error(f"{where} is not a valid {self.kind} file: {cause}") from cause

    def save(self, path: Path, content: T) -> None:
        document = self.marks | msgspec.to_builtins(content)
        write_atomically(
            path, json.dumps(document, indent=1, ensure_ascii=False) + "\n", private=self.private
        )


def check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise UsageError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'no access to it'}")


def locked(path: Path, *, wait: bool = True) -> AbstractContextManager[None]:
    """Keep other threads and processes out while `path` is read, changed and written. Do not nest it.

    Without `wait`, a file that is in use is an error. The system frees the lock of a process that dies.
    """
    return _holding(_hidden_neighbour(path, "lock"), path, wait)


def reserved(path: Path) -> AbstractContextManager[None]:
    """Refuse `path` to other processes while an agent runs. The lock file lies out of its sight."""
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    with _naming_failure(path):  # on a full disk, no temporary folder is usable
        lock_file = Path(tempfile.gettempdir()) / f"safari-{name}.lock"
    return _holding(lock_file, path, wait=False)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[TextIO]:
    """Open a hidden neighbour of `path`, and move it into place if the block succeeds."""
    with (
        _draft_of(path, private) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file,
    ):
        yield file


def write_atomically(path: Path, content: str | bytes, *, private: bool = False) -> None:
    with _draft_of(path, private) as draft:
        draft.write_bytes(_as_bytes(content))


def write_new(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Fails if `path` exists, even if another process has only just made it."""
    with locked(path):
        if path.exists():
            raise UsageError(f"cannot write {path}: File exists")
        write_atomically(path, content, private=private)


def claim_name(path: Path, *, private: bool = False) -> Path:
    """Create an empty file that is ours alone: `run.jsonl`, or else `run-2.jsonl`, `run-3.jsonl`..."""
    with _naming_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            name = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
            with suppress(FileExistsError):
                name.touch(_mode(private), exist_ok=False)
                break
    return name


def set_aside(path: Path) -> Path:
    """Move a file to `NAME.bak`, with a number on a clash, and return where it is now."""
    target = path.resolve()
    backup = claim_name(target.with_name(f"{target.name}.bak"), private=True)
    with _naming_failure(backup):
        return target.replace(backup)


def append(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Add whole lines to a file that grows. Lock or reserve it, unless it is yours alone."""
    opener = partial(os.open, mode=_mode(private))
    with _naming_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        size = path.stat().st_size if path.is_file() else 0
        try:
            with open(path, "ab", opener=opener) as file:
                file.write(_as_bytes(content))
        except BaseException:
            with suppress(OSError):  # a pipe cannot take back what it was sent
                os.truncate(path, size)
            raise


@contextmanager
def _holding(lock_file: Path, path: Path, wait: bool) -> Iterator[None]:
    from filelock import FileLock, Timeout

    if _is_device(path):
        yield
        return
    lock = FileLock(lock_file, blocking=wait, thread_local=False)
    with _naming_failure(path):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(f"another process is writing {path}: name another file") from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()  # while it is held, so that whoever waits for it makes a new one
        lock.release()


@contextmanager
def _draft_of(path: Path, private: bool) -> Iterator[Path]:
    """Where to write the next version of `path`, which takes its place if the block succeeds."""
    with _naming_failure(path):
        if _is_device(path):
            yield path
            return
        target = path.resolve()  # through a link, not over it
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _hidden_neighbour(target, f"{secrets.token_hex(4)}.partial")
        draft.touch(_mode(private or target.exists()), exist_ok=False)
        try:
            yield draft
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _naming_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which can only be written to."""
    return path.exists() and not path.is_file()


def _hidden_neighbour(path: Path, ending: str) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name[:100]}.{ending}")


def _mode(private: bool) -> int:
    return 0o600 if private else 0o666  # less the umask


def _as_bytes(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="replace")
