"""The runs that a new check must hold for. They are read anew for each pass, so that memory stays flat."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from safari.batch.job import Job, WithLabels
from safari.batch.sources import Source
from safari.batch.stream import Batch, Workers
from safari.datasets.labels import LabelTable
from safari.errors import UsageError
from safari.masking import DEFAULT_MASK, Mask
from safari.readers import ReadOptions
from safari.results import RunInfo
from safari.trajectory import LabelledRun, Labels, Run

if TYPE_CHECKING:
    from safari.llm.client import Client

T = TypeVar("T")
_MOST_WARNINGS = 20


@dataclass(kw_only=True)
class ReferenceRuns:
    """Runs marked as failed and the failing run are left out, so that a whole night's folder can be given."""

    sources: Sequence[Source]
    failing: RunInfo
    reading: ReadOptions = field(default_factory=ReadOptions)
    labels: LabelTable | None = None
    jobs: int = 1
    mask: Mask = DEFAULT_MASK
    warnings: dict[str, None] = field(default_factory=dict)  # each once, however many passes are made

    def __post_init__(self) -> None:
        if any(isinstance(each, str) and (each == "-" or Path(each).is_fifo()) for each in self.sources):
            raise UsageError("the passing runs are read more than once, so they cannot come through a pipe")

    def map(
        self, work: Callable[[Run], T], client: "Client | None" = None
    ) -> Generator[tuple[RunInfo, T], None, None]:
        """`client` is the one that the work calls, if any. A run that cannot be read is an error."""
        guarded = _UnlessFailed(work, self.failing)
        for source in self.sources:
            if isinstance(source, LabelledRun):  # a batch would read its file again, for its labels
                labelled = self.labels.apply(source) if self.labels else source
                if (value := guarded(labelled.run, labelled.labels).value) is not None:
                    yield RunInfo.of(labelled), value
        paths = [source for source in self.sources if isinstance(source, str)]
        if not paths:
            return
        job = Job(WithLabels(guarded), self.reading, labels=self.labels, mask=self.mask)
        batch = Batch(paths, job, workers=Workers(self.jobs, client=client))
        with closing(batch.outcomes()) as outcomes:
            for outcome in outcomes:
                if outcome.failure and outcome.run.graded and outcome.run.passed is not False:
                    raise outcome.failure.as_error()
                if outcome.result and outcome.result.value is not None:
                    if len(self.warnings) < _MOST_WARNINGS:
                        self.warnings |= dict.fromkeys(outcome.warnings)
                    yield outcome.run, outcome.result.value


@dataclass(frozen=True)
class _Carried(Generic[T]):
    """What the work gave for a run, in the shape that a batch carries."""

    value: T | None  # None for a run that is left out
    status = "ok"
    warnings = ()

    def to_json(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class _UnlessFailed(Generic[T]):
    work: Callable[[Run], T]
    failing: RunInfo

    def __call__(self, run: Run, labels: Labels) -> _Carried[T]:
        failing = self.failing
        is_copy = bool(run.sha256) and (run.id, run.sha256) == (failing.id, failing.sha256)
        is_itself = is_copy and Path(run.path).resolve() == Path(failing.path).resolve()
        return _Carried(self.work(run) if labels.may_have_passed and not is_itself else None)
