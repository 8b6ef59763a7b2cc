"""What `learn critiques` returns: for each entry of the report, a row or the reason for none."""

from dataclasses import dataclass
from typing import Literal, TypedDict, cast

from msgspec import to_builtins

from safari.errors import ExitCode
from safari.learning.critiques.checking import Checked
from safari.learning.labels import Source
from safari.learning.rows import RowKind
from safari.llm.usage import Usage, UsageJson
from safari.results import SCHEMA_VERSION, Count, Share

Reason = Literal[
    "passed",
    "no_result",
    "no_label",
    "not_an_agent_step",
    "no_prompt",
    "no_flaw_seen",
    "invalid_repair",
    "did_not_work",
    "unreadable",
    "too_long",
    "refused",
    "unusable_reply",
    "not_replayed",
    "budget",
    "provider",
    "stopped",
]
# The work on these entries was not finished. The other reasons are answers.
UNFINISHED: dict[Reason | None, ExitCode] = {
    "unreadable": ExitCode.BAD_INPUT,
    "stopped": ExitCode.BAD_INPUT,
    "too_long": ExitCode.INCONCLUSIVE,
    "refused": ExitCode.INCONCLUSIVE,
    "unusable_reply": ExitCode.INCONCLUSIVE,
    "not_replayed": ExitCode.INCONCLUSIVE,
    "budget": ExitCode.INCONCLUSIVE,
    "provider": ExitCode.PROVIDER_FAILED,
}


class NoRow(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True)
class RepairTries:
    """Tries with the repair, against tries with the logged reply."""

    repair_passed: Count
    repair_total: Count
    logged_passed: Count
    logged_total: Count  # 0 if the repair never passed
    p_value: Share  # Fisher's exact test, one-sided
    works: bool


@dataclass
class CritiqueEntry:
    path: str
    id: str | None
    task_id: str | None
    step: Count | None = None  # where the blamed reply starts
    source: Source | None = None  # of the label
    row: Count | None = None  # its line in the output, from 1
    reason: Reason | None = None  # why there is no row; in a dry run, null if the teacher would be asked
    detail: str | None = None
    critique: str | None = None
    checked: Checked | None = None  # of the repair's calls
    abridged: bool = False  # the teacher saw only a part of the conversation; the row has all of it
    replay: RepairTries | None = None


@dataclass
class CritiquesEstimate:
    """What `--dry-run` expects with no cache, if each first repair is valid and passes."""

    calls: Count = 0  # to the teacher
    replays: Count = 0
    tokens: Count = 0  # of the teacher and of the agent's live calls
    cost: float | None = 0.0  # in US dollars; null where a price is not known

    def add(self, tokens: int, cost: float | None) -> None:
        self.tokens += tokens
        self.cost = None if cost is None or self.cost is None else self.cost + cost


class CritiquesJson(TypedDict):
    schema_version: Literal[1]
    status: Literal["ok", "inconclusive"]  # inconclusive if there is no row, or an entry was not finished
    warnings: list[str]
    output: str | None  # null if no row was written
    kind: RowKind
    rows: Count
    entries: list[CritiqueEntry]  # one for each run that the report names
    replays: Count  # tries of the agent
    usage: UsageJson  # of the teacher and of the agent's live calls
    dry_run: bool
    estimate: CritiquesEstimate | None  # only with --dry-run


@dataclass(frozen=True)
class Critiques:
    output: str | None
    kind: RowKind
    entries: list[CritiqueEntry]
    replays: int
    usage: Usage
    estimate: CritiquesEstimate | None
    warnings: list[str]

    @property
    def rows(self) -> int:
        return sum(entry.row is not None for entry in self.entries)

    @property
    def exit_code(self) -> ExitCode:
        codes = [UNFINISHED[entry.reason] for entry in self.entries if entry.reason in UNFINISHED]
        return max(codes, default=ExitCode.OK if self.rows or self.estimate else ExitCode.INCONCLUSIVE)

    @property
    def status(self) -> Literal["ok", "inconclusive"]:
        return "inconclusive" if self.exit_code else "ok"

    def to_json(self) -> CritiquesJson:
        head = {"schema_version": SCHEMA_VERSION, "status": self.status, "rows": self.rows}
        parts = {"usage": self.usage.to_json(), "dry_run": self.estimate is not None}
        return cast(CritiquesJson, to_builtins(head | vars(self) | parts))
