"""TRACER's formula: the largest signal of each turn, and the mean of the worst turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush, heappushpop
from typing import Annotated, Literal, get_args

from msgspec import Meta

from safari.errors import UsageError
from safari.results import Share

Signal = Literal["surprisal", "repetition", "agent_gap", "user_gap"]
SIGNAL_NAMES: tuple[Signal, ...] = get_args(Signal)
Multiplier = Annotated[float, Meta(ge=0, le=1e6)]


@dataclass(frozen=True)
class Parameters:
    alpha: Multiplier = 1.0  # the weight of repetition
    beta: Multiplier = 1.0  # the weight of the agent gap
    gamma: Multiplier = 1.0  # the weight of the user gap
    k: Share = 0.1  # the share of turns in the tail
    w: Share = 0.1  # the weight of the single worst turn

    def __post_init__(self) -> None:
        for name in ("alpha", "beta", "gamma"):
            if not 0 <= getattr(self, name) <= 1e6:
                raise UsageError(f"{name} must be from 0 to 1,000,000, not {getattr(self, name)}")
        for name in ("k", "w"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} must be from 0 to 1, not {getattr(self, name)}")

    @property
    def weights(self) -> tuple[float, float, float, float]:
        """In the order of `SIGNAL_NAMES`."""
        return (1.0, self.alpha, self.beta, self.gamma)

    def tail_size(self, turns: int) -> int:
        return int(self.k * turns + 1e-9) or 1  # 0.29 * 100 is just under 29 in floating point


def turn_risk(signals: Sequence[float], parameters: Parameters) -> float:
    """max(U, αD, βA, γG). A signal that is unavailable is NaN, which `max` passes over after a number."""
    surprisal, repetition, agent_gap, user_gap = signals
    return max(
        0.0,
        surprisal,
        parameters.alpha * repetition,
        parameters.beta * agent_gap,
        parameters.gamma * user_gap,
    )


class RunningTracer:
    """(1 − w) · the mean of the K largest turn risks + w · the largest, in logarithmic time a turn.

    A turn's risk is first held open, as tool results may still change it, and then settled.
    """

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._tail: list[float] = []  # a min-heap of the largest settled risks
        self._rest: list[float] = []  # the others, negated
        self._tail_sum = 0.0
        self._largest = 0.0

    def settle(self, risk: float) -> None:
        if risk > self._largest:
            self._largest = risk
        displaced = heappushpop(self._tail, risk)
        self._tail_sum += risk - displaced
        heappush(self._rest, -displaced)

    def value(self, open_risks: list[float]) -> float | None:
        tail, rest = self._tail, self._rest
        if not (turns := len(tail) + len(rest) + len(open_risks)):
            return None
        size, w = self._parameters.tail_size(turns), self._parameters.w
        while len(tail) < size and rest:
            promoted = -heappop(rest)
            self._tail_sum += promoted
            heappush(tail, promoted)
        while len(tail) > size:
            self._tail_sum -= tail[0]
            heappush(rest, -heappop(tail))
        total, largest = self._tail_sum, self._largest
        if open_risks and (len(tail) < size or max(open_risks) > tail[0]):
            # Only the smallest of the tail can be displaced by the open turns.
            kept = max(0, size - len(open_risks))
            smallest = [heappop(tail) for _ in range(len(tail) - kept)]
            total += sum(sorted(smallest + open_risks, reverse=True)[: size - kept]) - sum(smallest)
            for risk in smallest:
                heappush(tail, risk)
            largest = max(largest, *open_risks)
        return max(0.0, (1 - w) * total / size + w * largest)
