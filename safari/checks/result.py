"""What checking a run gives."""

from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

import msgspec

from safari.answers.evidence import Evidence
from safari.checks.check import Check
from safari.llm.usage import Usage, UsageJson
from safari.results import Count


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
    # By check, what it names and this run never has, such as "the argument to". See `Unused`.
    lacking: tuple[tuple[str, str], ...] = ()
    redacted: bool = True
    usage: Usage | None = None
    warnings: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return "violated" if self.violations else "inconclusive" if self.undecided else "ok"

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


class Unused:
    """Finds the checks of a batch that no run could have broken, which is how a misspelt name shows."""

    def __init__(self, checks: tuple[Check, ...]) -> None:
        self._checks, self._runs = checks, 0
        self._not_applied: Counter[str] = Counter()
        self._lacking: Counter[tuple[str, str]] = Counter()

    def add(self, result: CheckResult) -> None:
        self._runs += 1
        self._not_applied.update(result.not_applied)
        self._lacking.update(result.lacking)

    def warnings(self) -> list[str]:
        found = []
        for check in self._checks if self._runs else ():
            opening = f'{check.place}: check "{check.name}"'
            applied = self._runs - self._not_applied[check.name]
            if not applied:
                found.append(f"{opening} was never applied: no run calls {check.tool}")
            found += [
                f"{opening}: no run that calls {check.tool} has {what}"
                for (name, what), runs in self._lacking.items()
                if name == check.name and runs == applied
            ]
        return found
