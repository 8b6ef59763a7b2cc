"""What `pin` gives."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import msgspec

from safari.checks.check import Check
from safari.checks.result import Violation
from safari.checks.trials import OnPassing
from safari.llm.usage import Usage, UsageJson
from safari.results import Count


class ProposalJson(TypedDict):
    check: dict[str, str]  # Its keys, as in the file.
    violation: Violation  # How the failing run breaks it.
    passing: OnPassing
    rule: str | None  # The sentence of the agent's instructions that its limit or value was taken from.
    caution: str | None  # Why it may fit these runs by chance.


@dataclass(frozen=True)
class Proposal:
    """A check that the failing run breaks at the step, and how it does on the passing runs."""

    check: Check
    violation: Violation
    passing: OnPassing
    rule: str = ""
    caution: str = ""

    def to_json(self) -> ProposalJson:
        return {
            "check": self.check.to_table(),
            "violation": msgspec.to_builtins(self.violation),
            "passing": msgspec.to_builtins(self.passing),
            "rule": self.rule or None,
            "caution": self.caution or None,
        }


class PinJson(TypedDict):
    step: Count
    check: dict[str, str] | None  # The keys of the chosen check, as in the file.
    proposals: list[ProposalJson]  # The checks that every passing run keeps, the simplest first.
    near_miss: ProposalJson | None  # Where there is none: one that at most two passing runs break.
    reason: str | None  # Why there is none.
    engine: Literal["offline", "llm"]
    output: str | None  # The file that has the check.
    added: bool  # False with no file, or where the file had the check already.
    redacted: bool  # Whether secrets are masked.
    usage: UsageJson | None  # Null where no provider is called.


@dataclass(frozen=True)
class Pin:
    step: int
    proposals: tuple[Proposal, ...] = ()
    choice: int = 0  # among them, from 0
    near_miss: Proposal | None = None
    reason: str | None = None
    output: str | None = None
    added: bool = False
    redacted: bool = True
    usage: Usage | None = None  # set where a model was asked
    warnings: tuple[str, ...] = ()

    @property
    def chosen(self) -> Proposal | None:
        return self.proposals[self.choice] if self.proposals else None

    @property
    def check(self) -> Check | None:
        return self.chosen.check if self.chosen else None

    @property
    def status(self) -> str:
        return "ok" if self.proposals else "inconclusive"

    def to_json(self) -> PinJson:
        return {
            "step": self.step,
            "check": self.check.to_table() if self.check else None,
            "proposals": [each.to_json() for each in self.proposals],
            "near_miss": self.near_miss.to_json() if self.near_miss else None,
            "reason": self.reason,
            "engine": "llm" if self.usage else "offline",
            "output": self.output,
            "added": self.added,
            "redacted": self.redacted,
            "usage": self.usage.to_json() if self.usage else None,
        }
