"""What `safari show` and `safari search` return: a run's steps and matches, as the model's tools see them."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypedDict

from msgspec import to_builtins

from safari.masking import DEFAULT_MASK, Mask
from safari.results import Count
from safari.signals.requests import requests_of
from safari.toolbox.search import Match, find, first_passage
from safari.toolbox.view import RunView
from safari.trajectory import Request, Role, Run, ToolResult

StepRange = tuple[int | None, int | None]  # both ends are included; None is the run's own
_OUTLINE_WIDTH = 14_000


class ToolCallJson(TypedDict):
    name: str
    arguments: Any  # Any JSON, or the log's own text where that is not JSON.
    id: str | None
    result_step: Count | None


class StepJson(TypedDict):
    step: Count
    role: Role
    agent: str
    text: str  # Everything readable. All offsets point into it.
    tool_calls: list[ToolCallJson]
    results: list[ToolResult]  # Tool results, each text[start:end].
    is_error: bool  # The log's own marker; many failures carry none.
    source_id: str | None  # The span, event or line behind the step.
    time: float | None  # Seconds since the epoch.


class ShowJson(TypedDict):
    task: str
    instructions: str  # A system prompt or policy that the log keeps outside its steps.
    requests: list[Request]  # Each thing that the user asked for, with its first and last step.
    steps: list[StepJson]


class MatchJson(TypedDict):
    step: Count
    start: Count
    end: Count
    snippet: str  # The match and its surroundings.


class SearchJson(TypedDict):
    matches: list[MatchJson]  # Each is text[start:end] of its step.
    complete: bool  # False where --limit cut the list.


@dataclass(frozen=True)
class Excerpt:
    view: RunView
    steps: range
    outline: str | None = None
    status = "ok"
    warnings = ()

    @property
    def requests(self) -> list[Request]:
        """All of the run's, masked."""
        return [replace(each, text=self.view.mask(each.text)) for each in requests_of(self.view.run)]

    def to_json(self) -> ShowJson:
        run, hide = self.view.run, self.view.mask
        steps = [self._step(index) for index in self.steps]
        return {
            "task": hide(run.task),
            "instructions": hide(run.instructions),
            "requests": to_builtins(self.requests),
            "steps": steps,
        }

    def _step(self, index: int) -> StepJson:
        step, hide = self.view.run.steps[index], self.view.mask
        calls: list[ToolCallJson] = [
            {
                "name": hide(call.name),
                "arguments": hide.json(call.arguments),
                "id": call.id,
                "result_step": call.result_step,
            }
            for call in step.tool_calls
        ]
        return {
            "step": index,
            "role": step.role,
            "agent": self.view.agent(index),
            "text": self.view.text(index),
            "tool_calls": calls,
            "results": to_builtins(list(step.results)),
            "is_error": step.is_error,
            "source_id": step.source_id,
            "time": step.time,
        }


@dataclass(frozen=True)
class SearchResult:
    view: RunView
    matches: list[Match]
    is_complete: bool
    warnings: tuple[str, ...] = ()
    status = "ok"

    def to_json(self) -> SearchJson:
        matches: list[MatchJson] = [
            {"step": match.step, "start": match.start, "end": match.end, "snippet": match.snippet(self.view)}
            for match in self.matches
        ]
        return {"matches": matches, "complete": self.is_complete}


def _chosen(view: RunView, steps: StepRange) -> range:
    """A range that the user gives may reach outside the request that they chose."""
    return view.run.scope if steps == (None, None) else view.between(*steps)


def excerpt(
    run: Run, steps: StepRange = (None, None), outline: bool = False, mask: Mask = DEFAULT_MASK
) -> Excerpt:
    from safari.toolbox.outline import outline_lines  # which a search need not wait for

    view = RunView(run, mask)
    chosen = _chosen(view, steps)
    return Excerpt(view, chosen, outline_lines(view, chosen, _OUTLINE_WIDTH)[0] if outline else None)


def search_run(
    run: Run,
    pattern: Any,
    steps: StepRange | None = None,
    agent: str | None = None,
    limit: int = 0,
    mask: Mask = DEFAULT_MASK,
) -> SearchResult:
    """`pattern` is from `compile_pattern`, and a limit of 0 is none."""
    view = RunView(run, mask)
    matches = find(view, pattern, _chosen(view, steps or (None, None)), agent, trusted=True)
    rule = None if agent or steps else first_passage(view.mask(view.run.instructions), pattern)
    warnings = (f"{run.path}: it is in the instructions, which are not a step: {rule}",) if rule else ()
    return SearchResult(view, list(islice(matches, limit or None)), next(matches, None) is None, warnings)
