"""The one rule for gates: a gate passes only if it would pass whatever the unknowns turned out to be.

An unread run or line, a check whose tool seems renamed, a missing outcome or verdict, and a test too small
ever to trip are all unknowns. Each engine says what it does not know, and this module says what follows.
"""

import glob
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from safari.errors import ExitCode
from safari.trajectory import Entry, LabelledRun, Skipped, Unreadable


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


def with_lost_runs(entries: Iterable[Entry], *, is_gated: bool) -> Iterator[Entry]:
    """The rule for lost runs. Under a gate, whatever is neither a whole run nor accounted for is an error."""
    for entry in entries:
        message = _why_no_gate_passes(entry) if is_gated else None
        yield Unreadable(entry.run, entry.labels, message=message) if message else entry


def _why_no_gate_passes(entry: Entry) -> str | None:
    if isinstance(entry, LabelledRun) and entry.run.losses:
        return f"{entry.run.losses[0]}. No gate passes on a run that was not read whole"
    if isinstance(entry, Skipped) and not entry.is_accounted_for:
        place = f"{entry.run.path}#{entry.name}" if entry.name else entry.run.path
        pattern = shlex.quote(glob.escape(place))
        return f"{entry.reason}. It may be a lost run. If it is none, give --exclude {pattern}"
    return None
