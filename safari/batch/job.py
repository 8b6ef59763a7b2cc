"""The work on one file or run, whose failure becomes an outcome so that the batch goes on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, cast

from safari.batch.sources import with_logged_labels
from safari.datasets.labels import LabelTable
from safari.errors import InputError, SafariError, UsageError
from safari.gates import with_lost_runs
from safari.masking import DEFAULT_MASK, Mask, scans_shared
from safari.plugins import PluginError
from safari.readers import LogFile, ReadOptions, entries_in
from safari.readers.bytes.source import shown_name
from safari.readers.selection import EXCLUDED, NoSuchRun, select
from safari.results import Failure, Outcome, R, RunInfo, Skip
from safari.trajectory import Entry, LabelledRun, Labels, Request, Run, Skipped, Unreadable


@dataclass(frozen=True)
class WithLabels(Generic[R]):
    """Work that is given each run's labels too. Only for a command whose user has handed them over."""

    work: Callable[[Run, Labels], R]


@dataclass(frozen=True)
class Ready:
    """A run that has been read, and waits for its work."""

    info: RunInfo
    run: Run
    labels: Labels | None = None  # only for WithLabels


@dataclass(frozen=True)
class OtherRuns:
    """A file none of whose runs `--run` names. What that means depends on the rest of the batch."""

    file: LogFile
    ids: tuple[str, ...]


Work = Callable[[Run], R] | WithLabels[R]
Event = Outcome[R] | Skip | OtherRuns
Item = LogFile | Ready | Outcome[R] | Skip | OtherRuns  # what is left to do, or already known


