"""What `investigate` returns."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypedDict, cast

from msgspec import to_builtins

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Fault, RuledOut
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.answers.settled import Settled
from safari.answers.work import Work
from safari.investigation.causes import Cause
from safari.investigation.comparison import Divergence
from safari.investigation.suspects import Comparison
from safari.llm.usage import Usage, UsageJson
from safari.results import Count, Share
from safari.toolbox.memory import Memory, MemoryJson, Ranges
from safari.trajectory import Request


@dataclass(frozen=True)
class Coverage:
    steps: Count
    steps_read: Count  # wholly or in part
    ranges: Ranges
    searches: Count = 0
    turns: Count = 0  # the agent's, in the request that is in question
    turns_shown: Count = 0  # those that a model saw, whole or folded
    model_turns: Count = 0  # the investigator's own


@dataclass(frozen=True)
class Vote:
    step: Count | None  # null where no step is blamed
    samples: Count  # how many put it first


class ClaimJson(TypedDict):
    claim: str
    confidence: Share  # the evaluator's
    reason: str


@dataclass(frozen=True)
class ScoredClaim:
    claim: str
    score: float  # 0 to 100, as the model is asked for it
    reason: str

    def to_json(self) -> ClaimJson:
        return {"claim": self.claim, "confidence": self.score / 100, "reason": self.reason}


class QuoteJson(TypedDict):
    step: Count | None  # null for a quote of the grader's output
    quote: str
    start: Count
    end: Count


class InvestigationJson(TypedDict):
    engine: Literal["offline", "llm", "mcp"]  # mcp for an outside agent's answer, whose status is unscored
    model: str | None
    reason: str | None  # why the result is inconclusive, or what broke if it is not the agent's fault
    party: Party | None  # whose fault it is; null where that is not known
    party_evidence: list[QuoteJson]  # for not_the_agent
    answer: str | None  # the model's reply to --ask
    request: Request | None  # the one that --request named or --ask found
    work: Work | None  # what a coding run changed, and how its tests ended
    diagnosis: str | None  # a model's reading of the grader's output, made without the run
    findings: list[Finding]  # what code shows in the log, with or without a model; often empty
    faults: list[Fault]  # best first; an inconclusive result may hold an unchecked lead
    cause: str | None  # CATEGORY:SOURCE of the first fault; the source is its tool, or else its agent
    is_new: bool | None  # whether --baseline lacks the cause; null unless attributed, with a baseline
    known_cause: str | None  # the id of the fault's cause, if --baseline is a list of causes that has it
    evidence: list[Evidence]  # of success, for no_fault
    claims: list[ClaimJson]
    comparison: Comparison | None  # a separate check of the top steps; null if none was made
    samples: Count  # investigations made with a model
    votes: list[Vote]  # the most first; empty for a single sample
    examples: Count  # labelled runs that the model was shown
    ruled_out: list[RuledOut]
    against: Divergence | None  # the comparison with the passing run of --against
    memory: MemoryJson  # the model's notes at the end; empty offline
    coverage: Coverage
    usage: UsageJson
    redacted: bool  # whether secrets are masked
    settled: Settled | None  # for a session that may go on: by this, `verify` knows its longer log


@dataclass(frozen=True)
class Investigation:
    status: Literal["attributed", "suspects", "no_fault", "not_the_agent", "inconclusive", "unscored"]
    engine: Literal["offline", "llm", "mcp"]
    coverage: Coverage
    run_tokens: int  # an estimate of the run's length
    faults: tuple[Fault, ...] = ()
    evidence: tuple[Evidence, ...] = ()  # of success, for `no_fault`
    ruled_out: tuple[RuledOut, ...] = ()
    claims: tuple[ScoredClaim, ...] = ()
    reason: str | None = None  # why it is inconclusive, or what broke
    model: str | None = None
    memory: Memory = field(default_factory=Memory)
    usage: Usage = field(default_factory=Usage)
    against: Divergence | None = None
    redacted: bool = True
    is_new: bool | None = None  # whether the baseline lacks its cause; None without either
    warnings: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    comparison: Comparison | None = None
    samples: int = 0
    votes: tuple[Vote, ...] = ()
    examples: int = 0
    known_cause: str | None = None
    party: Party | None = None
    party_evidence: tuple[Evidence | GraderEvidence, ...] = ()
    answer: str | None = None
    request: Request | None = None
    work: Work | None = None
    diagnosis: str | None = None
    settled: Settled | None = None

    @property
    def cause(self) -> Cause | None:
        return Cause.of(self.faults[0]) if self.status in ("attributed", "suspects") else None

    def to_json(self) -> InvestigationJson:
        values = {key: getattr(self, key) for key in InvestigationJson.__annotations__}
        values |= {key: list(value) for key, value in values.items() if isinstance(value, tuple)}
        values |= {"cause": self.cause and self.cause.key, "claims": [c.to_json() for c in self.claims]}
        return cast(
            InvestigationJson,
            to_builtins(values | {"memory": self.memory.to_json(), "usage": self.usage.to_json()}),
        )


@dataclass(frozen=True)
class Estimate:
    """What `--dry-run` expects: from one accepted turn to every turn with a full window."""

    model: str
    context_window: Count
    run_tokens: Count
    fits_window: bool  # the whole run is handed over at once
    min_tokens: Count
    max_tokens: Count
    min_cost: float | None  # in US dollars
    max_cost: float | None
    shown: Literal["whole", "folded", "swept"]
    usual_tokens: Count  # with three turns
    usual_cost: float | None
    sweep_tokens: Count  # which the figures above include
    unswept_tokens: Count  # what the pieces that the sweep would leave would take
    status: ClassVar[Literal["ok"]] = "ok"
    findings: ClassVar[tuple[Finding, ...]] = ()
    warnings: ClassVar[tuple[str, ...]] = ()

    def to_json(self) -> "DryRunJson":
        return {"engine": "llm", "dry_run": True, "faults": [], "estimate": to_builtins(self)}


class DryRunJson(TypedDict):
    engine: Literal["llm"]
    dry_run: Literal[True]
    faults: list[Fault]  # always empty
    estimate: Estimate
