"""What became of one run, whichever engine handled it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Final, Generic, Literal, NotRequired, Protocol, Self, TypedDict, TypeVar

from msgspec import Meta

from safari.errors import ExitCode, InputError, ProviderError, SafariError, UsageError
from safari.masking import DEFAULT_MASK, Mask
from safari.trajectory import Entry, Request, Run

SCHEMA_VERSION: Final = 1

# Bounds that the JSON Schemas state, as they are generated from the result types.
Count = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Result(Protocol):
    """An engine's answer. It is picklable, and the log text in it is already masked."""

    @property
    def status(self) -> str: ...

    @property
    def warnings(self) -> Sequence[str]: ...

    def to_json(self) -> Mapping[str, Any]:
        """The keys that the command adds to the common ones."""


R_co = TypeVar("R_co", bound=Result, covariant=True)
R = TypeVar("R", bound=Result)


class RunJson(TypedDict):
    """All but the path and `graded` are null where the file could not be read."""

    path: str  # As given, or - for standard input.
    id: str | None  # What --run takes.
    format: str | None  # The log's format.
    steps: Count | None  # How many steps the run has.
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")] | None  # Of the file's bytes.
    task_id: str | None  # The same for every attempt at one task. From the log or --labels.
    passed: bool | None  # The outcome that the log or --labels gives.
    graded: bool  # False where the grader broke, or the provider's errors ended the run. `passed` is null.
    outcome_reason: str | None  # Why it was not graded, or the exception that ended its trial.
    request: Annotated[int, Meta(ge=1)] | None  # The number of the request that --request chose.


RUN_KEYS = tuple(RunJson.__annotations__)


class ErrorJson(TypedDict):
    kind: Literal["input", "usage", "provider", "inconclusive", "internal"]
    message: str


SkipKind = Literal["passed", "not_a_log", "other_runs", "excluded"]


class SkipJson(TypedDict):
    """A file, a record or a run that was left out."""

    path: str
    id: str | None  # Null for a whole file. For a record, what follows PATH# in --exclude.
    kind: SkipKind  # By --only-failed; it holds no run; it lacks the run that --run names; by --exclude.
    reason: str


class OutcomeJson(TypedDict):
    """The keys that every run's line has, before those of its command."""

    schema_version: Literal[1]
    run: RunJson
    status: str
    gate_tripped: bool
    warnings: list[str]
    error: NotRequired[ErrorJson]  # Only with the status "error".
    skipped: NotRequired[list[SkipJson]]  # Other files and runs near this one. Each is on one line only.


class SkippedJson(TypedDict):
    """With --list-skipped, the further key of a skip's own line."""

    reason: str


@dataclass(frozen=True)
class RunInfo:
    path: str
    id: str | None = None
    format: str | None = None
    steps: int | None = None
    sha256: str | None = None
    shares_file: bool = False
    task_id: str | None = None
    passed: bool | None = None
    task_key: str | None = None  # for pairing runs: unlike `task_id`, it tells `retail/3` from `airline/3`
    label_row: str | None = None  # the id of the row of --labels that fits the run
    is_reversed: bool = False  # that row gives the opposite of the log's outcome
    graded: bool = True
    outcome_reason: str | None = None  # masked, as it may quote the log
    request: int | None = None

    @property
    def name(self) -> str:
        return f"{self.path}#{self.id}" if self.shares_file else self.path

    def of_request(self, request: Request) -> Self:
        """A session's outcome is its last request's."""
        if request.end + 1 == self.steps:
            return replace(self, request=request.number)
        return replace(self, request=request.number, passed=None, graded=True, outcome_reason=None)

    @classmethod
    def of(cls, run: Run | Entry, mask: Mask = DEFAULT_MASK) -> Self:
        if isinstance(run, Entry):
            labels = run.labels
            mask = mask.knowing(run.run).knowing_text(labels.grader_log)
            return replace(
                cls.of(run.run),
                task_id=run.task_id,
                passed=labels.passed,
                task_key=labels.task_key,
                is_reversed=labels.is_reversed,
                graded=labels.graded,
                outcome_reason=labels.outcome_reason and mask(labels.outcome_reason),
            )
        request = run.request.number if run.request else None
        return cls(run.path, run.id, run.format, len(run.steps), run.sha256, run.shares_file, request=request)


@dataclass(frozen=True)
class Skip:
    run: RunInfo
    kind: SkipKind
    reason: str

    def to_json(self) -> SkipJson:
        return {"path": self.run.path, "id": self.run.id, "kind": self.kind, "reason": self.reason}

    def to_json_line(self) -> dict[str, Any]:
        return Outcome[Any](self.run).to_json() | {"status": "skipped", "reason": self.reason}


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str
    exit_code: ExitCode

    @classmethod
    def of(cls, error: SafariError) -> Self:
        return cls(error.kind, str(error), error.exit_code)

    def as_error(self) -> SafariError:
        kinds = {each.kind: each for each in (InputError, ProviderError, UsageError)}
        return kinds.get(self.kind, SafariError)(self.message)


@dataclass(frozen=True)
class Outcome(Generic[R_co]):
    """A result, or the failure that took its place."""

    run: RunInfo
    result: R_co | None = None
    failure: Failure | None = None
    gate_tripped: bool = False
    warnings: tuple[str, ...] = ()
    attachment: bytes | None = None  # what the HTML report needs of the run itself
    gate_undecided: bool = False  # there is a gate, and this result can neither trip nor pass it

    @property
    def status(self) -> str:
        return "error" if self.result is None else self.result.status

    @property
    def exit_code(self) -> ExitCode:
        if self.gate_tripped:
            return ExitCode.GATE_TRIPPED
        if self.failure:
            return self.failure.exit_code
        return ExitCode.INCONCLUSIVE if self.status == "inconclusive" or self.gate_undecided else ExitCode.OK

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = {
            "schema_version": SCHEMA_VERSION,
            "run": {key: getattr(self.run, key) for key in RUN_KEYS},
            "status": self.status,
            "gate_tripped": self.gate_tripped,
            "warnings": list(self.warnings),
        }
        if self.failure:
            record["error"] = {"kind": self.failure.kind, "message": self.failure.message}
        if self.result is not None:
            record |= self.result.to_json()
        return record


def worst(*codes: ExitCode) -> ExitCode:
    """A tripped gate wins, so that tolerating inconclusive runs never hides it."""
    return ExitCode.GATE_TRIPPED if ExitCode.GATE_TRIPPED in codes else max(codes)