@dataclass(frozen=True)
class Job(Generic[R]):
    """All that a worker needs. For processes and clusters it must be picklable."""

    work: Work[R]
    reading: ReadOptions = field(default_factory=ReadOptions)
    only_failed: bool = False
    labels: LabelTable | None = None
    attach: Callable[[Run, R, Labels | None], bytes] | None = None  # what a report needs of the run itself
    mask: Mask = DEFAULT_MASK
    is_gated: bool = False  # which `Batch` sets
    request: int | Literal["last"] | None = None  # of each run, the one to work on

    def __call__(self, items: list[Item[R]]) -> list[Event[R]]:
        return list(self.finish(items))

    def finish(self, items: Iterable[Item[R]]) -> Iterator[Event[R]]:
        for item in items:
            if isinstance(item, LogFile):
                yield from self.finish(self.read(item))
            else:
                yield self._attempt(item) if isinstance(item, Ready) else item

    def read(self, source: LogFile | Entry) -> Iterator[Ready | Event[R]]:
        """Each run of a file with the labels that its work may see, or what takes its place."""
        if isinstance(source, Entry):
            yield from map(self._prepared, with_lost_runs([self._labelled(source)], is_gated=self.is_gated))
            return
        try:
            entries = entries_in(source, replace(self.reading, run_id=None))
            if table := self.labels:
                entries = (table.with_row(each, table.row_for(each.run)) for each in entries)
            selected = select(entries, self.reading.run_id, source.path)
            yield from map(self._prepared, with_lost_runs(selected, is_gated=self.is_gated))
        except NoSuchRun as error:
            yield OtherRuns(source, error.ids)
        except (UsageError, PluginError):
            raise  # it would be the same for every file
        except Exception as error:
            yield failed(RunInfo(source.path), error)

    def _labelled(self, given: Entry) -> Entry:
        if not isinstance(given, LabelledRun):
            return given
        labelled = with_logged_labels(given) if isinstance(self.work, WithLabels) else given
        return self.labels.apply(labelled) if self.labels else labelled

    def _prepared(self, entry: Entry) -> Ready | Event[R]:
        run, table = entry.run, self.labels
        is_whole_file = not (isinstance(entry, LabelledRun) or run.id)
        if isinstance(entry, Skipped):
            return _skip(entry)
        row = table.row_for(run) if table and not is_whole_file else None
        info = replace(RunInfo.of(entry, self.mask), label_row=row.id if row else None)
        if isinstance(entry, Unreadable):
            info = replace(info, format=run.format or None, steps=len(run.steps) or None)
            warnings = tuple(each for each in run.warnings if each not in entry.message)
            return failed(RunInfo(run.path) if is_whole_file else info, InputError(entry.message), warnings)
        labelled = cast(LabelledRun, entry)
        if self.only_failed and labelled.labels.passed:
            return Skip(info, "passed", "it passed, and --only-failed was given")
        if run.is_lost and not isinstance(self.work, WithLabels):  # its outcome is all there is to work on
            return failed(info, InputError(run.losses[0]))
        try:
            if not isinstance(self.work, WithLabels):
                return self._narrowed(Ready(info, run))
            labels = (table.with_grader_log(labelled) if table else labelled).labels
            return self._narrowed(Ready(info, run, labels))
        except InputError as error:
            return failed(info, error, tuple(run.warnings))

    def _narrowed(self, ready: Ready) -> Ready:
        """To the findings and the request that were asked for. A session's outcome is its last request's."""
        if ignored := self.reading.ignored_kinds:
            ready = replace(ready, run=replace(ready.run, ignored_kinds=ignored))
        if self.request is None:
            return ready
        from safari.signals.requests import chosen_request, with_request

        request = chosen_request(ready.run, self.request)
        is_last = request.end == len(ready.run.steps) - 1
        labels = ready.labels if is_last else ready.labels and Labels()
        return Ready(ready.info.of_request(request), with_request(ready.run, request), labels)

    def result_of(self, ready: Ready) -> R:
        if isinstance(self.work, WithLabels):
            return self.work.work(ready.run, ready.labels or Labels())
        return self.work(ready.run)

    @scans_shared()
    def _attempt(self, ready: Ready) -> Outcome[R]:
        run, mask = ready.run, self.mask.knowing(ready.run)
        try:
            result = self.result_of(ready)
            attachment = self.attach(run, result, ready.labels) if self.attach else None
        except UsageError:
            raise  # it would be the same for every run
        except Exception as error:
            failure = _failure(ready.info, error)
            failure = replace(failure, message=mask(failure.message))
            return Outcome(ready.info, failure=failure, warnings=tuple(map(mask, run.warnings)))
        warnings = tuple(map(mask, (*run.warnings, *result.warnings)))
        request = getattr(result, "request", None)  # which the work may have chosen, as for --ask
        info = ready.info.of_request(request) if isinstance(request, Request) else ready.info
        return Outcome(info, result, warnings=warnings, attachment=attachment)


def _skip(entry: Skipped) -> Skip:
    run = entry.run
    reason = entry.reason.removeprefix(shown_name(run.path)).lstrip(":, ")
    info = RunInfo(run.path, entry.name, shares_file=entry.name is not None)
    return Skip(info, "excluded" if reason == EXCLUDED else "not_a_log", reason)


def failed(run: RunInfo, error: Exception, warnings: tuple[str, ...] = ()) -> Outcome[R]:
    return Outcome(run, failure=_failure(run, error), warnings=warnings)


def _failure(run: RunInfo, error: Exception) -> Failure:
    if isinstance(error, MemoryError):
        error = InputError(f"{run.name}: ran out of memory on this. Try fewer --jobs, or a smaller log")
    if not isinstance(error, SafariError):
        error = SafariError(f"{run.path}: a fault in safari itself: {type(error).__name__}: {error}")
    return Failure.of(error)


def lost(item: Item[R]) -> Event[R]:
    """What becomes of an item whose worker keeps dying."""
    if not isinstance(item, LogFile | Ready):
        return item
    run = item.info if isinstance(item, Ready) else RunInfo(item.path)
    return failed(run, InputError(f"{run.name}: the worker died on this, perhaps for lack of memory"))
