"""What `compare` returns."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import to_builtins

from safari.errors import ExitCode
from safari.results import Count, Share, SkipJson
from safari.triage.collection import LostRun
from safari.triage.paired import PassRate, Verdict
from safari.triage.pairing import PairedBy
from safari.triage.result import CauseExample, ModelWork, RunCount, as_lists, exit_code_of


@dataclass(frozen=True)
class RunAction:
    path: str
    id: str  # What --run takes.
    run: str  # The path, with #ID if the file holds several runs.
    step: Count | None  # Null if the run has no such step.
    did: str  # Empty if it does nothing like what the other run does.


@dataclass(frozen=True)
class MeanChange:
    """For a run, averaged over each paired task and then over the tasks."""

    old: float
    new: float
    difference: float


@dataclass(frozen=True)
class TaskChange:
    task: str
    verdict: Verdict
    old: RunCount  # Its passes, and its trials.
    new: RunCount
    passing: RunAction | None = None  # For a regressed task: where an old passing run and ...
    failing: RunAction | None = None  # ... a new failed one part. The steps are null if they never do.
    reward: MeanChange | None = None  # Only for a task with partial credit.


@dataclass(frozen=True)
class NotGraded:
    """A run whose grader broke, or that the provider ended. It is in no rate."""

    task: str
    version: Literal["old", "new"]
    run: str
    reason: str


@dataclass(frozen=True)
class BehaviourChange:
    id: str  # A cause's id, or a finding's kind.
    name: str
    old: RunCount  # Among the runs of paired tasks, whatever their outcomes.
    new: RunCount
    example: CauseExample | None = None  # From the new runs, if they show it.


@dataclass(frozen=True)
class Side:
    path: str
    runs: Count
    unlabelled: Count  # Runs with no outcome, which are left out of the pass rate.
    unpaired: Count  # Tasks that only this side has.
    not_graded: Count = 0  # Runs, which are left out too.
    partial: Count = 0  # Runs with partial credit, each of which counts as that share of a pass.


@dataclass(frozen=True, kw_only=True)
class VersionComparison:
    schema_version: Literal[1] = 1
    safari: Literal["compare"] = "compare"
    status: Literal["ok", "inconclusive", "incomplete"]  # Incomplete if there are `errors`.
    reason: str | None  # Why it is inconclusive.
    gate_tripped: bool
    old: Side
    new: Side
    paired_by: PairedBy  # For the runs that have no task id.
    paired: Count  # Tasks with runs on both sides.
    pass_rate: PassRate | None  # Null if no task has an outcome on both sides.
    smallest_drop_seen: Share | None  # About the least drop that would trip the gate; null if none would.
    regressed: tuple[str, ...]
    fixed: tuple[str, ...]
    flaky: tuple[str, ...]  # With both outcomes under one version, and no clear change.
    unpaired: tuple[str, ...]  # Without a run, or without an outcome, on one side.
    tasks: tuple[TaskChange, ...]  # The regressed, fixed and flaky ones.
    not_graded: tuple[NotGraded, ...]
    findings: tuple[BehaviourChange, ...]  # The largest rise first.
    causes: tuple[BehaviourChange, ...]  # Those of either side, and of --causes. The largest rise first.
    habits: tuple[BehaviourChange, ...]  # What else one version does more than the other, beyond chance.
    steps: MeanChange | None
    tokens: MeanChange | None  # Null if the logs state none.
    model: ModelWork | None
    errors: tuple[LostRun, ...]
    skipped: tuple[SkipJson, ...]
    warnings: tuple[str, ...]

    @property
    def exit_code(self) -> ExitCode:
        return exit_code_of(self.gate_tripped, self.reason, self.errors)

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = as_lists(to_builtins(self))
        return record
