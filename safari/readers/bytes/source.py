"""One file being read: its name, the user's options and the warnings so far."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from safari.errors import InputError
from safari.text.decoding import NOT_UTF8, decode_utf8

STDIN = "-"
JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".traj", ".eval"})
TEXT_SUFFIXES = frozenset({".txt", ".log", ".csv", ".tsv"})
PARQUET = ".parquet"
PACKED_SUFFIXES = frozenset({".gz", ".zst"})
_MOST_WARNINGS = 10


class NotALog(InputError):
    """A sound file that holds no run. A folder search passes over it."""


class MaybeALog(NotALog):
    """An empty file, or a table with other columns. Among logs of its kind, it may be one that went wrong."""


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    field_map: str | None = None
    run_id: str | None = None
    strict: bool = False
    keeps_bad_rows: bool = False  # each row or run that cannot be read is given in its place, with an error
    is_gated: bool = False  # a gate depends on it, so what may have been a run counts as a lost one


class Loss(NamedTuple):
    """Damage that has cost a record or more."""

    message: str
    line: int | None
    text: str  # what is left of the record


class Gap(NamedTuple):
    """A record that stood where a run should, and was either damaged (`loss`) or no run (`cause`)."""

    position: int
    line: int | None
    loss: Loss | None
    cause: str | None
    warning: str
    record: Any
    name: str


def stem(name: str) -> str:
    """A file's name without its folders and log extensions: `a/b.traj.json.gz` gives `b`."""
    path = PurePath("stdin" if name == STDIN else name)
    while path.suffix.lower() in JSON_SUFFIXES | TEXT_SUFFIXES | PACKED_SUFFIXES | {PARQUET}:
        path = path.with_suffix("")
    return path.name


def log_suffix(name: str) -> str:
    """`.jsonl` for both `a.jsonl` and `a.JSONL.gz`."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in PACKED_SUFFIXES else path.suffix


def shown_name(name: str) -> str:
    return "standard input" if name == STDIN else name


@dataclass
class Source:
    name: str
    stream: IO[bytes]  # seekable
    options: ReadOptions
    on_disk: bool = False  # whether the files that a log refers to can be looked for beside it
    skipped: int = 0  # records that were to be runs; they keep their places in the count of positions
    records: int = 0  # the sound ones that have been read
    is_recognised: bool = False  # as one of the formats, by its content
    is_own_output: bool = False
    run_names: dict[str, set[int]] = field(default_factory=dict)  # hashed, by a key such as sample_id
    gaps: list[Gap] = field(default_factory=list)  # until accounting.py takes them
    losses: dict[object, Loss] = field(default_factory=dict)  # by first line, but for those in `gaps`
    _warnings: list[str] = field(default_factory=list)
    _unlisted: int = 0
    _first_loss: str = ""

    def close(self) -> None:
        self.stream.close()

    @property
    def suffix(self) -> str:
        return log_suffix(self.name)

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

    def loss(self, cause: str, line: int | None = None, start: int | None = None, text: str = "") -> None:
        """Damage at `line` that has cost the record which begins on line `start`."""
        message = self.describe(cause, line)
        self._first_loss = self._first_loss or message
        self.losses[start or line or message] = Loss(message, line, text)
        self.damage(cause, line)

    def skip(
        self, position: int, line: int | None, cause: str | None, record: Any = None, name: str = ""
    ) -> None:
        """Pass over a record that should have been a run. With no `cause` it is damaged, and reported."""
        self.skipped += 1
        loss = None if cause else self.losses.pop(line, None)
        warning = f"skipped record {name or position}, which {cause}" if cause else ""
        if warning:
            self.warn(warning, line)
        self.gaps.append(Gap(position, line, loss, cause, self.describe(warning, line), record, name))

    def suspect(self, position: int, line: int | None, cause: str, record: Any, name: str) -> None:
        """As `skip`, for what may as well be no run. It takes a run's place only under a gate."""
        if self.options.is_gated:
            self.skip(position, line, cause, record, name)
        else:
            self.warn(f"skipped record {name}, which {cause}", line)

    def withdraw(self, warning: str) -> None:
        """Drop a warning whose cause is reported as an error."""
        if warning in self._warnings:
            self._warnings.remove(warning)
        elif self._unlisted:
            self._unlisted -= 1

    def decode(self, data: bytes, first_line: int = 1) -> str:
        text, bad_line = decode_utf8(data)
        if bad_line is not None:
            self.damage(NOT_UTF8, first_line + bad_line)
        return text

    def take_warnings(self, *, is_last: bool = True) -> list[str]:
        """Those so far. Lines are read ahead, so damage that may prove to be a lost run is kept back."""
        undecided = set() if is_last else {loss.message for loss in self.losses.values()}
        taken = [warning for warning in self._warnings if warning not in undecided]
        self._warnings = [warning for warning in self._warnings if warning in undecided]
        if self._unlisted and (is_last or not undecided):
            taken.append(self.describe(f"{self._unlisted:,} more warnings like these"))
            self._unlisted = 0
        return taken
