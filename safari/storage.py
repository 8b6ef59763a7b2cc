"""safari's own files: read with their kind and version checked, and never seen half written."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
        if (version := document.get("format_version")) not in range(1, self.version + 1):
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
        write_atomically(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a hidden neighbour of `path`, and move it into place if the block succeeds."""
    target = path.resolve()  # through a link, not over it
    is_device = path.exists() and not path.is_file()  # /dev/stdout or a pipe can only be written to
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        if not is_device:
            target.parent.mkdir(parents=True, exist_ok=True)
        with (path if is_device else partial).open(
            "w", encoding="utf-8", errors="replace", newline="\n"
        ) as file:
            yield file
            file.flush()
            if not is_device:
                os.fsync(file.fileno())
        if not is_device:
            partial.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()


def check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise UsageError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'no access to it'}")


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_new(path: Path, content: bytes) -> None:
    """Fails if `path` exists, even if another process has only just made it. A failure leaves no part."""
    is_partial = False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            is_partial = True
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        is_partial = False
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if is_partial:
            path.unlink()
