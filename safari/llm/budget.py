"""Holding calls to --max-tokens and --max-cost, by reserving each one's worst case first."""

import math
import threading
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


class Ledger(Protocol):
    """The counter that all callers share. One that spans processes can take LocalLedger's place."""

    def reserve(self, amount: Amount, limit: Amount) -> bool:
        """Set `amount` aside, waiting if only others' reservations are in the way. False if it can't fit."""

    def settle(self, reserved: Amount, used: Amount) -> None: ...

    def spent(self) -> Amount: ...


class LocalLedger:
    """For the threads of one process. A pickled copy starts from what was spent, and counts alone."""

    def __init__(self, spent: Amount | None = None) -> None:
        self._spent = spent or Amount()
        self._reserved: list[Amount] = []
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple[type["LocalLedger"], tuple[Amount]]:
        return LocalLedger, (self._spent,)

    def reserve(self, amount: Amount, limit: Amount) -> bool:
        with self._changed:
            while (total := self._spent.plus(amount)).fits(limit):
                for other in self._reserved:
                    total = total.plus(other)
                if total.fits(limit):
                    self._reserved.append(amount)
                    return True
                self._changed.wait()
            return False

    def settle(self, reserved: Amount, used: Amount) -> None:
        with self._changed:
            self._reserved.remove(reserved)
            self._spent = self._spent.plus(used)
            self._changed.notify_all()

    def spent(self) -> Amount:
        return self._spent


def reserve(ledger: Ledger, amount: Amount, settings: ModelSettings) -> None:
    """Set `amount` aside, or raise BudgetSpent naming the cap that it could pass."""
    limit = Amount(*(math.inf if cap is None else cap for cap in (settings.max_tokens, settings.max_cost)))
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
