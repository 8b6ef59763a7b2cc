"""The one rule for gates: a gate passes only if it would pass whatever the unknowns turned out to be.

An unread run or line, a check whose tool seems renamed, a missing outcome or verdict, and a test too small
ever to trip are all unknowns. Each engine says what it does not know, and this module says what follows.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from safari.errors import ExitCode


@dataclass(frozen=True)
class Unknown:
    """Something that a gate's answer rests on, and that safari could not find out."""

    cause: str  # such as "20 of 60 runs have no outcome"
    remedy: str  # what the user can do, as a sentence
    could_trip: bool = True  # whether the gate would trip if this turned out as badly as it can

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


@dataclass(frozen=True)
class GateVerdict:
    is_tripped: bool
    doubts: tuple[Unknown, ...] = ()  # the unknowns that keep it from passing

    @property
    def reason(self) -> str | None:
        """Why the gate could neither trip nor pass."""
        return " ".join(map(str, self.doubts)) or None

    @property
    def exit_code(self) -> ExitCode:
        if self.is_tripped:
            return ExitCode.GATE_TRIPPED
        return ExitCode.INCONCLUSIVE if self.doubts else ExitCode.OK


def settle(is_tripped: bool, unknowns: Iterable[Unknown] = ()) -> GateVerdict:
    """What is known trips a gate whatever else is not. Otherwise only what could hide a fault counts."""
    if is_tripped:
        return GateVerdict(is_tripped=True)
    return GateVerdict(is_tripped=False, doubts=tuple(each for each in unknowns if each.could_trip))
