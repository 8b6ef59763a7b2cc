"""The tally of one run's calls."""

import threading
from dataclasses import dataclass
from typing import TypedDict

import msgspec

from safari.llm.messages import Tokens
from safari.results import Count

_lock = threading.Lock()  # one for all tallies, which keeps them picklable


def _plus(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else total + cost


class UsageJson(TypedDict):
    calls: Count  # without those that the cache answered
    cached_calls: Count
    input_tokens: Count
    output_tokens: Count
    cache_read_tokens: Count  # read from the provider's prompt cache
    cache_write_tokens: Count
    cost: float | None  # in US dollars; null where the price is not known
    estimated: bool  # the server did not report its usage


@dataclass
class Usage:
    """What was paid for. The nominal figures also count cached replies, so a rerun sees the same ones."""

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0
    estimated: bool = False
    nominal_tokens: int = 0
    nominal_cost: float | None = 0.0

    def record(self, tokens: Tokens, cost: float | None, *, cached: bool = False) -> None:
        with _lock:
            self.nominal_tokens += tokens.input + tokens.output
            self.nominal_cost = _plus(self.nominal_cost, cost)
            if cached:
                self.cached_calls += 1
                return
            self.calls += 1
            self.input_tokens += tokens.input
            self.output_tokens += tokens.output
            self.cache_read_tokens += tokens.cache_read
            self.cache_write_tokens += tokens.cache_write
            self.cost = _plus(self.cost, cost)
            self.estimated |= tokens.estimated

    def mark_price_unknown(self) -> None:
        with _lock:
            self.cost = self.nominal_cost = None

    def add(self, other: "Usage") -> None:
        """Take in another tally, for a total over many runs."""
        with _lock:
            for name, value in vars(other).items():
                mine = getattr(self, name)
                total = None if mine is None or value is None else mine + value
                setattr(self, name, bool(total) if name == "estimated" else total)

    def to_json(self) -> UsageJson:
        with _lock:
            return msgspec.convert(vars(self) | {"cost": self.cost and round(self.cost, 8)}, UsageJson)
