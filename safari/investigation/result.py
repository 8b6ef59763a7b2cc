"""What `investigate` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from safari.investigation.causes import Cause
from safari.investigation.comparison import Divergence
from safari.investigation.evaluator import ScoredClaim
from safari.llm.usage import Usage
from safari.ranking.faults import Fault, RuledOut
from safari.toolbox.evidence import Evidence
from safari.toolbox.memory import Memory


@dataclass(frozen=True)
class Coverage:
    steps: int
    steps_read: int  # wholly or in part
    ranges: list[list[int]]
    searches: int = 0
    turns: int = 0


@dataclass(frozen=True)
class Investigation:
    status: Literal["attributed", "suspects", "no_fault", "inconclusive"]
    engine: Literal["offline", "llm"]
    coverage: Coverage
    run_tokens: int  # an estimate of the run's length
    faults: tuple[Fault, ...] = ()
    evidence: tuple[Evidence, ...] = ()  # of success, for `no_fault`
    ruled_out: tuple[RuledOut, ...] = ()
    claims: tuple[ScoredClaim, ...] = ()
    reason: str | None = None  # why it is inconclusive
    model: str | None = None
    memory: Memory = field(default_factory=Memory)
    usage: Usage = field(default_factory=Usage)
    against: Divergence | None = None
    redacted: bool = True
    is_new: bool | None = None  # whether the baseline lacks its cause; None without either
    warnings: tuple[str, ...] = ()

    @property
    def cause(self) -> Cause | None:
        return Cause.of(self.faults[0]) if self.status in ("attributed", "suspects") else None

    def to_json(self) -> dict[str, Any]:
        return {
            "engine": self.engine,
            "model": self.model,
            "reason": self.reason,
            "faults": [asdict(fault) for fault in self.faults],
            "cause": self.cause.key if self.cause else None,
            "is_new": self.is_new,
            "evidence": [asdict(evidence) for evidence in self.evidence],
            "claims": [claim.to_json() for claim in self.claims],
            "ruled_out": [asdict(step) for step in self.ruled_out],
            "against": asdict(self.against) if self.against else None,
            "memory": self.memory.to_json(),
            "coverage": asdict(self.coverage),
            "usage": self.usage.to_json(),
            "redacted": self.redacted,
        }


@dataclass(frozen=True)
class Estimate:
    """What `--dry-run` expects: from one accepted turn to every turn with a full window."""

    model: str
    context_window: int
    run_tokens: int
    fits_window: bool
    min_tokens: int
    max_tokens: int
    min_cost: float | None
    max_cost: float | None
    status: Literal["ok"] = "ok"
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        figures = {key: value for key, value in vars(self).items() if key not in ("status", "warnings")}
        return {"engine": "llm", "dry_run": True, "faults": [], "estimate": figures}
