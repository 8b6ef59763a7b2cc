"""Folding a run, so that every turn can be shown in about a quarter of the tokens.

What the agent and the user said and did stays. Results shrink to what matters, and boilerplate and markup go.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from safari.signals.actions import Effect, effect_of_name
from safari.signals.harness import is_harness_message
from safari.signals.voices import Voice, own_end, voice_of
from safari.text.excerpts import whole_words
from safari.toolbox.abridging import TROUBLE, key_words, telling_spans, without_encoded_data, without_metadata
from safari.toolbox.view import EMPTY, RunView, without_colours
from safari.trajectory import Run, Step, ToolResult

Kind = Literal["request", "words", "reasoning", "remark", "call", "result", "error", "report", "notice"]
_WIDTHS: dict[Kind, int] = {  # the characters that a part keeps
    "request": 1500,  # the user's words
    "words": 1500,  # an agent's, in a turn with no call
    "reasoning": 500,  # also a call that only keeps a plan
    "remark": 700,  # an agent's words before its calls
    "call": 1400,
    "result": 250,
    "error": 600,  # also a diff, or a run of tests
    "report": 1500,  # a subagent's
    "notice": 200,  # the system's, or a harness's
}
_LABEL = 30  # about the characters that a step's label takes
_GAP = " … "
_SIFTED_HEAD, _SIFTED_TAIL = 12_000, 4000  # of a longer part, only these are looked through
_SHORTEST_BOILERPLATE = 40  # characters of a line
_TIMES_SHOWN = 2  # after so many steps, a line is boilerplate
_SUBAGENT_TOOL = re.compile(r"(?:^|[_.])(?:task|(?:sub)?agent|delegate)(?:$|[_.])", re.IGNORECASE)
_REPORT = re.compile(r"final answer|task outcome", re.IGNORECASE)
_DIFF_OR_TESTS = re.compile(r"^(?:diff --git |@@ -\d|Traceback )|\b\d+ (?:passed|failed)\b", re.MULTILINE)
_PAGE = re.compile(r"<(?:!doctype html|html|body|/div>\s*</div)", re.IGNORECASE)
_MARKUP = re.compile(r"<(script|style|svg)\b.{0,20000}?</\1>|<[/!]?[a-z][^<>]{0,2000}>", re.DOTALL | re.I)
_WRAPPER_LINE = re.compile(r"</?[\w-]+>")
_JSON_LAYOUT = re.compile(r'(?<=[{\[])\n\s*(?=["{\[])|(?<=[^}],)\n +(?=")|\n *(?=[}\]],?$)', re.MULTILINE)
_PADDING = re.compile(r"(?<=\S)[ \t]{3,}|([-=*_#─])\1{7,}")


@dataclass(frozen=True, slots=True)
class _Part:
    kind: Kind
    start: int
    end: int


class Fold:
    """Folds the steps of one message, in order. `scale` widens or narrows every part."""

    def __init__(self, view: RunView, scale: float = 1.0) -> None:
        self._view, self._scale = view, scale
        self._task_words = key_words(view.run.task[:2000])
        self._times_seen: Counter[str] = Counter()
        self._first_with: dict[tuple[str, str], int] = {}

    def steps(self, numbers: Iterable[int]) -> str:
        return "\n".join(map(self.step, numbers))

    def step(self, index: int) -> str:
        view, step = self._view, self._view.run.steps[index]
        label = f"[{view.label(index)}]"
        first = self._first_with.setdefault((step.agent, step.text), index)
        if first != index and len(step.text) > _SHORTEST_BOILERPLATE:
            return f"{label} The same as step {first}."
        text = view.text(index)
        parts = [self._folded(text[part.start : part.end], part.kind, index) for part in _parts(step)]
        return f"{label} " + ("\n".join(filter(None, parts)) or EMPTY)

    def _folded(self, text: str, kind: Kind, index: int) -> str:
        width = int(_WIDTHS[kind] * self._scale)
        if len(text) > _SIFTED_HEAD + _SIFTED_TAIL:
            text = text[:_SIFTED_HEAD] + _GAP + text[-_SIFTED_TAIL:]
        text = without_encoded_data(without_colours(text))
        if kind not in ("request", "call"):
            text = "\n".join(self._fresh_lines(_without_markup(text)))
        if len(text) <= width * 1.2:
            return text.strip()
        return _shortened(text, width, self._wanted(kind, index))

    def _fresh_lines(self, text: str) -> Iterator[str]:
        """An error that comes again is never boilerplate, as it shows that nothing was mended."""
        lines = [line.rstrip() for line in text.split("\n")]
        lines = [line for line in lines if line and not _WRAPPER_LINE.fullmatch(line)]
        is_in_gap = False
        for line in lines:
            is_boilerplate = self._times_seen[line] >= _TIMES_SHOWN and not TROUBLE.search(line)
            if not (is_boilerplate and is_in_gap):
                yield "…" if is_boilerplate else line
            is_in_gap = is_boilerplate
        self._times_seen.update({line for line in lines if len(line) >= _SHORTEST_BOILERPLATE})

    def _wanted(self, kind: Kind, index: int) -> set[str]:
        """A result's lines are kept for what the next step takes from them."""
        steps = self._view.run.steps
        if kind in ("result", "error") and index + 1 < len(steps):
            return key_words(steps[index + 1].text[:1000])
        return self._task_words


