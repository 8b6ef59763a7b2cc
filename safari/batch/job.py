"""The work on one file or run, whose failure becomes an outcome so that the batch goes on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Generic, Literal

from safari.datasets.labels import LabelTable
from safari.errors import InputError, SafariError, UsageError
from safari.readers import LogFile, NotALog, ReadOptions, read_file
from safari.readers.selection import NoSuchRun, select
from safari.results import Failure, Outcome, R, RunInfo
from safari.trajectory import LabelledRun, Labels, Run


@dataclass(frozen=True)
class Skipped:
    why: Literal["not a log", "passed", "other runs"]
    run_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class WithLabels(Generic[R]):
    """Work that is given each run's labels too. Only for a command whose user has handed them over."""

    work: Callable[[Run, Labels], R]


Work = Callable[[Run], R] | WithLabels[R]
Event = Outcome[R] | Skipped
Item = LogFile | LabelledRun | Outcome[R] | Skipped  # what is left to do, or already known


@dataclass(frozen=True)
class Job(Generic[R]):
    """All that a worker needs. For processes and clusters it must be picklable."""

    work: Work[R]
    reading: ReadOptions = field(default_factory=ReadOptions)
    only_failed: bool = False
    labels: LabelTable | None = None
    attach: Callable[[Run, R], bytes] | None = None  # what a report needs of the run itself

    def __call__(self, items: list[Item[R]]) -> list[Event[R]]:
        return list(self.finish(items))

    def finish(self, items: Iterable[Item[R]]) -> Iterator[Event[R]]:
        for item in items:
            if isinstance(item, LogFile):
                yield from self.finish(self.read(item))
            else:
                yield self._attempt(item) if isinstance(item, LabelledRun) else item

    def read(self, file: LogFile) -> Iterator[Item[R]]:
        """The file's runs. Labels decide which are skipped."""
        try:
            runs = read_file(file.path, replace(self.reading, run_id=None, keeps_bad_rows=True))
            runs = map(self.labels.apply, runs) if self.labels else runs
            yield from map(self._prepared, select(runs, self.reading.run_id, file.path))
        except NoSuchRun as error:
            yield Skipped("other runs", error.ids)
        except NotALog as error:
            yield failed(RunInfo(file.path), error) if file.named else Skipped("not a log")
        except UsageError:
            raise
        except Exception as error:
            yield failed(RunInfo(file.path), error)

    def _prepared(self, labelled: LabelledRun) -> Item[R]:
        """The run with the labels that its work may see, or what takes its place."""
        run, labels = labelled.run, labelled.labels
        if labelled.error:
            return failed(RunInfo.of(labelled), InputError(labelled.error), tuple(run.warnings))
        if self.only_failed and labels.passed:
            return Skipped("passed")
        if not isinstance(self.work, WithLabels):  # the rest would only travel to a worker in vain
            return LabelledRun(run, Labels(labels.passed, task_key=labels.task_key, domain=labels.domain))
        try:
            return self.labels.with_grader_log(labelled) if self.labels else labelled
        except InputError as error:
            return failed(RunInfo.of(labelled), error, tuple(run.warnings))

    def _attempt(self, labelled: LabelledRun) -> Outcome[R]:
        run, info, work = labelled.run, RunInfo.of(labelled), self.work
        try:
            result = work.work(run, labelled.labels) if isinstance(work, WithLabels) else work(run)
            attachment = self.attach(run, result) if self.attach else None
        except UsageError:
            raise  # it would be the same for every run
        except Exception as error:
            return failed(info, error, tuple(run.warnings))
        return Outcome(info, result, warnings=(*run.warnings, *result.warnings), attachment=attachment)


def failed(run: RunInfo, error: Exception, warnings: tuple[str, ...] = ()) -> Outcome[R]:
    if not isinstance(error, SafariError):
        error = SafariError(f"{run.path}: a fault in safari itself: {type(error).__name__}: {error}")
    return Outcome(run, failure=Failure.of(error), warnings=warnings)


def lost(item: Item[R]) -> Event[R]:
    """What becomes of an item whose worker keeps dying."""
    if isinstance(item, Outcome | Skipped):
        return item
    run = RunInfo.of(item) if isinstance(item, LabelledRun) else RunInfo(item.path)
    return failed(run, InputError(f"{run.path}: the worker died on this, perhaps for lack of memory"))
