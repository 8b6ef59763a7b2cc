"""The work on one file or run, whose failure becomes an outcome so that the batch goes on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Generic

from safari.batch.sources import with_logged_labels
from safari.datasets.labels import LabelTable
from safari.errors import InputError, SafariError, UsageError
from safari.masking import DEFAULT_MASK, Mask, scans_shared
from safari.readers import LogFile, NotALog, ReadOptions, read_file
from safari.readers.bytes.source import MaybeALog
from safari.readers.selection import NoSuchRun, select
from safari.results import Failure, Outcome, R, RunInfo, Skip
from safari.trajectory import LabelledRun, Labels, Run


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
class NoRun:
    """A file that gave no run. What that means depends on the rest of the batch."""

    file: LogFile
    reason: str
    other_ids: tuple[str, ...] = ()  # of its runs, none of which --run names
    may_be_a_log: bool = False


Work = Callable[[Run], R] | WithLabels[R]
Event = Outcome[R] | Skip | NoRun
Item = LogFile | Ready | Outcome[R] | Skip | NoRun  # what is left to do, or already known


@dataclass(frozen=True)
class Job(Generic[R]):
    """All that a worker needs. For processes and clusters it must be picklable."""

    work: Work[R]
    reading: ReadOptions = field(default_factory=ReadOptions)
    only_failed: bool = False
    labels: LabelTable | None = None
    attach: Callable[[Run, R], bytes] | None = None  # what a report needs of the run itself
    mask: Mask = DEFAULT_MASK

    def __call__(self, items: list[Item[R]]) -> list[Event[R]]:
        return list(self.finish(items))

    def finish(self, items: Iterable[Item[R]]) -> Iterator[Event[R]]:
        for item in items:
            if isinstance(item, LogFile):
                yield from self.finish(self.read(item))
            else:
                yield self._attempt(item) if isinstance(item, Ready) else item

    def read(self, file: LogFile | LabelledRun) -> Iterator[Ready | Event[R]]:
        """The file's runs. Labels decide which are skipped."""
        if isinstance(file, LabelledRun):
            given = with_logged_labels(file) if isinstance(self.work, WithLabels) else file
            yield self._prepared(self.labels.apply(given) if self.labels else given)
            return
        if file.left_out:
            yield NoRun(file, file.left_out)
            return
        try:
            runs = read_file(
                file.path, replace(self.reading, run_id=None, keeps_bad_rows=True), file.other_pages
            )
            if table := self.labels:
                runs = (table.with_row(each, table.row_for(each.run)) for each in runs)
            yield from map(self._prepared, select(runs, self.reading.run_id, file.path))
        except NoSuchRun as error:
            yield NoRun(file, f"no run in it has the id {self.reading.run_id!r}", error.ids)
        except NotALog as error:
            reason, is_doubtful = str(error).removeprefix(f"{file.path}: "), isinstance(error, MaybeALog)
            yield failed(RunInfo(file.path), error) if file.named else NoRun(file, reason, (), is_doubtful)
        except UsageError:
            raise
        except Exception as error:
            yield failed(RunInfo(file.path), error)

    def _prepared(self, labelled: LabelledRun) -> Ready | Event[R]:
        """The run with the labels that its work may see, or what takes its place."""
        run, table = labelled.run, self.labels
        row = table.row_for(run) if table else None
        info = replace(RunInfo.of(labelled), label_row=row.id if row else None)
        if labelled.error:
            info = replace(info, format=run.format or None, steps=len(run.steps) or None)
            return failed(info, InputError(labelled.error), tuple(run.warnings))
        if self.only_failed and labelled.labels.passed:
            return Skip(info, "passed", "it passed, and --only-failed was given")
        if not isinstance(self.work, WithLabels):
            return Ready(info, run)
        try:
            return Ready(info, run, (table.with_grader_log(labelled) if table else labelled).labels)
        except InputError as error:
            return failed(info, error, tuple(run.warnings))

    def result_of(self, ready: Ready) -> R:
        if isinstance(self.work, WithLabels):
            return self.work.work(ready.run, ready.labels or Labels())
        return self.work(ready.run)

    @scans_shared()
    def _attempt(self, ready: Ready) -> Outcome[R]:
        run, mask = ready.run, self.mask.knowing(ready.run)
        try:
            result = self.result_of(ready)
            attachment = self.attach(run, result) if self.attach else None
        except UsageError:
            raise  # it would be the same for every run
        except Exception as error:
            failure = _failure(ready.info, error)
            failure = replace(failure, message=mask(failure.message))
            return Outcome(ready.info, failure=failure, warnings=tuple(map(mask, run.warnings)))
        warnings = tuple(map(mask, (*run.warnings, *result.warnings)))
        return Outcome(ready.info, result, warnings=warnings, attachment=attachment)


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
