"""The `trace_origin` tool: where a value first appears, who supplied it, and where it is reused."""

import re

import re2

from safari.llm.fence import log_prompt
from safari.signals.voices import Voice, voice_of
from safari.text.numbers import INTEGER
from safari.toolbox.search import Match, compile_pattern, find
from safari.toolbox.view import BadCall, RunView

_INTEGER = re.compile(f"({INTEGER})")
_TWO_LETTERS = re.compile("[A-Za-z]{2}")
_LONGEST_TEXT = 400
_FIXED_WORDS, _ONE_REUSE = 357, 190  # characters of the tool's answer
_MOST_REUSES = 8


class Origin:
    def __init__(self, view: RunView, text: str) -> None:
        if not (text := text.strip()) or len(text) > _LONGEST_TEXT:
            raise BadCall(f"Give one value or short phrase, of at most {_LONGEST_TEXT} characters.")
        pattern = compile_pattern(_any_spelling(text))
        first_in_step: dict[int, Match] = {}
        for use in find(view, pattern, view.between(None, None)):
            if use.step not in first_in_step and _stands_alone(view.text(use.step), use.start, use.end):
                first_in_step[use.step] = use
        self.view, self.uses, self._first_in_step = view, list(first_in_step.values()), first_in_step
        given = {"task": view.mask(view.run.task), "instructions": view.mask(view.run.instructions)}
        self.given_in = [
            name
            for name, words in given.items()
            if any(_stands_alone(words, *match.span()) for match in pattern.finditer(words))
        ]

    def total(self) -> str:
        if not self.uses:
            return "in no step"
        from_tools = [use for use in self.uses if self._is_tool_output(use)]
        supplier = next((use for use in from_tools if not self._is_echo(use)), None)
        if supplier:
            supplied = f"first in a tool result at step {supplier.step}"
        elif from_tools:
            supplied = "in tool results only as an echo of the agent's own call"
        elif any(step.results or voice_of(step) is Voice.TOOL for step in self.view.run.steps):
            supplied = "in no tool result"
        else:  # an agent that browses may report its pages in its own turns
            supplied = f"first from {self.view.speaker(self.uses[0].step)}"
        return f"first at step {self.uses[0].step}, in {len(self.uses)} step(s), {supplied}"

    def describe(self, width: int) -> str:
        if not self.uses:
            return log_prompt("loop/trace_origin", given_in=self.given_in, first=None)
        view, (use, *later) = self.view, self.uses
        first = f"[{view.label(use.step)}] {use.snippet(view, min(width // 8, 160))}"
        spare = max(width - _FIXED_WORDS - len(first), 0)
        shown = _first_and_last(later, min(spare // _ONE_REUSE, _MOST_REUSES))
        others = [other.step for other in later if other not in shown]
        values = {"given_in": self.given_in, "total": self.total(), "from_tool": self._is_tool_output(use)}
        return log_prompt("loop/trace_origin", view=view, first=first, reuses=shown, others=others, **values)

    def _is_tool_output(self, use: Match) -> bool:
        step = self.view.run.steps[use.step]
        is_in_result = any(result.start <= use.start < result.end for result in step.results)
        return is_in_result or voice_of(step) is Voice.TOOL

    def _is_echo(self, use: Match) -> bool:
        """Whether the agent wrote the text into the call that this result answers."""
        results = self.view.run.steps[use.step].results
        asked_at = next((each.call_step for each in results if each.start <= use.start < each.end), None)
        call = self._first_in_step.get(use.step - 1 if asked_at is None else asked_at)
        return call is not None and not self._is_tool_output(call)


def _first_and_last(uses: list[Match], most: int) -> list[Match]:
    """At most `most` of the uses: the first ones, and the very last."""
    if len(uses) <= most:
        return uses
    return [*uses[: most - 1], uses[-1]] if most else []


def _any_spelling(text: str) -> str:
    """A pattern for the text with any spacing, and with or without thousands separators."""
    pieces = []
    for position, piece in enumerate(_INTEGER.split(text)):
        if position % 2:
            pieces.append(re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",?", piece.replace(",", "")))
        else:
            pieces.append(r"(?:\s|\\n)+".join(map(re2.escape, re.split(r"\s+", piece))))
    return "".join(pieces)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """41 is not in 4,100, in 3.41 or in 41.5, but it is in 41.00. A part of a word is no use either."""
    before, after = text[max(start - 2, 0) : start], text[end : end + 12]
    if _TWO_LETTERS.fullmatch(text[end - 1 : end + 1]):
        return False
    if _TWO_LETTERS.fullmatch(before[-1:] + text[start]) and before != "\\n":
        return False
    if text[start].isdigit() and re.search(r"\d\.?$", before):
        return False
    if re.fullmatch(r"\d,", before) and re.match(r"\d{3}(?!\d)", text[start : start + 4]):
        return False
    return not (text[end - 1].isdigit() and re.match(r"\d|,\d{3}(?!\d)|\.0*[1-9]", after))
