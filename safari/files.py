"""Writing files so that a reader never sees half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from safari.errors import UsageError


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
