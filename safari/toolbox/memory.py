"""The short-term memory: what outlives a conversation when the window fills."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Self, TypedDict

import msgspec

from safari.results import Count
from safari.text.excerpts import one_line

Ranges = list[Annotated[list[Count], msgspec.Meta(min_length=2, max_length=2)]]  # [first, last], inclusive
_HYPOTHESES = "Hypotheses, best first"
_SHORTEST_HYPOTHESIS = 160  # characters


@dataclass(frozen=True)
class Note:
    """A hypothesis, or the reason why one was dropped."""

    text: str
    step: int | None = None

    def __str__(self) -> str:
        return self.text if self.step is None else f"step {self.step}: {self.text}"


@dataclass(frozen=True)
class Lookup:
    """A search or trace, with the tally that code made of it."""

    call: str
    found: str

    def __str__(self) -> str:
        return f"{self.call}: {self.found}"


class HypothesisJson(TypedDict):
    step: int | None
    summary: str


class RuledOutJson(TypedDict):
    step: int | None
    reason: str


class LookupJson(TypedDict):
    call: str
    found: str


class MemoryJson(TypedDict):
    notes: list[str]
    hypotheses: list[HypothesisJson]
    ruled_out: list[RuledOutJson]
    open_questions: list[str]
    read: Ranges
    partly_read: Ranges
    searches: list[LookupJson]
    rejections: list[str]  # why earlier answers were turned down


@dataclass
class Memory:
    notes: list[str] = field(default_factory=list)
    hypotheses: list[Note] = field(default_factory=list)
    ruled_out: list[Note] = field(default_factory=list)
    open_questions: list[str] = field(default_factory=list)
    # The rest is recorded by code.
    read: set[int] = field(default_factory=set)
    partly_read: set[int] = field(default_factory=set)
    searches: list[Lookup] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)

    def remember(
        self,
        notes: str = "",
        hypotheses: list[dict[str, Any]] | None = None,
        ruled_out: Iterable[dict[str, Any]] = (),
        open_questions: list[str] | None = None,
        condense: bool = False,
    ) -> None:
        if notes and condense:
            self.notes = [notes]
        elif notes and notes not in self.notes:
            self.notes.append(notes)
        if hypotheses is not None:
            self.hypotheses = [Note(item["summary"], item.get("step")) for item in hypotheses]
        dropped = [Note(item["reason"], item.get("step")) for item in ruled_out]
        self.ruled_out = list(dict.fromkeys([*self.ruled_out, *dropped]))
        if hypotheses is None:
            cleared = {note.step for note in dropped if note.step is not None}
            self.hypotheses = [note for note in self.hypotheses if note.step not in cleared]
        if open_questions is not None:
            self.open_questions = open_questions

    def record_read(self, whole: Iterable[int], partly: Iterable[int] = ()) -> None:
        self.read.update(whole)
        self.partly_read = self.partly_read.union(partly) - self.read

    def add(self, other: "Memory") -> None:
        """Take in another reader's notes, hypotheses and steps."""
        self.notes += other.notes
        self.hypotheses += other.hypotheses
        self.record_read(other.read, other.partly_read)

    def unseen(self, steps: Iterable[int]) -> list[int]:
        return [step for step in steps if step not in self.read and step not in self.partly_read]

    def record_search(self, call: str, found: str) -> None:
        if (lookup := Lookup(call, found)) not in self.searches:
            self.searches.append(lookup)

    def render(self, width: int) -> str:
        """At most about `width` characters. Short sections leave their share to the long ones."""
        sections = {
            _HYPOTHESES: [str(note) for note in self.hypotheses],
            "Notes": self.notes,
            "Ruled out": [str(note) for note in self.ruled_out],
            "Open questions": self.open_questions,
            "Rejected answers": self.rejections[-2:],
            "Steps read": [spell_ranges(self.read)] if self.read else [],
            "Steps seen folded or in part": [spell_ranges(self.partly_read)] if self.partly_read else [],
            "Searches made": [str(lookup) for lookup in self.searches],
        }
        filled = {title: items for title, items in sections.items() if items}
        rendered: dict[str, str] = {}
        for title in sorted(filled, key=lambda title: (title == "Notes", sum(map(len, filled[title])))):
            waiting = len(filled) - len(rendered) + (2 if "Notes" in filled and title != "Notes" else 0)
            shorten = _first_ones if title == _HYPOTHESES else _first_and_newest
            kept = shorten(filled[title], max(width // waiting - len(title) - 2, 40))
            rendered[title] = f"{title}:\n" + "\n".join(f"- {item}" for item in kept)
            width -= len(rendered[title])
        return "\n".join(rendered[title] for title in filled) or "(empty)"

    def to_json(self) -> MemoryJson:
        return {
            "notes": list(self.notes),
            "hypotheses": [{"step": note.step, "summary": note.text} for note in self.hypotheses],
            "ruled_out": [{"step": note.step, "reason": note.text} for note in self.ruled_out],
            "open_questions": list(self.open_questions),
            "read": ranges(self.read),
            "partly_read": ranges(self.partly_read),
            "searches": msgspec.to_builtins(self.searches),
            "rejections": list(self.rejections),
        }

    @classmethod
    def from_json(cls, stored: MemoryJson, steps: int) -> Self:
        def within_run(spans: Ranges) -> set[int]:
            return {step for first, last in spans for step in range(steps)[max(first, 0) : last + 1]}

        return cls(
            notes=list(stored["notes"]),
            hypotheses=[Note(note["summary"], note["step"]) for note in stored["hypotheses"]],
            ruled_out=[Note(note["reason"], note["step"]) for note in stored["ruled_out"]],
            open_questions=list(stored["open_questions"]),
            read=within_run(stored["read"]),
            partly_read=within_run(stored["partly_read"]),
            searches=[Lookup(**lookup) for lookup in stored["searches"]],
            rejections=list(stored["rejections"]),
        )


def ranges(steps: Iterable[int]) -> Ranges:
    """{1, 2, 3, 7} → [[1, 3], [7, 7]]"""
    merged: list[list[int]] = []
    for step in sorted(steps):
        if merged and merged[-1][1] == step - 1:
            merged[-1][1] = step
        else:
            merged.append([step, step])
    return merged


def spell_ranges(steps: Iterable[int]) -> str:
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges(steps))


def _first_ones(items: list[str], room: int) -> list[str]:
    """Where the items don't fit, each is shortened, and the last ones go."""
    if sum(len(item) + 3 for item in items) <= room:
        return items
    kept = items[: max(room // _SHORTEST_HYPOTHESIS, 1)]
    return [one_line(item, room // len(kept) - 3) for item in kept]


def _first_and_newest(items: list[str], room: int) -> list[str]:
    kept = list(items)
    if sum(len(item) + 3 for item in items) > room:
        kept = [one_line(items[0], room // 3 if len(items) > 1 else room)]
        room -= len(kept[0]) + 25
        for item in reversed(items[1:]):
            if room < 40:
                break
            kept.insert(1, one_line(item, room))
            room -= len(kept[1]) + 3
        if len(kept) < len(items):
            kept.insert(1, f"({len(items) - len(kept)} more don't fit)")
    return kept
