"""What `safari bench curves` measures."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from safari.bench.curves.choices import Task
from safari.judging.verdicts import CostEstimate
from safari.llm.usage import Usage, UsageJson
from safari.results import SCHEMA_VERSION, Count, Share
from safari.stats.intervals import Interval


@dataclass(frozen=True)
class CurveScore:
    """One task under one condition."""

    accuracy: Interval | None  # null where no series was answered
    chance: Share  # for generation, the most that a text written without the series can expect
    f1: Share | None  # only for recognition, with "true" as the positive class
    answered: Count  # series
    left_out: dict[str, Count]  # series, by cause: unreadable, refusal, too_long, budget or provider


class CurvesBenchmarkJson(TypedDict):
    safari: Literal["bench curves"]
    schema_version: Literal[1]
    model: str
    judge: str | None  # the model that decided entailment; null without the generation task
    shown_as: Literal["numbers", "plot"]
    series: Count
    recognition: dict[str, CurveScore]  # by condition: clean, noise, scaling, gaps or blind
    differentiation: dict[str, CurveScore]  # likewise
    generation: dict[str, CurveScore]  # likewise
    usage: UsageJson
    warnings: list[str]
    status: Literal[
        "ok", "inconclusive"
    ]  # inconclusive if the budget ran out, or a score lost over a quarter
    dry_run: NotRequired[Literal[True]]
    estimate: NotRequired[CostEstimate]  # only with --dry-run, which gives no scores


@dataclass(frozen=True)
class CurvesBenchmark:
    model: str
    judge: str | None
    shown_as: Literal["numbers", "plot"]
    series: int
    recognition: dict[str, CurveScore]
    differentiation: dict[str, CurveScore]
    generation: dict[str, CurveScore]
    usage: Usage
    warnings: list[str]
    estimate: CostEstimate | None = None

    @property
    def tasks(self) -> dict[str, dict[str, CurveScore]]:
        return {task.value: scores for task in Task if (scores := getattr(self, task))}

    @property
    def reason(self) -> str | None:
        """Why the result is inconclusive."""
        scores = [score for scores in self.tasks.values() for score in scores.values()]
        if any("budget" in score.left_out for score in scores):
            return "the budget ran out"
        is_thin = any(score.answered < 0.75 * self.series for score in scores)
        return "over a quarter of the series are left out of a figure" if is_thin else None

    @property
    def status(self) -> str:
        return "inconclusive" if self.reason else "ok"

    def to_json(self) -> dict[str, Any]:
        marks = {"safari": "bench curves", "schema_version": SCHEMA_VERSION, "status": self.status}
        record = marks | vars(self) | {"usage": self.usage.to_json()}
        if estimate := record.pop("estimate"):
            record |= {"dry_run": True, "estimate": estimate}
        return dict(msgspec.to_builtins(record))
