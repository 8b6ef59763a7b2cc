"""One file being read: its name, the user's options and the warnings so far."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from safari.errors import InputError
from safari.text.decoding import NOT_UTF8, decode_utf8
from safari.trajectory import Run

STDIN = "-"
JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".traj", ".eval"})
TEXT_SUFFIXES = frozenset({".txt", ".log", ".csv", ".tsv"})
PARQUET = ".parquet"
PACKED_SUFFIXES = frozenset({".gz", ".zst"})
_MOST_WARNINGS = 10
_JSON_MARKS = re.compile(r'[{}\[\]"\0]')


class NotALog(InputError):
    """A sound file that holds no run. A folder search passes over it."""


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    field_map: str | None = None
    run_id: str | None = None
    strict: bool = False
    exclude: tuple[str, ...] = ()  # patterns of files, folders and records
    given_files: frozenset[str] = frozenset()  # real paths with another use, such as the labels
    ignored_kinds: frozenset[str] = frozenset()  # of findings; the batch marks each run with them


class Loss(NamedTuple):
    """Damage that has cost a record or more."""

    message: str
    text: str  # what is left of the record, where anything is

    @property
    def is_only_words(self) -> bool:
        """Such as `Done in 3 s`, which cannot be the remains of a record."""
        return bool(self.text) and not _JSON_MARKS.search(self.text)


class Gap(NamedTuple):
    """A record that stood where a run should, and was either damaged (`loss`) or no run (`cause`)."""

    position: int
    line: int | None
    loss: Loss | None
    cause: str | None
    record: Any
    name: str  # the key that it stands under in a document
    is_apart: bool  # from the document's runs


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
    records: int = 0  # the sound ones that have been read
    has_doubted: bool = False  # a possible misreading is told once for a file
    damaged: dict[str, Loss] = field(default_factory=dict)  # by `line N`, until it is known whose they are
    _gaps: list[Gap] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)
    _losses: list[str] = field(default_factory=list)  # of the run that is being read
    _shared_losses: list[str] = field(default_factory=list)  # of every run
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
        self._add_warning(self.describe(cause, line))

    def damage(self, cause: str, line: int | None = None) -> None:
        """Report a flaw that cost no content, unless --strict forbids it."""
        self._refuse_if_strict(cause, line)
        self.warn(cause, line)

    def lose(self, cause: str, line: int | None = None, *, of_every_run: bool = False) -> None:
        """Report that content is missing from the run that is being read. No gate passes on that run."""
        self.damage(cause, line)
        (self._shared_losses if of_every_run else self._losses).append(self.describe(cause, line))

    def lose_record(
        self, cause: str, line: int | None = None, start: int | None = None, text: str = ""
    ) -> None:
        """Damage at `line` has cost the record that begins on line `start`: a run, or a part of one."""
        self._refuse_if_strict(cause, line)
        message = self.describe(cause, line)
        self._first_loss = self._first_loss or message
        self.damaged[f"line {start or line}" if line else message] = Loss(message, text)

    def claim(self, place: str) -> None:
        """The damage at `place`, a key of `damaged`, lies inside the run that is being read."""
        if loss := self.damaged.pop(place, None):
            self._add_warning(loss.message)
            if not loss.is_only_words:
                self._losses.append(loss.message)

    def skip(
        self,
        position: int,
        line: int | None,
        cause: str | None,
        record: Any = None,
        name: str = "",
        *,
        is_apart: bool = False,
    ) -> None:
        """Pass over a record that should have been a run. With no `cause` it is damaged."""
        loss = None
        if cause is None:
            loss = self.damaged.pop(f"line {line}", Loss(self.describe("the record is damaged", line), ""))
        self._gaps.append(Gap(position, line, loss, cause, record, name, is_apart))

    def decode(self, data: bytes, first_line: int = 1) -> str:
        text, bad_line = decode_utf8(data)
        if bad_line is not None:
            self.damage(NOT_UTF8, first_line + bad_line)
        return text

    def take_gaps(self) -> list[Gap]:
        gaps, self._gaps = self._gaps, []
        return gaps

    def hand_notes_to(self, run: Run) -> None:
        """The warnings and losses since the last run."""
        run.warnings += self._take_listed()
        run.losses += self._losses
        run.losses += [loss for loss in self._shared_losses if loss not in run.losses]
        self._losses = []

    def take_notes_of(self, part: "Source") -> None:
        """Those of another file that holds a part of the run."""
        for warning in part.take_warnings():
            self.warn(f"in {warning}")
        self._losses += [self.describe(f"in {loss}") for loss in part._losses]

    def take_warnings(self) -> list[str]:
        """All of them, for a file that is not divided into runs."""
        for place in list(self.damaged):
            self.claim(place)
        return self._take_listed()

    def _refuse_if_strict(self, cause: str, line: int | None) -> None:
        if self.options.strict:
            raise self.error(f"{cause} (refused by --strict)", line)

    def _add_warning(self, message: str) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings.append(message)
        else:
            self._unlisted += 1

    def _take_listed(self) -> list[str]:
        taken, self._warnings = self._warnings, []
        if self._unlisted:
            taken.append(self.describe(f"{self._unlisted:,} more warnings like these"))
            self._unlisted = 0
        return taken
