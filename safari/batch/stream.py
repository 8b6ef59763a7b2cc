"""A batch's outcomes in the order of its input, holding only a few runs at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from safari.batch.job import Event, Item, Job, Ready
from safari.batch.sources import Source, in_stretches, with_label_files
from safari.batch.tally import Tally
from safari.datasets.labels import LabelRow
from safari.errors import UsageError
from safari.gates import Unknown, settle
from safari.masking import scans_shared
from safari.readers import ReadOptions, entries_in
from safari.readers.folders import LogFile, list_files
from safari.results import Outcome, R, Skip
from safari.trajectory import Entry, Run

if TYPE_CHECKING:
    from safari.batch.pools import Pool
    from safari.llm.client import Client


_SMALL_FILE = 2**20  # a larger one may hold many runs, which should be shared out
_CHUNK_BYTES, _CHUNK_ITEMS = 2**20, 64
_CHUNKS_AHEAD = 4  # for each worker


class Working:
    """A sign among a batch's events that an outcome is sure to follow, and may take a while."""


@dataclass(frozen=True)
class Workers:
    """Where a batch's work is done."""

    jobs: int = 1
    scheduler: str | None = None
    client: "Client | None" = None  # the one that the work calls: its runs go on threads and share its budget
    reads_masked: bool = False  # the work gives the same result for a masked run, so a cluster can get that

    def open(self, job: Job[R]) -> "Pool[R] | None":
        if self.scheduler:
            from safari.batch.cluster import Cluster

            return Cluster(job, self.scheduler, self.client, self.reads_masked)
        if self.jobs == 1:
            return None
        from safari.batch.pools import Processes, Threads

        return Threads(job, self.jobs) if self.client else Processes(job, self.jobs)


_HERE = Workers()


