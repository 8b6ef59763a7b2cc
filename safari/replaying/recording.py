"""Writing a recording. `safari.readers.formats.recording_lines` defines its lines."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from safari import __version__
from safari.errors import UsageError
from safari.readers.formats.recording_lines import (
    NAME,
    VERSION,
    EndLine,
    Line,
    Origin,
    ReplyLine,
    RequestLine,
)
from safari.replaying.events import compact
from safari.replaying.repeats import Repeats
from safari.storage import append, check_writable, claim_name, set_aside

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
    """A recording may take the name of an earlier one, but not of a log or the agent's own script."""
    check_writable(path)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if NAME.encode() not in file.readline(100):
                raise UsageError(f"{path} is not a recording, and would be overwritten: name another file")


class Writer:
    """Stores each line at once, so that a kill costs at most one. Nothing changes before the first call."""

    def __init__(self, path: Path, origin: Origin | None = None, *, is_name_free: bool = False) -> None:
        """On a clash, a free name gets a suffix. Otherwise the earlier file becomes a backup."""
        self.path = path
        self.backup: Path | None = None
        self.has_started = False
        self.keys = Keys()  # the check, too, may print one
        self.failure: UsageError | None = None  # kept for later: a full disk must not break the agent
        self._is_name_free = is_name_free
        self._origin, self._repeats = origin or Origin(), Repeats()

    def write(self, line: Line) -> None:
        if self.failure:
            return
        if isinstance(line, RequestLine):
            line = self._repeats.left_out_of(line)
        elif isinstance(line, ReplyLine):
            line = compact(line)
        try:
            if not self.has_started:
                self._start()
            text = self.keys.removed_from(encoded(line)) if isinstance(line, EndLine) else encoded(line)
            append(self.path, text, private=True)
        except UsageError as error:
            self.failure = error

    def close(self, end: EndLine) -> None:
        if self.has_started:
            self.write(end)

    def _start(self) -> None:
        if self._is_name_free:
            self.path = claim_name(self.path, private=True)
        elif self.path.is_file() and self.path.stat().st_size:
            self.backup = set_aside(self.path)
        header = {"format": NAME, "format_version": VERSION, "safari_version": __version__}
        try:
            append(self.path, encoded(header | msgspec.to_builtins(self._origin)), private=True)
        except UsageError:
            if self.backup:  # there is nothing to take its place
                self.backup.replace(self.path.resolve())
                self.backup = None
            raise
        self.has_started = True


def encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:  # a lone surrogate, as in a tool's output that was cut inside an emoji
        return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"
