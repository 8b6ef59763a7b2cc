"""Writing a recording. `safari.readers.formats.recording` defines its lines, and reads them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from safari import __version__
from safari.errors import UsageError
from safari.readers.formats.recording import NAME, VERSION, EndLine, Line
from safari.storage import check_writable

_HOLDS_KEY = re.compile(r"auth|key|secret|cookie|token$", re.IGNORECASE)
# Stand-ins such as "none" or "anything" are ordinary words, which a reply must not lose.
_KEY = re.compile(r"(?=.*[A-Za-z])(?:(?=.*[^A-Za-z])[^\s\"\\]{8,}|[A-Za-z]{16,})", re.ASCII)


class Keys:
    """The keys that the agent has sent. A provider's error or a tool's output may repeat one in a body."""

    def __init__(self) -> None:
        self._known: set[bytes] = set()

    def learn(self, *fields: Mapping[str, str]) -> None:
        values = (value for each in fields for name, value in each.items() if _HOLDS_KEY.search(name))
        words = (word for value in values for word in value.split())  # "Bearer KEY"
        self._known.update(word.encode(errors="replace") for word in words if _KEY.fullmatch(word))

    def removed_from(self, body: bytes) -> bytes:
        for key in self._known:
            body = body.replace(key, b"[key]")
        return body


def check_destination(path: Path) -> None:
    """A recording replaces an earlier one, but no other file, such as a log or the agent's own script."""
    check_writable(path)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if NAME.encode() not in file.readline(100):
                raise UsageError(f"{path} is not a recording, and would be overwritten: name another file")


class Writer:
    """Flushes each line, so that a kill costs at most one. An earlier file stays until the first call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failure: UsageError | None = None  # kept for later: a full disk must not break the agent
        self._file: BinaryIO | None = None

    @property
    def has_started(self) -> bool:
        return self._file is not None

    def write(self, line: Line) -> None:
        if self.failure:
            return
        try:
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("wb")
                header = {"format": NAME, "format_version": VERSION, "safari_version": __version__}
                self._file.write(encoded(header))
            self._file.write(encoded(line))
            self._file.flush()
        except OSError as error:
            self.failure = UsageError(f"cannot write {self.path}: {error.strerror or error}")

    def close(self, end: EndLine) -> None:
        if self._file:
            self.write(end)
            with suppress(OSError):  # it only repeats the failure of a write
                self._file.close()


def encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:  # a lone surrogate, as in a tool's output that was cut inside an emoji
        return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"