class Batch(Generic[R]):
    """A job's work on every run of `sources`. `gate` says which results trip the gate.

    A caller whose gate is on the whole batch gives `is_gated` instead. Under either, a lost run is an error.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        job: Job[R],
        gate: Callable[[R], bool] | None = None,
        workers: Workers = _HERE,
        *,
        is_gated: bool = False,
    ) -> None:
        reading = with_label_files(job.reading, job.labels)
        self.job = replace(job, reading=reading, is_gated=is_gated or gate is not None)
        self.paths = [source for source in sources if isinstance(source, str)]
        self._sources, self._gate, self._workers, self._mask = sources, gate, workers, job.mask
        self.skips: list[Skip] = []  # so far
        # Where one run's answer depends on the others, this may hold events back and amend them.
        self.review: Callable[[Iterator[Any]], Iterator[Outcome[R] | Skip | Working]] = iter
        # Why a run's outcome cannot pass the gate, where it does not trip it.
        self.unknown: Callable[[Outcome[R]], Unknown | None] = lambda outcome: None
        self._tally = Tally(self.paths, self.job)

    def outcomes(self) -> Generator[Outcome[R], None, None]:
        with closing(self.events()) as events:
            yield from (event for event in events if isinstance(event, Outcome))

    def events(self) -> Generator[Outcome[R] | Skip | Working, None, None]:
        """The outcomes, with the skips among them."""
        with closing(self._events()) as events:
            yield from self.review(events)

    def _events(self) -> Generator[Outcome[R] | Skip | Working, None, None]:
        pool = self._workers.open(self.job)
        is_quick = self._workers.client is None  # quick runs travel to the pool in groups
        files = self._files()
        for event in self._in_turn(files) if pool is None else self._spread(files, pool, is_quick):
            yield from [event] if isinstance(event, Working) else map(self._checked, self._tally.add(event))
        yield from map(self._checked, self._tally.finish())

    def only_result(self) -> R:
        """The result of a batch that must hold one run. Its errors are raised, before any work is done."""
        found: list[Ready] = []
        for item in chain.from_iterable(map(self.job.read, self._files())):
            if isinstance(item, Ready):
                found.append(item)
            self._raise_failures(self._tally.add(Outcome(item.info) if isinstance(item, Ready) else item))
        self._raise_failures(self._tally.finish())
        if len(found) != 1:
            raise UsageError(f"expected one run and got {len(found)}: pass each of them in turn")
        with scans_shared():
            return self.job.result_of(found[0])

    def preview(self) -> Iterator[Run]:
        """The runs that will be worked on. A pipe can be read only once, so its runs are kept in memory."""
        self._sources = [each for source in self._sources for each in _rereadable(source, self.job.reading)]
        items = chain.from_iterable(map(self.job.read, self._files()))
        return (item.run for item in items if isinstance(item, Ready))

    def _raise_failures(self, events: Iterable[Outcome[R] | Skip]) -> None:
        for event in map(self._checked, events):
            if isinstance(event, Outcome) and event.failure:
                raise event.failure.as_error()

    def _files(self) -> Iterator[LogFile | Entry]:
        for stretch in in_stretches(self._sources):
            if isinstance(stretch, list):
                yield from list_files(stretch, self.job.reading.exclude)
            else:
                yield stretch

    def unused_labels(self) -> list[LabelRow]:
        """The rows of the labels that have fitted no run so far."""
        rows = self.job.labels.rows.values() if self.job.labels else ()
        return [row for row in rows if row.id not in self._tally.labelled]

    def _checked(self, event: Outcome[R] | Skip) -> Outcome[R] | Skip:
        if isinstance(event, Skip):
            self.skips.append(replace(event, reason=self._mask(event.reason)))
            return self.skips[-1]
        result, failure = event.result, event.failure
        is_tripped = bool(self._gate and result is not None and self._gate(result))
        unknown = self.unknown(event) if self._gate and result is not None else None
        if self._gate and result is not None and not (unknown or event.run.graded):
            cause = f"{event.run.name} was not graded: {event.run.outcome_reason}"
            unknown = Unknown(cause, "No gate passes on it. Run it again, or give --exclude.")
        verdict = settle(is_tripped, [unknown] if unknown else [])
        warnings = [*event.warnings, *map(str, verdict.doubts)]
        return replace(
            event,
            gate_tripped=verdict.is_tripped,
            gate_undecided=bool(verdict.doubts),
            warnings=tuple(map(self._mask, warnings)),
            failure=failure and replace(failure, message=self._mask(failure.message)),
        )

    def _in_turn(self, files: Iterator[LogFile | Entry]) -> Iterator[Event[R] | Working]:
        for item in chain.from_iterable(map(self.job.read, files)):
            if isinstance(item, Ready):
                yield Working()
            yield from self.job.finish([item])

    def _spread(
        self, files: Iterator[LogFile | Entry], pool: "Pool[R]", chunked: bool
    ) -> Iterator[Event[R] | Working]:
        pending: deque[tuple[bool, Callable[[], list[Event[R]]]]] = deque()

        def oldest() -> Iterator[Event[R] | Working]:
            has_run, wait = pending.popleft()
            if has_run:
                yield Working()
            yield from wait()

        with closing(pool):
            for chunk in _chunks(self._items(files, pool), pool.size if chunked else None):
                pending.append((any(isinstance(item, Ready) for item in chunk), pool.submit(chunk)))
                if len(pending) >= _CHUNKS_AHEAD * pool.size:
                    yield from oldest()
            while pending:
                yield from oldest()

    def _items(self, files: Iterator[LogFile | Entry], pool: "Pool[R]") -> Iterator[Item[R]]:
        first = list(islice(files, _CHUNKS_AHEAD * pool.size))
        are_many = len(first) == _CHUNKS_AHEAD * pool.size
        for file in chain(first, files):
            if pool.shares_disk and are_many and isinstance(file, LogFile) and _is_small(file):
                yield file
            else:
                yield from self.job.read(file)


def _rereadable(source: Source, reading: ReadOptions) -> Iterable[Source]:
    if isinstance(source, str) and (source == "-" or Path(source).is_fifo()):
        return entries_in(LogFile(source, named=True), reading)
    return [source]


def _is_small(file: LogFile) -> bool:
    return not file.left_out and 0 < _size(file) < _SMALL_FILE


def _size(item: Item[R]) -> int:
    """About how many bytes of log. 0 for what only this process can read, such as a pipe."""
    if isinstance(item, Ready):
        return sum(len(step.text) for step in item.run.steps)
    if not isinstance(item, LogFile) or item.path == "-" or item.path.startswith(("/dev/", "/proc/")):
        return 0
    try:
        return Path(item.path).stat().st_size
    except OSError:
        return 0


def _chunks(items: Iterable[Item[R]], workers: int | None) -> Iterator[list[Item[R]]]:
    """Chunks start with one item and grow, so that a small batch is shared out too."""
    chunk: list[Item[R]] = []
    size = 0
    for seen, item in enumerate(items):
        chunk.append(item)
        size += _size(item)
        wanted = min(seen // (2 * _CHUNKS_AHEAD * workers), _CHUNK_ITEMS) if workers else 1
        has_work = isinstance(item, LogFile | Ready)  # skips alone would leave a worker idle
        if (has_work and len(chunk) >= wanted) or len(chunk) >= _CHUNK_ITEMS or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
