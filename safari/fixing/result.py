"""What `fix` returns."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import to_builtins

from safari.errors import ExitCode
from safari.llm.usage import UsageJson
from safari.results import Count, Share
from safari.triage.paired import PassRate
from safari.triage.result import RunCount, as_lists

Status = Literal["fixed", "no_fix", "inconclusive", "ok"]
Outcome = Literal["accepted", "refused", "no_effect", "no_gain", "regressed", "unproven", "undecided"]


@dataclass(frozen=True, kw_only=True)
class TriedEdit:
    text: str
    replaces: str | None  # A passage of the prompt; null where the text is added at the end.
    source: Literal["user", "model"]
    cause: str | None  # What the model meant it to mend.
    outcome: Outcome
    reason: str
    screening: RunCount | None = None  # The replays that passed, of those that counted. They are no evidence.
    level: Share | None = None  # Its share of the 5% chance of accepting any edit wrongly.
    pass_rate: PassRate | None = None  # In its own trial, on top of the edits that were accepted before it.
    regressed: tuple[str, ...] = ()  # The tasks that it broke.


@dataclass(frozen=True)
class FixEstimate:
    replays: Count  # About so many runs of the agent find and test one edit.
    min_replays: Count  # With fewer, no edit can be tested.
    max_replays: Count
    cost: float | None  # Of `replays`, in US dollars; null with no runs to go by, or no price.
    max_cost: float | None


@dataclass(frozen=True, kw_only=True)
class Fix:
    schema_version: Literal[1] = 1
    safari: Literal["fix"] = "fix"
    status: Status  # It is ok for a dry run.
    reason: str | None = None  # Why there is no fix, or why the search for more of them was cut short.
    diff: str | None = None  # Of the accepted edits. With no prompt file, only the added lines.
    output: str | None = None  # The patch.
    apply: str | None = None  # The command that applies it.
    pass_rate: PassRate | None = None  # On the held-out tasks. With no fix, that of the best edit.
    regressed: tuple[str, ...] = ()  # With no fix, the tasks that the edits broke. A fix has none.
    candidates: tuple[TriedEdit, ...] = ()
    suggesting: tuple[str, ...] = ()  # The tasks whose runs the model could read.
    held_out: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()  # The tasks that still failed in a run, with the accepted edits.
    checks: tuple[dict[str, str], ...] = ()  # Each catches a fault that was seen, with the keys of the file.
    pinned: str | None = None  # The file of --pin, if it holds them.
    kept: tuple[str, ...] = ()  # With --keep and a fix: the folders of the runs before it, and after.
    replays: Count = 0  # Runs of the agent, of every kind.
    not_graded: Count = 0  # Those of them that count on neither side.
    usage: UsageJson  # Of the agent's calls and the model's together.
    estimate: FixEstimate
    warnings: tuple[str, ...] = ()

    @property
    def accepted(self) -> list[TriedEdit]:
        return [each for each in self.candidates if each.outcome == "accepted"]

    @property
    def exit_code(self) -> ExitCode:
        codes = {"no_fix": ExitCode.GATE_TRIPPED, "inconclusive": ExitCode.INCONCLUSIVE}
        return codes.get(self.status, ExitCode.OK)

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = as_lists(to_builtins(self))
        return record
