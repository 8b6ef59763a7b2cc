"""A run's tool calls, each with the results that had come back when it was made."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from safari.checks.lookups import Lookups
from safari.checks.returned import Returned
from safari.checks.rows import Named, named_in
from safari.trajectory import Run, ToolResult


@dataclass(frozen=True)
class LoggedCall:
    step: int
    position: int  # among the step's calls
    tool: str
    arguments: Any

    @cached_property
    def named(self) -> list[Named]:
        return named_in(self.arguments)


class CallHistory:
    def __init__(self, run: Run) -> None:
        self.calls: dict[str, list[LoggedCall]] = defaultdict(list)  # by tool
        self.offered = {tool.name for tool in run.tools}
        results: dict[str, list[Returned]] = defaultdict(list)
        for step in run.steps:
            for position, call in enumerate(step.tool_calls):
                arguments = {} if call.arguments in (None, "") else call.arguments
                self.calls[call.name].append(LoggedCall(step.index, position, call.name, arguments))
            for result in step.results:
                if result.name:
                    text = step.text[result.start : result.end]
                    results[result.name].append(Returned(step.index, result, text, _asked(result, run)))
        self._lookups = {tool: Lookups(tool, own) for tool, own in results.items()}

    def calls_of(self, tool: str) -> list[LoggedCall]:
        return self.calls.get(tool, [])

    def calls_at(self, step: int) -> list[LoggedCall]:
        found = (call for calls in self.calls.values() for call in calls if call.step == step)
        return sorted(found, key=lambda call: call.position)

    def called_before(self, tool: str, step: int) -> bool:
        calls = self.calls_of(tool)
        return bool(calls) and calls[0].step < step

    def lookups(self, tool: str) -> Lookups:
        return self._lookups.get(tool) or Lookups(tool, [])

    def own_result(self, tool: str, call: LoggedCall) -> Returned | None:
        """The latest earlier result of `tool` that is not about something else, such as another order."""
        lookups = self.lookups(tool)
        if tool == call.tool:
            return lookups.latest(call.step)
        subject = lookups.subject_of(call.arguments)
        with_row = None if subject else next(lookups.with_row(call.named, call.step), None)
        return with_row or lookups.latest(call.step, subject)

    def results_for(
        self, call: LoggedCall, tools: list[str] | None = None, *, all_rows: bool = False
    ) -> dict[str, Returned]:
        """By tool, the call's own result, or failing that the latest. Lists hold the rows that it names."""
        found = {}
        for tool in self._lookups if tools is None else tools:
            if result := self.own_result(tool, call) or self.lookups(tool).latest(call.step):
                found[tool] = result if all_rows else result.about(call.named)
        return found

    def unsupplied(self, tool: str, call: LoggedCall, values: Collection[str]) -> str | None:
        """The first of these values of a call that no earlier result of `tool` gave for it."""
        lookups = self.lookups(tool)
        subject = lookups.subject_of(call.arguments, apart_from=values)
        lacking = (each for each in values if not lookups.supplied_for(each, call.step, subject, call.named))
        return next(lacking, None)


def _asked(result: ToolResult, run: Run) -> Any:
    """The arguments of the call that a result answers, where the log tells which that is."""
    if result.call_step is None or result.call_step >= len(run.steps):
        return None
    calls = [call for call in run.steps[result.call_step].tool_calls if call.name == result.name]
    if len(calls) > 1:
        calls = [call for call in calls if call.id == result.call_id]
    return calls[0].arguments if len(calls) == 1 else None
