"""Where a value first appears in a run, who supplied it, and where it is reused."""

import re
from dataclasses import dataclass
from typing import Any

import re2

from safari.llm.fence import fence
from safari.toolbox.search import Match, compile_pattern, find
from safari.toolbox.view import BadCall, RunView

_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)")
_LONGEST_TEXT = 400


@dataclass(frozen=True)
class Origin:
    view: RunView
    uses: list[Match]  # the first in each step
    in_task: bool
    in_instructions: bool

    def total(self) -> str:
        if not self.uses:
            return "in no step"
        supplier = next((use for use in self.uses if self._is_tool_output(use)), None)
        supplied = f"first in a tool result at step {supplier.step}" if supplier else "in no tool result"
        return f"first at step {self.uses[0].step}, in {len(self.uses)} step(s), {supplied}"

    def describe(self, width: int) -> str:
        given = [
            name for name, found in (("task", self.in_task), ("instructions", self.in_instructions)) if found
        ]
        stated = f"It is in the {' and the '.join(given)}." if given else "It is not in the task."
        if not self.uses:
            return f"The text is in no step. {stated} Try a shorter part of it, such as one value or name."
        first, *later = self.uses
        how = (
            "came from a tool result" if self._is_tool_output(first) else "was written by that step's speaker"
        )
        lines = [f"First: [{self.view.label(first.step)}] {first.snippet(self.view, min(width // 8, 160))}"]
        room = min(max((width - 350 - len(lines[0])) // 190, 0), 8)
        shown = later if len(later) <= room else [*later[: room - 1], later[-1]] if room else []
        lines += [f"Reused: [{self.view.label(use.step)}] {use.snippet(self.view, 50)}" for use in shown]
        others = [str(use.step) for use in later if use not in shown]
        if others:
            lines.append(
                f"Also in: {', '.join(others[:20])}{' … (search lists all)' if len(others) > 20 else ''}"
            )
        return f"Found {self.total()}. Its first use {how}. {stated}\n" + fence("\n".join(lines))

    def _is_tool_output(self, use: Match) -> bool:
        step = self.view.run.steps[use.step]
        return step.role == "tool" or any(result.start <= use.start < result.end for result in step.results)


def trace_origin(view: RunView, text: str) -> Origin:
    text = text.strip()
    if not text or len(text) > _LONGEST_TEXT:
        raise BadCall(f"Give one value or short phrase, of at most {_LONGEST_TEXT} characters.")
    pattern = compile_pattern(_any_spelling(text))
    first_in_step: dict[int, Match] = {}
    for match in find(view, pattern, view.between(None, None)):
        if match.step not in first_in_step and _stands_alone(view.text(match.step), match.start, match.end):
            first_in_step[match.step] = match
    in_task, in_instructions = (
        _occurs(pattern, view.mask(t)) for t in (view.run.task, view.run.instructions)
    )
    return Origin(view, list(first_in_step.values()), in_task, in_instructions)


def _occurs(pattern: Any, text: str) -> bool:
    return any(_stands_alone(text, *match.span()) for match in pattern.finditer(text))


def _any_spelling(text: str) -> str:
    """A pattern for the text with any spacing, and with or without thousands separators."""
    pieces = []
    for position, piece in enumerate(_NUMBER.split(text.encode(errors="replace").decode())):
        if position % 2:
            pieces.append(re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",?", piece.replace(",", "")))
        else:
            pieces.append(r"(?:\s|\\n)+".join(map(re2.escape, re.split(r"\s+", piece))))
    return "".join(pieces)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """41 is not in 4,100, in 3.41 or in 41.5, but it is in 41.00."""
    before, after = text[max(start - 2, 0) : start], text[end : end + 12]
    if text[start].isdigit() and re.search(r"\d\.?$", before):
        return False
    if re.fullmatch(r"\d,", before) and re.match(r"\d{3}(?!\d)", text[start : start + 4]):
        return False
    return not (text[end - 1].isdigit() and re.match(r"\d|,\d{3}(?!\d)|\.0*[1-9]", after))
