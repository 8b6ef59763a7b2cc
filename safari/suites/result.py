"""What `record --suite` returns."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import json

from safari.errors import ExitCode
from safari.llm.usage import UsageJson
from safari.results import Count


@dataclass(frozen=True)
class SuiteRun:
    task_id: str
    path: str | None  # Null if nothing was recorded.
    passed: bool | None  # Null if it was not graded.
    reason: str | None = None  # Why not.


@dataclass(frozen=True, kw_only=True)
class SuiteRecording:
    schema_version: Literal[1] = 1
    status: Literal["ok", "inconclusive"]  # It is ok once every run is graded, whether it passed or not.
    reason: str | None
    output: str  # The folder.
    runs: tuple[SuiteRun, ...]  # With --suite: those that were made, now or earlier.
    resumed: Count  # Runs that the folder already held.
    remaining: Count  # Runs that were not started or not graded. The same command makes them.
    usage: UsageJson
    warnings: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every run did."""
        return not self.remaining and all(run.passed for run in self.runs)

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.OK if self.status == "ok" else ExitCode.INCONCLUSIVE

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = json.decode(json.encode(self))
        return record
