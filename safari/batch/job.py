"""The work on one file or run, whose failure becomes an outcome so that the batch goes on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Generic, Literal

from safari.datasets.labels import LabelTable
from safari.errors import InputError, SafariError, UsageError
from safari.readers import LogFile, NotALog, ReadOptions, read_file
from safari.readers.reading import NoSuchRun
from safari.results import Failure, Outcome, R, RunInfo
from safari.trajectory import Run


@dataclass(frozen=True)
class Skipped:
    why: Literal["not a log", "passed", "other runs"]
    run_ids: tuple[str, ...] = ()


Event = Outcome[R] | Skipped
Item = LogFile | Run | Outcome[R] | Skipped  # what is left to do, or already known


@dataclass(frozen=True)
class Job(Generic[R]):
    """All that a worker needs. For processes and clusters it must be picklable."""

    work: Callable[[Run], R]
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
                yield self._attempt(item) if isinstance(item, Run) else item

    def read(self, file: LogFile) -> Iterator[Item[R]]:
        """The file's runs. Labels decide which are skipped, and never reach the engine."""
        try:
            for labelled in read_file(file.path, replace(self.reading, keeps_bad_rows=True)):
                if labelled.error:
                    yield failed(
                        RunInfo.of(labelled.run), InputError(labelled.error), tuple(labelled.run.warnings)
                    )
                    continue
                labels = (self.labels.apply(labelled) if self.labels else labelled).labels
                yield Skipped("passed") if self.only_failed and labels.passed else labelled.run
        except NoSuchRun as error:
            yield Skipped("other runs", error.ids)
        except NotALog as error:
            yield failed(RunInfo(file.path), error) if file.named else Skipped("not a log")
        except UsageError:
            raise
        except Exception as error:
            yield failed(RunInfo(file.path), error)

    def _attempt(self, run: Run) -> Outcome[R]:
        try:
            result = self.work(run)
            attachment = self.attach(run, result) if self.attach else None
        except UsageError:
            raise  # it would be the same for every run
        except Exception as error:
            return failed(RunInfo.of(run), error, tuple(run.warnings))
        return Outcome(
            RunInfo.of(run), result, warnings=(*run.warnings, *result.warnings), attachment=attachment
        )


def failed(run: RunInfo, error: Exception, warnings: tuple[str, ...] = ()) -> Outcome[R]:
    if not isinstance(error, SafariError):
        error = SafariError(f"{run.path}: a fault in safari itself: {type(error).__name__}: {error}")
    return Outcome(run, failure=Failure.of(error), warnings=warnings)


def lost(item: Item[R]) -> Event[R]:
    """What becomes of an item whose worker keeps dying."""
    if isinstance(item, Outcome | Skipped):
        return item
    run = RunInfo.of(item) if isinstance(item, Run) else RunInfo(item.path)
    return failed(run, InputError(f"{run.path}: the worker died on this, perhaps for lack of memory"))
