"""What `safari learn train` reports."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from safari.learning.training.options import TrainingSettings


@dataclass(frozen=True)
class LeftOutRow:
    where: str  # the file, and the line or the transcript's turn
    reason: str


@dataclass(frozen=True)
class TokenZones:
    """Shares of the sampled tokens."""

    skipped: float
    reverse: float
    forward: float


@dataclass(frozen=True, kw_only=True)
class Training:
    """Its fields are the keys of `safari learn train --json`."""

    schema_version: Literal[1] = 1
    safari: Literal["learn-train"] = "learn-train"
    status: Literal["ok"] = "ok"
    warnings: list[str]
    adapter: str  # the folder that holds the adapter and its tokenizer
    method: Literal["cgd", "sft", "sead", "opd"]
    settings: TrainingSettings
    device: str  # as torch names it: cpu, cuda or mps
    rows: int  # those that were fit to train on
    shortened: list[str]  # where the rows are whose prompts were shortened
    left_out: list[LeftOutRow]
    tools_as_text: bool  # the student's template drops tools, so the adapter's own writes them as text
    steps: int
    resumed_from: int | None  # the steps that had been done before; null for a new run
    losses: list[float]  # for each step, in nats per answer token; not comparable between methods
    zones: TokenZones | None  # null unless sead's zones were on
    admitted: int | None  # the prompts that sead's curriculum had admitted by the end

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
