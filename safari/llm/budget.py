"""Holding calls to --max-tokens and --max-cost, by reserving each one's worst case first."""

import math
import threading
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from safari.llm.messages import BudgetSpent
from safari.llm.settings import ModelSettings


class Amount(NamedTuple):
    tokens: float = 0
    cost: float = 0.0

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.cost + other.cost)

    def fits(self, limit: "Amount") -> bool:
        return self.tokens <= limit.tokens and self.cost <= limit.cost


@dataclass
class Account:
    """What is spent, and what the calls under way have set aside. It has no lock of its own."""

    spent: Amount = field(default_factory=Amount)
    reserved: list[tuple[str, Amount]] = field(default_factory=list)  # with its holder, such as a Dask worker

    def reserve(self, amount: Amount, limit: Amount, holder: str = "") -> bool | None:
        """False if `amount` can never fit. None if it may, once the calls under way have settled."""
        total = self.spent.plus(amount)
        if not total.fits(limit):
            return False
        for _, other in self.reserved:
            total = total.plus(other)
        if not total.fits(limit):
            return None
        self.reserved.append((holder, amount))
        return True

    def settle(self, reserved: Amount, used: Amount, holder: str = "") -> None:
        if (holder, reserved) in self.reserved:  # not if its holder was taken for dead, and charged in full
            self.reserved.remove((holder, reserved))
            self.spent = self.spent.plus(used)


class Ledger(Protocol):
    """The way to the Account that all callers share: in this process, or on a Dask scheduler."""

    def reserve(self, amount: Amount, limit: Amount) -> bool:
        """Set `amount` aside, waiting if only others' reservations are in the way. False if it can't fit."""

    def settle(self, reserved: Amount, used: Amount) -> None: ...

    def spent(self) -> Amount: ...


class LocalLedger:
    """For the threads of one process. A pickled copy starts from what was spent, and counts alone."""

    def __init__(self, spent: Amount | None = None) -> None:
        self._account = Account(spent or Amount())
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple[type["LocalLedger"], tuple[Amount]]:
        return LocalLedger, (self.spent(),)

    def reserve(self, amount: Amount, limit: Amount) -> bool:
        with self._changed:
            while (granted := self._account.reserve(amount, limit)) is None:
                self._changed.wait()
            return granted

    def settle(self, reserved: Amount, used: Amount) -> None:
        with self._changed:
            self._account.settle(reserved, used)
            self._changed.notify_all()

    def spent(self) -> Amount:
        return self._account.spent


def limit_of(settings: ModelSettings) -> Amount:
    return Amount(*(math.inf if cap is None else cap for cap in (settings.max_tokens, settings.max_cost)))


def reserve(ledger: Ledger, amount: Amount, settings: ModelSettings) -> None:
    """Set `amount` aside, or raise BudgetSpent naming the cap that it could pass."""
    limit = limit_of(settings)
    if ledger.reserve(amount, limit):
        return
    spent = ledger.spent()
    if spent.tokens + amount.tokens > limit.tokens:
        raise BudgetSpent(
            f"the next call could pass --max-tokens {limit.tokens:,.0f}: "
            f"{spent.tokens:,.0f} are spent, and it may take {amount.tokens:,.0f}"
        )
    raise BudgetSpent(
        f"the next call could pass --max-cost {limit.cost:g}: "
        f"${spent.cost:.4f} is spent, and it may cost ${amount.cost:.4f}"
    )
