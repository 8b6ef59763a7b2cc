"""Regular-expression search over a run, in time linear in its size."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from typing import Any

import re2

from safari.llm.fence import fence
from safari.text.excerpts import one_line, with_context
from safari.toolbox.view import BadCall, RunView, without_colours

_LONGEST_MATCH_SHOWN = 200
_MOST_COUNTED = 20_000
_HITS_SHOWN_PER_STEP = 2
_STEPS_JOINED = 64
_TIED_TO_TEXT_ENDS = re.compile(r"\\[Az]|\(\?\w*-")  # \A, \z, or a flag switched off


@dataclass(frozen=True, slots=True)
class Match:
    step: int
    start: int
    end: int

    def snippet(self, view: RunView, margin: int = 60) -> str:
        end = min(self.end, self.start + _LONGEST_MATCH_SHOWN)
        return with_context(view.text(self.step), self.start, end, margin)


def compile_pattern(pattern: str, *, literal: bool = False) -> Any:
    if not pattern:
        raise BadCall("The pattern is empty.")
    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    options.never_capture = True
    source = pattern.encode(errors="replace").decode()  # a shell argument may hold bytes that are not UTF-8
    try:
        re2.compile(source := re2.escape(source) if literal else source, options)
        compiled = re2.compile(f"(?m){source}", options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise BadCall(
            f"The pattern is not valid ({one_line(str(cause), 120)}). Put a backslash before ( ) [ ] + * ? "
            "to match them; lookaround and backreferences are not supported."
        ) from None
    if (probe := compiled.search("\0")) and not probe[0]:
        raise BadCall("The pattern matches empty text, and so everywhere. Look for a stray |, * or ?.")
    return compiled


def find(
    view: RunView, pattern: Any, steps: range, agent: str | None = None, *, trusted: bool = False
) -> Iterator[Match]:
    """Matches in the masked text.

    Masking costs more than searching, so for a `trusted` searcher only steps whose raw text matches are
    masked. That would let anyone else spell out a secret, by seeing which patterns get through.
    """
    wanted, all_steps = agent.lower() if agent else None, view.run.steps
    skips_masking = trusted and "\\*" not in pattern.pattern
    can_join = not _TIED_TO_TEXT_ENDS.search(pattern.pattern)
    for first in steps[::_STEPS_JOINED]:
        group = all_steps[first : min(first + _STEPS_JOINED, steps.stop)]
        texts = [(s.text if skips_masking else view.text(s.index)).encode("utf-8", "replace") for s in group]
        if can_join and not pattern.search(b"\n".join(texts)):  # one call of RE2 for many short steps
            continue
        for step, text in zip(group, texts, strict=True):
            if wanted in (None, step.agent.lower(), step.role) and pattern.search(text):
                spans = (match.span() for match in pattern.finditer(view.text(step.index)))
                yield from (Match(step.index, start, end) for start, end in spans if end > start)


def first_passage(text: str, pattern: Any) -> str | None:
    """The first match in a text that is no step, such as the instructions, with its surroundings."""
    if (match := pattern.search(text)) is None or not match[0]:
        return None
    return with_context(text, match.start(), min(match.end(), match.start() + _LONGEST_MATCH_SHOWN), 60)


class Hits:
    """A search's matches, as the model sees them."""

    def __init__(self, view: RunView, matches: Iterator[Match]) -> None:
        self.view, self.matches = view, list(islice(matches, _MOST_COUNTED))
        self.steps = list(dict.fromkeys(match.step for match in self.matches))

    def total(self) -> str:
        if not self.matches:
            return "no hits"
        steps = self.steps
        listed = ", ".join(map(str, steps if len(steps) <= 8 else [*steps[:4], "…", *steps[-3:]]))
        if len(self.matches) == _MOST_COUNTED:
            return f"at least {_MOST_COUNTED:,} hits (counting stopped at step {steps[-1]})"
        return f"{len(self.matches):,} hit(s) in {len(steps):,} step(s): {listed}"

    def tally(self) -> str:
        """The total, with the first few different texts that matched, for the memory and the evaluator."""
        texts = (one_line(self.view.text(m.step)[m.start : m.end], 40) for m in self.matches[:200])
        matched = " | ".join(islice(dict.fromkeys(texts), 4))
        return f"{self.total()}; matched: {matched}" if matched else self.total()

    def page(self, width: int, offset: int) -> str:
        """Hits from number `offset` on. Every step gets a line before any step gets a second."""
        room = min(width - 250, 8000)
        widest = (_HITS_SHOWN_PER_STEP if len(self.steps) > 1 else len(self.matches), 60)
        for per_step, margin in [widest, *([(1, 60), (1, 30)] if len(self.steps) > 1 else [])]:
            lines, shown = self._fitting(offset, per_step, margin, room)
            if shown >= len(self.matches):
                return f"{self.total()}\n{fence(lines)}" if lines else self.total()
        hidden = list(dict.fromkeys(match.step for match in self.matches[shown:]))
        listed = one_line(", ".join(map(str, hidden)), 100)
        more = f"More, in step(s) {listed}: search again with offset={shown}, or narrow it."
        return f"{self.total()}\n{fence(lines)}\n{more}"

    def _fitting(self, offset: int, per_step: int, margin: int, room: int) -> tuple[str, int]:
        """The lines that fit, and the number of the first hit left. A repeated passage is shown once."""
        lines: dict[str, str] = {}  # by passage
        repeats: dict[str, list[int]] = {}
        for match, hits in self._shown(offset, per_step):
            passage = without_colours(match.snippet(self.view, margin))
            more = f" (+{hits - 1} in this step)" if hits > 1 else ""
            line = f"[{self.view.label(match.step)} · offset {match.start}] {passage}{more}"
            room -= len(line) + 1 if passage not in lines else 7 if repeats[passage] else 30
            if lines and room < 0:
                break
            if passage in lines:
                repeats[passage].append(match.step)
            else:
                lines[passage], repeats[passage] = line, []
            offset += hits
        for passage, steps in repeats.items():
            if steps:
                lines[passage] += f" (again in step {', '.join(map(str, dict.fromkeys(steps)))})"
        return "\n".join(lines.values()), offset

    def _shown(self, offset: int, per_step: int) -> Iterator[tuple[Match, int]]:
        """The matches that get a line, each with the number of hits that it stands for."""
        for _, group in groupby(self.matches[offset:], key=lambda match: match.step):
            matches = list(group)
            for first, following in pairwise([*_apart(matches)[:per_step], len(matches)]):
                yield matches[first], following - first


def _apart(matches: list[Match]) -> list[int]:
    """The positions of the matches that an earlier one's snippet does not already show."""
    kept = [0]
    for position, match in enumerate(matches):
        if match.end > matches[kept[-1]].end + 60:
            kept.append(position)
    return kept
