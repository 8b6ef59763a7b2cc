"""What a log format is, and the two kinds that there are. safari's own and a package's are made alike."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.values import Json
from safari.trajectory import Entry


@runtime_checkable
class Format(Protocol):
    """A way to read runs from records, which are a file's JSON values or a table's rows."""

    @property
    def name(self) -> str:
        """What `--format` takes, and what a result gives as its run's format."""

    @property
    def has_whole_runs(self) -> bool:
        """Whether each record holds whole runs. `read` then reports each record that it cannot use."""

    @property
    def reads_lists(self) -> bool:
        """Whether a line may be a list of records, which is one run."""

    def recognises(self, record: Json, /) -> bool:
        """Whether this record shows that the file is in this format."""

    def may_be_own(self, record: Json, /) -> bool:
        """Whether `read` knows a record that would also pass for a plain chat or span."""

    def read(self, records: Iterator[Record], source: Source, /) -> Iterable[Entry]: ...


def _never(record: Json) -> bool:
    return False


@dataclass(frozen=True)
class EventFormat:
    """A format in which a run is spread over many records, such as messages or spans."""

    name: str
    recognises: Callable[[Json], bool]
    read: Callable[[Iterator[Record], Source], Iterable[Entry]]
    may_be_own: Callable[[Json], bool] = _never
    reads_lists: bool = False
    has_whole_runs: ClassVar[bool] = False


@dataclass(frozen=True)
class DocumentFormat:
    """A format in which each record holds one or more whole runs."""

    name: str
    recognises: Callable[[Json], bool]
    read_document: Callable[[Json, Source], Iterable[Entry]]
    reads_lists: ClassVar[bool] = False
    has_whole_runs: ClassVar[bool] = True

    def may_be_own(self, record: Json) -> bool:
        return False

    def read(self, records: Iterator[Record], source: Source) -> Iterator[Entry]:
        for position, (line, value) in enumerate(records):
            has_run = False
            if isinstance(value, dict) and self.recognises(value):
                for entry in self.read_document(value, source):
                    has_run = True
                    yield entry
            if not has_run:
                cause = None if value is DAMAGED else f"is not a run of {self.name}"
                source.skip(position, line, cause, value)
