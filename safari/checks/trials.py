"""Trying candidate checks on passing runs, one run at a time so that any number of them fit in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from safari.checks.calls import CallHistory
from safari.checks.check import Check
from safari.checks.engine import check_run
from safari.checks.passing import ReferenceRuns
from safari.checks.rules import apply
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.results import Count
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.llm.client import Client

NEAR_MISS = 2  # a check that more passing runs break is given up


@dataclass
class OnPassing:
    """How a check does on the passing runs."""

    total: Count = 0
    applied: Count = 0  # Those that call its tool, and so could have broken it.
    broken: Count = 0  # Or could not be decided.
    broken_by: list[str] = field(default_factory=list)  # The first few of them.


@dataclass
class _Trial:
    """The work on one run: the numbers of the checks that it does not keep, and of those that apply."""

    checks: Sequence[Check]
    client: "Client | None"
    mask: Mask
    breaks: Counter[int] = field(default_factory=Counter)  # in this process

    def __call__(self, run: Run) -> tuple[set[int], set[int], Usage | None]:
        history = CallHistory(run)
        left = {number: check for number, check in enumerate(self.checks) if self.breaks[number] <= NEAR_MISS}
        broken, applied, others = set(), set(), {}
        for number, check in left.items():
            if not check.tool:
                others[number] = check
            elif history.calls_of(check.tool):
                applied.add(number)
                if not apply(check, history).is_kept:
                    broken.add(number)
        usage = None
        if others:
            result = check_run(run, list(others.values()), self.client, self.mask)
            names = {each.name for each in result.violations} | {each.name for each in result.undecided}
            broken.update(number for number, check in others.items() if check.name in names)
            applied.update(others)
            usage = result.usage
        self.breaks.update(broken)
        return broken, applied, usage


def try_on_passing(
    checks: Sequence[Check], passing: ReferenceRuns, client: "Client | None", usage: Usage, mask: Mask
) -> list[OnPassing]:
    """A check's counts are exact if at most NEAR_MISS runs break it."""
    client = client if any(check.question for check in checks) else None
    tallies, total = [OnPassing() for _ in checks], 0
    for run, (broken, applied, spent) in passing.map(_Trial(checks, client, mask), client):
        total += 1
        usage.add(spent or Usage())
        for number in applied:
            tallies[number].applied += 1
        for number in broken:
            tallies[number].broken += 1
            if tallies[number].broken <= NEAR_MISS:
                tallies[number].broken_by.append(run.name)
    for tally in tallies:
        tally.total = total
    return tallies
