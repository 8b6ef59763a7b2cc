"""What `learn credit` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypedDict, cast

from msgspec import to_builtins

from safari.learning.labels import Label
from safari.results import Count, Outcome, RunInfo, Skip


@dataclass(frozen=True)
class TurnCredit:
    step: Count  # the first of the turn
    last_step: Count  # later only where a reply's reasoning, text and calls are logged one by one
    advantage: float


@dataclass(frozen=True)
class GradientRank:
    """The effective rank of a matrix with a row for each run's gradient."""

    flat: float
    per_step: float
    runs: Count  # the rows
    turns: Count  # that were measured
    turns_left_out: Count  # by --max-turns, or as the model's chat template cannot show them
    turns_cut: Count  # measured turns that lost some of their context or their end to --max-length


@dataclass(frozen=True)
class TaskGroup:
    task: str  # with its domain, where the log names one
    runs: Count
    mean: float  # of the rewards
    deviation: float  # of the sample, with n - 1
    has_gradient: bool  # false where all the rewards are equal
    effective_rank: GradientRank | None = None  # only with --local-model


@dataclass(frozen=True)
class GroupCounts:
    total: Count = 0
    no_gradient: Count = 0  # the sum of the four below
    all_passed: Count = 0
    none_passed: Count = 0
    equal_rewards: Count = 0  # with outcomes that differ, or are not known
    single_run: Count = 0


class CreditJson(TypedDict):
    reward: float | None  # the log's, or else 1 for a pass and 0 for a failure
    advantage: float | None  # null for a run with no outcome or no task
    steps: list[TurnCredit]  # the agent's turns, whose advantages have the run's as their mean
    label: Label | None  # the blamed step, and on whose word
    unused_label: Label | None  # one that replay has not confirmed, and that --trust would use
    reason: str | None  # why the run is flat, or has no advantage
    group: TaskGroup | None  # the runs of the same task
    groups: GroupCounts  # of the whole batch, and so the same on every line


@dataclass(frozen=True)
class RunCredit:
    run: RunInfo
    reward: float | None
    advantage: float | None = None
    steps: tuple[TurnCredit, ...] = ()
    label: Label | None = None
    reason: str | None = None
    group: TaskGroup | None = None
    groups: GroupCounts = GroupCounts()
    warnings: tuple[str, ...] = ()
    unused_label: Label | None = None

    @property
    def status(self) -> Literal["ok", "inconclusive"]:
        return "inconclusive" if self.advantage is None else "ok"

    def to_json(self) -> CreditJson:
        values = {key: getattr(self, key) for key in CreditJson.__annotations__}
        return cast(CreditJson, to_builtins(values | {"steps": list(self.steps)}))


@dataclass(frozen=True)
class Credits:
    outcomes: tuple[Outcome[RunCredit], ...]  # in the order of the input, with those that could not be read
    groups: tuple[TaskGroup, ...]
    counts: GroupCounts
    skipped: tuple[Skip, ...] = ()  # files with no run in them
    warnings: tuple[str, ...] = ()  # about the whole batch
    rows: int | None = None  # how many were written

    @cached_property
    def runs(self) -> tuple[RunCredit, ...]:
        return tuple(outcome.result for outcome in self.outcomes if outcome.result)

    @property
    def errors(self) -> tuple[Outcome[RunCredit], ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.failure)
