"""The tools that look into a run. The model's loop and the MCP server share them."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from safari.llm.fence import fence, log_prompt
from safari.llm.messages import ToolSpec
from safari.resources import prompt, tool_definition
from safari.text.excerpts import one_line
from safari.toolbox.arguments import conform
from safari.toolbox.diff import diff
from safari.toolbox.memory import Memory
from safari.toolbox.origin import Origin
from safari.toolbox.outline import outline
from safari.toolbox.read_segment import GRADER_STEP, INSTRUCTIONS_STEP, Page, read_segment
from safari.toolbox.search import Hits, compile_pattern, find, first_passage
from safari.toolbox.view import BadCall, Measure, RunView, widest_fit

TOOL_NAMES = ("outline", "read_segment", "search", "trace_origin", "diff", "remember")


def tool_spec(name: str) -> ToolSpec:
    return ToolSpec(**tool_definition(name))


class Toolbox:
    """Each tool is the method of its name. It takes the most tokens that its result may have."""

    def __init__(self, view: RunView, memory: Memory, measure: Measure) -> None:
        self.view, self.memory, self.measure = view, memory, measure
        self._pages: dict[tuple[int, int | None, int], Page] = {}
        self.last_delivered: list[int] = []  # the first step of each page that the model has had, in order

    def call(self, name: str, arguments: dict[str, Any], tokens: int) -> str:
        """Run one of TOOL_NAMES. Raises BadCall where the arguments are wrong."""
        schema = tool_definition(name)["parameters"]
        result: str = getattr(self, name)(tokens, **conform(arguments, schema))
        if unknown := [key for key in arguments if key not in schema["properties"]]:
            result += f"\nIgnored unknown arguments: {one_line(', '.join(unknown), 60)}."
        return result

    def mark_delivered(self) -> None:
        """Steps count as read only once the model has had them."""
        for page in self._pages.values():
            self.memory.record_read(page.whole, page.partly)
            self.last_delivered += sorted(page.whole + page.partly)[:1]
        self._pages.clear()

    def withhold(self, arguments: dict[str, Any]) -> None:
        """The page that `read_segment` gave for these arguments will not reach the model after all."""
        given = conform(arguments, tool_definition("read_segment")["parameters"])
        self._pages.pop((given["start"], given.get("end"), given.get("offset", 0)), None)

    def outline(self, tokens: int, start: int | None = None, end: int | None = None) -> str:
        return self.fit(lambda width: outline(self.view, width, start, end), tokens)

    def read_segment(self, tokens: int, start: int, end: int | None = None, offset: int = 0) -> str:
        def page(width: int) -> Page:
            return read_segment(self.view, width, start, end, offset)

        shown = page(widest_fit(lambda width: page(width).text, tokens, self.measure)[1])
        self._pages[start, end, offset] = shown
        return shown.text

    def search(
        self,
        tokens: int,
        pattern: str,
        agent: str | None = None,
        start: int | None = None,
        end: int | None = None,
        offset: int = 0,
    ) -> str:
        compiled = compile_pattern(pattern)
        hits = Hits(self.view, find(self.view, compiled, self.view.between(start, end), agent))
        if not hits.matches and " " in pattern and "[" not in pattern:
            # An outline or a snippet shows a line break as a space, and the model searches for what it saw.
            with suppress(BadCall):
                spaced = compile_pattern(pattern.replace(" ", r"(?:\s+)"))
                hits = Hits(self.view, find(self.view, spaced, self.view.between(start, end), agent))
        filters = {"agent": agent, "start": start, "end": end}
        narrowed = "".join(f", {key}={value}" for key, value in filters.items() if value is not None)
        is_from_the_top = not (narrowed or offset) or (start or 0) < 0
        outside = self._outside_the_steps(compiled) if is_from_the_top else []
        tally = hits.tally() + "".join(f"; also in {name}" for name, _, _ in outside)
        self._record(f"search({json.dumps(pattern, ensure_ascii=False)}{narrowed})", tally)
        if agent and not hits.matches and not self._has_speaker(agent):
            return "No step has that agent or role. Search without `agent`, or use a name from the opening."
        also = f"\n{log_prompt('loop/search_outside', found=outside)}" if outside else ""
        return self.fit(lambda width: hits.page(width, max(offset, 0)) + also, tokens)

    def trace_origin(self, tokens: int, text: str) -> str:
        origin = Origin(self.view, text)
        self._record(f"trace_origin({json.dumps(text, ensure_ascii=False)})", origin.total())
        return self.fit(origin.describe, tokens)

    def diff(self, tokens: int, a: int, b: int, offset: int = 0) -> str:
        return self.fit(lambda width: diff(self.view, width, a, b, offset), tokens)

    def remember(self, tokens: int, **entries: Any) -> str:
        self.memory.remember(**self.view.mask.json(entries))
        if not entries:
            return self.recall(tokens)
        is_cut = self.measure(self.memory.render(sys.maxsize)) > tokens
        return prompt("loop/remembered", is_cut=is_cut)

    def recall(self, tokens: int) -> str:
        # Fenced and masked like the log, since it is made of the log and may come from a file.
        return self.fit(lambda width: fence(self.view.mask(self.memory.render(width))), tokens)

    def fit(self, render: Callable[[int], str], tokens: int) -> str:
        return widest_fit(render, tokens, self.measure)[0]

    def _outside_the_steps(self, pattern: Any) -> list[tuple[str, int, str]]:
        """The name of each other text with a match, the number that reads it, and the passage."""
        texts = [
            ("the standing instructions", INSTRUCTIONS_STEP, self.view.mask(self.view.run.instructions)),
            ("the grader's output", GRADER_STEP, self.view.grader_output),
        ]
        return [(name, step, found) for name, step, text in texts if (found := first_passage(text, pattern))]

    def _record(self, call: str, found: str) -> None:
        self.memory.record_search(one_line(self.view.mask(call), 200), found)

    def _has_speaker(self, agent: str) -> bool:
        return any(agent.lower() in (step.agent.lower(), step.role) for step in self.view.run.steps)