def folded_length(run: Run, steps: Iterable[int], scale: float = 1.0) -> int:
    """At most about so many characters. It is quick, as it does not look for boilerplate."""
    length = 0
    for index in steps:
        parts = _parts(run.steps[index])
        length += _LABEL + sum(min(part.end - part.start, int(_WIDTHS[part.kind] * scale)) for part in parts)
    return length


def _parts(step: Step) -> Iterator[_Part]:
    voice, end = voice_of(step), own_end(step)
    if voice is Voice.SYSTEM or is_harness_message(step):
        yield _Part("notice", 0, end)
    elif voice is Voice.PERSON:
        yield _Part("request", 0, end)
    elif voice is Voice.AGENT:
        yield _Part("reasoning", 0, step.reasoning_end)
        yield _Part("remark" if step.tool_calls else "words", step.reasoning_end, len(step.prose))
        yield from _calls(step, len(step.prose), end)
    elif not step.results:
        yield _result(step, ToolResult(0, len(step.text), step.agent))
    yield from (_result(step, result) for result in step.results)


def _calls(step: Step, start: int, end: int) -> Iterator[_Part]:
    """Each call has a width of its own, so that a long one cannot hide the next."""
    for call, following in zip_longest(step.tool_calls, step.tool_calls[1:]):
        stop = step.text.find(f"\n{following.name}(", start + 1, end) if following else end
        if stop >= 0:
            yield _Part("reasoning" if effect_of_name(call.name) is Effect.NOTE else "call", start, stop)
            start = stop


def _result(step: Step, result: ToolResult) -> _Part:
    head = step.text[result.start : min(result.end, result.start + 300)]
    tail = step.text[max(result.start, result.end - 300) : result.end]
    has_failed = step.is_error or result.is_error or result.exit_code
    if _SUBAGENT_TOOL.search(result.name or "") or _REPORT.search(head):
        return _Part("report", result.start, result.end)
    if has_failed or _DIFF_OR_TESTS.search(f"{head}\n{tail}"):
        return _Part("error", result.start, result.end)
    return _Part("result", result.start, result.end)


def _without_markup(text: str) -> str:
    text = without_metadata(text)
    if _PAGE.search(text):
        text = _MARKUP.sub(" ", text)
    text = _JSON_LAYOUT.sub(" ", text)
    return _PADDING.sub(lambda padding: padding[0][:2], text)


def _shortened(text: str, width: int, wanted: set[str]) -> str:
    passages: list[list[int]] = []
    for start, end in telling_spans(text, width, wanted, gap_size=len(_GAP)):
        if passages and passages[-1][1] == start:
            passages[-1][1] = end
        else:
            passages.append([start, end])
    kept = (whole_words(text, start, end, reach=15) for start, end in passages)
    return _GAP.join(text[start:end].strip() for start, end in kept)
