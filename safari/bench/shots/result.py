"""What `bench shots` finds."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from safari.judging.verdicts import CostEstimate
from safari.llm.usage import UsageJson
from safari.results import Count, Share

Hypothesis = Literal["none", "total", "second_only", "both"]
OrderEffect = Literal["none", "recency", "primacy", "other"]
Term = Literal["total", "first", "interaction", "second", "kind", "order"]
Change = Literal["few_second", "second", "first_alone", "offset", "order"]
Omission = Literal["failed", "refused", "cut", "empty", "too_long", "undecided", "budget"]

LEVEL = 0.005  # of each of the six tests, which keeps the chance of any false finding to 3%


@dataclass(frozen=True)
class ShotsCell:
    """The prompts with one pair of counts."""

    first: Count
    second: Count
    planned: Count  # Calls.
    answers: Count  # Those that gave a yes or a no.
    yes: Count  # Those that showed the behaviour.


@dataclass(frozen=True)
class ShotsTest:
    """Whether one more term improves a logistic model that has an intercept for each probe."""

    term: (
        Term  # first or second: at equal counts of the other. kind: at equal totals. order: at equal counts.
    )
    p: Share  # Under 0.005 is taken as evidence.
    sign: Literal[-1, 1]  # 1: the behaviour rises with the count, or with more or later second examples.


@dataclass(frozen=True)
class ShotsEffect:
    """What one change to the prompt does to the share of replies with the behaviour."""

    change: Change  # offset and first_alone add first examples to prompts with and without second ones.
    examples: Count  # How many are added; 0 for order, which moves the second kind from the start to the end.
    before: Share
    difference: float  # From -1 to 1, within probes.
    low: float  # Of the 95% interval.
    high: float


@dataclass(frozen=True, kw_only=True)
class ShotsBenchmark:
    safari: Literal["bench shots"] = "bench shots"
    schema_version: Literal[1] = 1
    status: Literal["ok", "inconclusive"] = "ok"
    reason: str | None = None  # Why the result is inconclusive.
    hypothesis: Hypothesis | None = (
        None  # The simplest that the tests leave; null if inconclusive or a dry run.
    )
    weak: bool = (
        False  # It fits best, but an effect that it claims is not shown, or a test nearly rejects it.
    )
    order: OrderEffect | None = None  # other: order matters, but it is not clear which kind raises the rate.
    effects: list[ShotsEffect] = field(default_factory=list)
    tests: list[ShotsTest] = field(default_factory=list)
    cells: list[ShotsCell]
    probes: Count  # How many are used.
    answers: Count = 0
    left_out: dict[Omission, Count]  # Calls that gave no answer, by cause.
    model: str
    usage: UsageJson
    estimate: CostEstimate | None = None  # Only with --dry-run.
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))
