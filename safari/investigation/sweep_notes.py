"""What the sweep's readers note of their steps, and how such notes are joined."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from safari.investigation.answer import as_share
from safari.llm.messages import Reply
from safari.text.excerpts import one_line
from safari.toolbox.arguments import conform, parse_arguments
from safari.toolbox.memory import Memory, Note
from safari.toolbox.toolbox import tool_spec
from safari.toolbox.view import BadCall, RunView

REMEMBER = tool_spec("sweep_remember")
_LONGEST_NOTE, _LONGEST_SUMMARY, _MOST_SUSPECTS = 700, 320, 5
_UNSTATED_CONFIDENCE = 0.3


@dataclass(frozen=True)
class Suspect:
    step: int | None
    summary: str
    confidence: float

    def __str__(self) -> str:
        return f"{self.summary} (chance {self.confidence:.2f})"


@dataclass(frozen=True)
class Reading:
    """What was noted of the steps from `first` to `last`."""

    first: int
    last: int
    note: str
    suspects: tuple[Suspect, ...]

    def __str__(self) -> str:
        suspects = (f"  suspect: {Note(str(suspect), suspect.step)}" for suspect in self.suspects)
        return "\n".join([f"steps {self.first}-{self.last}: {self.note}", *suspects])


def noted_in(reply: Reply) -> list[dict[str, Any]]:
    """The arguments of its valid calls of `remember`."""
    noted = []
    for call in reply.calls:
        with suppress(BadCall):
            if call.name == REMEMBER.name:
                noted.append(conform(parse_arguments(call.arguments), REMEMBER.parameters))
    return noted


def reading_of(view: RunView, first: int, last: int, noted: Sequence[dict[str, Any]]) -> Reading:
    note = " ".join(call.get("notes", "") for call in noted)
    suspects = [
        Suspect(
            item["step"] if view.has(item.get("step", -1)) else None,
            one_line(view.mask(item["summary"]), _LONGEST_SUMMARY),
            as_share(item.get("confidence", _UNSTATED_CONFIDENCE)),
        )
        for call in noted
        for item in call.get("hypotheses", [])
    ]
    return Reading(first, last, one_line(view.mask(note), _LONGEST_NOTE), best_of(suspects))


def best_of(suspects: Iterable[Suspect], most: int = _MOST_SUSPECTS) -> tuple[Suspect, ...]:
    """One for each step. Of equals, the one that was given first."""
    best: dict[int | str, Suspect] = {}
    for suspect in sorted(suspects, key=lambda suspect: -suspect.confidence):
        best.setdefault(suspect.summary if suspect.step is None else suspect.step, suspect)
    return tuple(best.values())[:most]


def without_repeats(readings: Iterable[Reading]) -> list[Reading]:
    """Neighbours that say the same, with no suspect, become one."""
    joined: list[Reading] = []
    for reading in readings:
        if joined and joined[-1].note == reading.note and not (joined[-1].suspects or reading.suspects):
            joined[-1] = Reading(joined[-1].first, reading.last, reading.note, ())
        else:
            joined.append(reading)
    return joined


def condensed(group: Sequence[Reading], summary: Reading | None) -> Reading:
    """A model's summary of the group, or else its telling notes. Either way its best suspect stays."""
    suspects = [suspect for reading in group for suspect in reading.suspects]
    if summary is None:
        notes = (reading.note for reading in sorted(group, key=lambda reading: not reading.suspects))
        return Reading(
            group[0].first, group[-1].last, one_line(" ".join(notes), _LONGEST_NOTE), best_of(suspects)
        )
    kept = best_of(summary.suspects, _MOST_SUSPECTS - 1)
    dropped = [best for best in best_of(suspects, 1) if all(best.step != other.step for other in kept)]
    return Reading(summary.first, summary.last, summary.note, (*kept, *dropped))


def as_memory(readings: Sequence[Reading], most_suspects: int) -> Memory:
    suspects = best_of((suspect for reading in readings for suspect in reading.suspects), most_suspects)
    return Memory(
        notes=[f"steps {each.first}-{each.last}: {each.note}" for each in readings if each.note],
        hypotheses=[Note(str(suspect), suspect.step) for suspect in suspects],
    )
