"""A batch's outcomes in the order of its input, holding only a few runs at a time."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Generic

from safari.batch.job import Event, Item, Job, Skipped, failed
from safari.masking import masker
from safari.readers import LogFile, find_files
from safari.readers.reading import no_runs
from safari.readers.selection import IDS_LISTED
from safari.results import Outcome, R, RunInfo
from safari.trajectory import LabelledRun

if TYPE_CHECKING:
    from safari.batch.pools import Pool
    from safari.llm.client import Client


_SMALL_FILE = 2**20  # a larger one may hold many runs, which should be shared out
_CHUNK_BYTES, _CHUNK_ITEMS = 2**20, 64
_CHUNKS_AHEAD = 4  # for each worker


class Batch(Generic[R]):
    """`gate` says which results trip the gate. With `redact`, warnings and errors are masked."""

    def __init__(
        self, paths: Sequence[str], job: Job[R], gate: Callable[[R], bool] | None = None, redact: bool = True
    ) -> None:
        self.paths, self.job, self._gate, self._mask = paths, job, gate, masker(redact)
        self.skipped: Counter[str] = Counter()

    def open_pool(self, jobs: int, scheduler: str | None, client: "Client | None") -> "Pool[R] | None":
        """`client` is the one that the work calls, if any: its runs go on threads and share its budget."""
        if scheduler:
            from safari.batch.cluster import Cluster

            return Cluster(self.job, scheduler, client)
        if jobs == 1:
            return None
        from safari.batch.pools import Processes, Threads

        return Threads(self.job, jobs) if client else Processes(self.job, jobs)

    def outcomes(
        self, pool: "Pool[R] | None" = None, *, chunked: bool = True
    ) -> Generator[Outcome[R], None, None]:
        """With `chunked`, quick runs travel to the pool in groups; slow ones should go one by one."""
        files = find_files(self.paths, lambda _: self.skipped.update(["not a log"]))
        events = self.job.finish(files) if pool is None else self._spread(files, pool, chunked)
        other_ids: list[str] = []
        found = False
        for event in events:
            if isinstance(event, Skipped):
                self.skipped[event.why] += 1
                other_ids += event.run_ids[: IDS_LISTED + 1 - len(other_ids)]
            else:
                found = True
                yield self._checked(event)
        if not found and not self.skipped["passed"]:
            error = no_runs(self.paths, self.job.reading, other_ids, self.skipped["not a log"])
            yield self._checked(failed(RunInfo(", ".join(self.paths)), error))

    def _checked(self, outcome: Outcome[R]) -> Outcome[R]:
        result, failure = outcome.result, outcome.failure
        return replace(
            outcome,
            gate_tripped=bool(self._gate and result is not None and self._gate(result)),
            warnings=tuple(map(self._mask, outcome.warnings)),
            failure=failure and replace(failure, message=self._mask(failure.message)),
        )

    def _spread(self, files: Iterator[LogFile], pool: "Pool[R]", chunked: bool) -> Iterator[Event[R]]:
        pending: deque[Callable[[], list[Event[R]]]] = deque()
        with closing(pool):
            for chunk in _chunks(self._items(files, pool), pool.size if chunked else None):
                pending.append(pool.submit(chunk))
                if len(pending) >= _CHUNKS_AHEAD * pool.size:
                    yield from pending.popleft()()
            while pending:
                yield from pending.popleft()()

    def _items(self, files: Iterator[LogFile], pool: "Pool[R]") -> Iterator[Item[R]]:
        first = list(islice(files, _CHUNKS_AHEAD * pool.size))
        are_many = len(first) == _CHUNKS_AHEAD * pool.size
        for file in chain(first, files):
            if pool.shares_disk and are_many and 0 < _size(file) < _SMALL_FILE:
                yield file
            else:
                yield from self.job.read(file)


def _size(item: Item[R]) -> int:
    """About how many bytes of log. 0 for what only this process can read, such as a pipe."""
    if isinstance(item, LabelledRun):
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
        if len(chunk) >= wanted or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
