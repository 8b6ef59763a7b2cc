"""What `causes` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import to_builtins

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Rule
from safari.answers.party import Party
from safari.errors import ExitCode
from safari.llm.usage import UsageJson
from safari.results import Count, Share, SkipJson, worst
from safari.signals.objections import ObjectionKind
from safari.triage.collection import LostRun
from safari.triage.contrast import Flags


@dataclass(frozen=True)
class RunCount:
    count: Count  # Runs that show it.
    total: Count  # Runs that it was looked for in.

    @classmethod
    def of(cls, shown: Flags, among: Flags) -> "RunCount":
        return cls(int((shown & among).sum()), int(among.sum()))

    @property
    def share(self) -> float:
        return self.count / self.total if self.total else 0.0


_NONE = RunCount(0, 0)


@dataclass(frozen=True)
class CauseExample:
    path: str
    id: str  # What --run takes.
    task_id: str | None
    run: str  # The path, with #ID if the file holds several runs.
    step: Count | None  # Null where the behaviour is that something never happens.
    quote: str | None  # That of the evidence at `step`.
    summary: str  # Of a finding or a model's verdict; may be empty.
    evidence: tuple[Evidence, ...]
    grader_evidence: tuple[GraderEvidence, ...] = ()
    request: Count | None = None  # Its number in the session, with --sessions.


@dataclass(frozen=True)
class Correction:
    """A place where the user objected to the agent's work."""

    run: str  # The session, with the option that names the request.
    path: str
    request: Count
    kind: ObjectionKind
    step: Count
    quote: str | None  # What the user said, if anything.


@dataclass(frozen=True)
class Behaviour:
    id: str  # The same from night to night; for a model's, as long as the list is saved.
    name: str
    basis: Literal["finding", "pattern", "model"]  # Counted by a detector, by other code, or by the judge.
    failed: RunCount
    passed: RunCount
    unlabelled: RunCount  # Among the runs with no outcome.
    p_adjusted: Share | None  # Allows for task, length and all behaviours tried; null if untested.
    examples: tuple[CauseExample, ...]
    fix: str
    rule: Rule | None = None  # In the standing instructions of the run that it was seen in.
    also: tuple[str, ...] = ()  # The names of behaviours that were merged into it.
    question: str | None = None  # What the judge was asked. A no means that the run shows it.
    undecided: Count = 0  # Runs with no verdict, which are in no total.
    doubt: str | None = None  # Why a lead is not a cause.
    is_new: bool | None = None  # Whether --baseline lacks it; null without one.
    patterns: tuple[tuple[str, ...], ...] = ()  # How code knows it again, the counted one first.
    proposed_from: tuple[str, ...] = ()  # Hashes of the runs that suggested it, which its p leaves out.
    check: dict[str, str] | None = None  # The keys of a check that would catch it, as in the file.
    counterpart: str | None = None  # A passing run of the first example's task, for `investigate --against`.
    party: Party | None = Party.AGENT  # Whose fault it is; null where the logs do not show.
    not_graded: RunCount = _NONE  # Among the runs that were not graded.
    agents_md: str | None = None  # With --sessions and a model: a line for AGENTS.md, if it recurs.

    @property
    def is_outside(self) -> bool:
        """Whether it is known not to be the agent's doing."""
        return self.party not in (None, Party.AGENT)

    @property
    def count(self) -> int:
        return self.failed.count + self.passed.count + self.unlabelled.count + self.not_graded.count


@dataclass(frozen=True)
class Pinned:
    """What --pin did."""

    path: str
    added: tuple[str, ...]  # The names of the checks.
    present: tuple[str, ...]  # Those that the file had already.
    left_out: tuple[str, ...]  # Each of the other causes, with why.


@dataclass(frozen=True)
class RunTotals:
    failed: Count
    passed: Count
    unlabelled: Count  # With no outcome, other than those that were not graded.


@dataclass(frozen=True)
class ModelWork:
    model: str
    investigated: Count  # Runs.
    judged: Count  # Runs.
    usage: UsageJson


@dataclass(frozen=True)
class CausesEstimate:
    """What --dry-run expects if nothing is cached: from one new question to the most that may be asked."""

    investigated: Count
    judged: Count
    min_tokens: Count
    max_tokens: Count
    min_cost: float | None  # In US dollars.
    max_cost: float | None
    usual_tokens: Count  # With a few turns for each investigation, and one round of new questions.
    usual_cost: float | None


@dataclass(frozen=True, kw_only=True)
class Causes:
    schema_version: Literal[1] = 1
    safari: Literal["causes"] = "causes"  # With `format_version`, it lets --baseline take this output.
    format_version: Literal[1] = 1
    status: Literal["ok", "inconclusive", "incomplete"]  # Incomplete if there are `errors`.
    reason: str | None = None  # Why it is inconclusive.
    gate_tripped: bool = False
    method: Literal["within_tasks", "across_tasks", "counts"]  # Counts alone, without both outcomes.
    runs: RunTotals
    not_graded: Count = 0  # Runs whose grader broke, or that the provider ended. They are in no contrast.
    not_the_agent: Count = (
        0  # Failed runs that another party's fault explains. They suggest no agent's cause.
    )
    shared: tuple[
        Behaviour, ...
    ] = ()  # Faults of both sides, of other parties, or of most failures if few pass.
    causes: tuple[Behaviour, ...] = ()  # The strongest first. Associations, until a replay confirms them.
    leads: tuple[Behaviour, ...] = ()  # Worth reading, but not shown to set failed runs apart.
    unexplained: Count  # Failed runs that show no cause; with no failed run, those with no outcome.
    unexplained_runs: tuple[str, ...] = ()  # The first 20.
    unjudged: Count = 0  # Of the unexplained, those outside the model's sample.
    sessions: Count | None = None  # Only with --sessions. Each of their requests is then a run.
    corrections: tuple[Correction, ...] = ()  # Why requests count as failed, the latest first.
    model: ModelWork | None = None
    estimate: CausesEstimate | None = None  # Only with --dry-run.
    pinned: Pinned | None = None  # Only with --pin.
    errors: tuple[LostRun, ...] = ()
    skipped: tuple[SkipJson, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def exit_code(self) -> ExitCode:
        return exit_code_of(self.gate_tripped, self.reason, self.errors)

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = as_lists(to_builtins(self))
        return record


def status_of(reason: str | None, errors: Sequence[LostRun]) -> Literal["ok", "inconclusive", "incomplete"]:
    if errors:
        return "incomplete"
    return "inconclusive" if reason else "ok"


def exit_code_of(gate_tripped: bool, reason: str | None, errors: tuple[LostRun, ...]) -> ExitCode:
    """Unread runs outweigh an inconclusive result, as they may be the reason for it."""
    doubt = ExitCode.INCONCLUSIVE if reason and not errors else ExitCode.OK
    return ExitCode.GATE_TRIPPED if gate_tripped else worst(doubt, *(error.exit_code for error in errors))


def as_lists(value: Any) -> Any:
    """With lists for tuples, as it would be read back from JSON."""
    if isinstance(value, dict):
        return {key: as_lists(each) for key, each in value.items()}
    return [as_lists(each) for each in value] if isinstance(value, list | tuple) else value
