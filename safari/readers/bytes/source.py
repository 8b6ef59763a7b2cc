"""One file being read: its name, the user's options and the warnings so far."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import IO

from safari.errors import InputError
from safari.text.decoding import NOT_UTF8, decode_utf8

STDIN = "-"
JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".traj", ".eval"})
TEXT_SUFFIXES = frozenset({".txt", ".log", ".csv", ".tsv"})
PACKED_SUFFIXES = frozenset({".gz", ".zst"})
_MOST_WARNINGS = 10


class NotALog(InputError):
    """A sound file that holds no run. A folder search passes over it."""


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    field_map: str | None = None
    run_id: str | None = None
    strict: bool = False
    keeps_bad_rows: bool = False  # each in its place, and not as one error after the good ones


def stem(name: str) -> str:
    """A file's name without its folders and log extensions: `a/b.traj.json.gz` gives `b`."""
    path = PurePath("stdin" if name == STDIN else name)
    while path.suffix.lower() in JSON_SUFFIXES | TEXT_SUFFIXES | PACKED_SUFFIXES:
        path = path.with_suffix("")
    return path.name


def shown_name(name: str) -> str:
    return "standard input" if name == STDIN else name


@dataclass
class Source:
    name: str
    stream: IO[bytes]  # seekable
    options: ReadOptions
    on_disk: bool = False  # whether the files that a log refers to can be looked for beside it
    skipped: int = 0  # records that were to be runs; they keep their places in the count of positions
    _warnings: list[str] = field(default_factory=list)
    _unlisted: int = 0
    _first_loss: str = ""

    def close(self) -> None:
        self.stream.close()

    @property
    def suffix(self) -> str:
        path = PurePath(self.name.lower())
        return PurePath(path.stem).suffix if path.suffix in PACKED_SUFFIXES else path.suffix

    def describe(self, cause: str, line: int | None = None) -> str:
        name = shown_name(self.name)
        return f"{name}: {cause}" if line is None else f"{name}, line {line}: {cause}"

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(self.describe(cause, line))

    def not_a_log(self, cause: str) -> InputError:
        """NotALog, unless the run that is missing may have been in a damaged part."""
        if self._first_loss:
            return InputError(self._first_loss)
        return NotALog(self.describe(cause))

    def unreadable(self, cause: str) -> InputError:
        """Damage in a file that is named as JSON, but otherwise only a stray file."""
        return self.error(cause) if self.suffix in JSON_SUFFIXES else self.not_a_log(cause)

    def warn(self, cause: str, line: int | None = None) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings.append(self.describe(cause, line))
        else:
            self._unlisted += 1

    def damage(self, cause: str, line: int | None = None) -> None:
        """Report something that reading can go on without, unless --strict forbids that."""
        if self.options.strict:
            raise self.error(f"{cause} (refused by --strict)", line)
        self.warn(cause, line)

    def loss(self, cause: str, line: int | None = None) -> None:
        """Damage that has cost a record."""
        self._first_loss = self._first_loss or self.describe(cause, line)
        self.damage(cause, line)

    def skip(self, position: int, line: int | None, cause: str | None) -> None:
        """Pass over a record that should have been a run. With no `cause` it is damaged, and reported."""
        self.skipped += 1
        if cause:
            self.warn(f"skipped record {position}, which {cause}", line)

    def decode(self, data: bytes, first_line: int = 1) -> str:
        text, bad_line = decode_utf8(data)
        if bad_line is not None:
            self.damage(NOT_UTF8, first_line + bad_line)
        return text

    def take_warnings(self) -> list[str]:
        taken, self._warnings = self._warnings, []
        if self._unlisted:
            taken.append(self.describe(f"{self._unlisted:,} more warnings like these"))
            self._unlisted = 0
        return taken
