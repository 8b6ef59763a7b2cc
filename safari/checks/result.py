"""What checking a run gives."""

from dataclasses import dataclass
from typing import TypedDict

import msgspec

from safari.answers.evidence import Evidence
from safari.errors import ExitCode
from safari.gates import Unknown, settle
from safari.llm.usage import Usage, UsageJson
from safari.results import Count

_STATUSES = {ExitCode.GATE_TRIPPED: "violated", ExitCode.INCONCLUSIVE: "inconclusive", ExitCode.OK: "ok"}


@dataclass(frozen=True)
class Violation:
    name: str  # The check's.
    step: Count  # For a question, the last step that the answer quotes, or else the run's last.
    summary: str
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class Undecided:
    """A check that could not be worked out, and so has not passed."""

    name: str  # The check's.
    step: Count | None
    reason: str


class CheckResultJson(TypedDict):
    violations: list[Violation]  # In the order of the run.
    undecided: list[Undecided]
    checks: Count  # How many the file has.
    not_applied: list[str]  # The checks whose tool this run does not call.
    redacted: bool  # Whether secrets are masked.
    usage: UsageJson | None  # Null where no provider is called.


@dataclass(frozen=True)
class CheckResult:
    violations: tuple[Violation, ...]
    undecided: tuple[Undecided, ...]
    checks: int
    not_applied: tuple[str, ...] = ()
    redacted: bool = True
    usage: Usage | None = None
    warnings: tuple[str, ...] = ()
    # The rest is for `CheckCoverage`. These two pair a check's name with something that the check names:
    seen: tuple[tuple[str, str], ...] = ()  # a tool or a field that this run has
    lacking: tuple[tuple[str, str], ...] = ()  # what it never has, such as "the argument to"
    likenesses: tuple[tuple[Undecided, str], ...] = ()  # each is undecided if no run has the name beside it

    @property
    def status(self) -> str:
        unknowns = [Unknown(f"{each.name} is undecided", each.reason) for each in self.undecided]
        return _STATUSES[settle(bool(self.violations), unknowns).exit_code]

    @property
    def passed(self) -> bool:
        return self.status == "ok"

    def to_json(self) -> CheckResultJson:
        return {
            "violations": msgspec.json.decode(msgspec.json.encode(self.violations)),
            "undecided": msgspec.to_builtins(list(self.undecided)),
            "checks": self.checks,
            "not_applied": list(self.not_applied),
            "redacted": self.redacted,
            "usage": self.usage.to_json() if self.usage else None,
        }
