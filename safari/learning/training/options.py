"""The settings of a training run."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from safari.errors import UsageError

Method = Literal["cgd", "sft", "sead", "opd"]
_SWITCHES = ("zones", "schedule", "curriculum")
_COUNTS = ("steps", "batch_size", "accumulate", "rank", "max_length", "max_new_tokens")


@dataclass(frozen=True)
class TrainingSettings:
    """All that decides what is learned, so a run resumes only with the same."""

    student: str
    method: Method
    teacher: str | None = None
    steps: int | None = None  # null for one pass over the rows
    batch_size: int = 4
    accumulate: int = 1  # batches in a step
    learning_rate: float = 2e-4
    rank: int = 16
    max_length: int = 8192  # tokens of a prompt and its answer; a model's window lowers it
    max_new_tokens: int = 256  # of an answer that the student samples
    zones: bool = True  # only sead has this switch and the next two
    schedule: bool = True
    curriculum: bool = True
    redact: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise UsageError(f"--method must be one of {', '.join(get_args(Method))}, not {self.method!r}")
        if self.is_on_policy and not self.teacher:
            raise UsageError(f"{self.method} needs --teacher: a local model with the student's tokenizer")
        if self.teacher and not self.is_on_policy:
            raise UsageError(f"{self.method} learns from the rows' answers: --teacher is for sead and opd")
        if self.method != "sead" and (off := [name for name in _SWITCHES if not getattr(self, name)]):
            raise UsageError(f"--no-{off[0]} is for sead, not {self.method}")
        for name in _COUNTS:
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"{flag(name)} must be at least 1")
        if not 0 < self.learning_rate < math.inf:
            raise UsageError("--learning-rate must be a number above 0")
        if not 0 <= self.seed < 2**31:
            raise UsageError(f"--seed must be from 0 to {2**31 - 1}")

    @property
    def is_on_policy(self) -> bool:
        """Whether the student writes the answers, and a teacher scores them."""
        return self.method in ("sead", "opd")

    def uses(self, switch: Literal["zones", "schedule", "curriculum"]) -> bool:
        return self.method == "sead" and bool(getattr(self, switch))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
