"""From messages in any dialect to a run: text is rendered, and calls are paired with their results."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from safari.readers.parsing import embedded
from safari.readers.values import as_name, render_json, stated_exit_code
from safari.trajectory import LabelledRun, Labels, Role, Run, Step, ToolCall, ToolResult

_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80});base64,[A-Za-z0-9+/=]{64,}")
_DEEPEST_ARGUMENTS = 100  # well inside what JSON writers and pickle can handle


@dataclass(slots=True)
class Output:
    """What a tool returned."""

    text: str
    call_id: str | None = None
    name: str | None = None
    is_error: bool = False
    exit_code: int | None = None


@dataclass(slots=True)
class Message:
    """A step as a dialect sees it, before it has a place in a run."""

    role: Role
    text: str = ""
    agent: str | None = None
    calls: Sequence[ToolCall] = ()
    outputs: Sequence[Output] = ()
    reasoning: str = ""
    is_error: bool = False
    source_id: str | None = None
    time: float | None = None
    logprobs: tuple[tuple[str, float], ...] | None = None
    calls_at: int | None = None  # where `text` itself spells out the calls, so that they are not repeated

    def __bool__(self) -> bool:
        return bool(self.text or self.calls or self.outputs or self.reasoning or self.is_error)


def call(name: Any, arguments: Any, call_id: Any = None) -> ToolCall:
    arguments = {} if arguments is None or arguments == "" else embedded(arguments)
    return ToolCall(as_name(name) or "unnamed", arguments, as_name(call_id))


def placeholder(line: int | None) -> Message:
    """Stands for a damaged line, so that the later steps keep their numbers."""
    return Message("unknown", "[damaged line]", source_id=f"line {line}")


class RunBuilder:
    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.steps: list[Step] = []
        self._waiting: dict[str | None, deque[tuple[ToolCall, int]]] = {}  # by call id, oldest first
        self._latest: list[tuple[ToolCall, int]] = []  # the calls of the last step that made any
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> Step:
        text = _without_data_urls(message.text)
        if message.reasoning:
            text = f"{message.reasoning}\n{text}" if text else message.reasoning
        step = Step(
            len(self.steps),
            message.role,
            message.agent or message.role,
            text,
            (),
            (),
            message.is_error,
            message.source_id,
            message.time,
            message.logprobs,
        )
        if message.calls:
            self._add_calls(step, message)
        if message.outputs:
            self._add_outputs(step, message)
        self.steps.append(step)
        return step

    @property
    def awaits_result(self) -> bool:
        """Whether the last step made a call."""
        return bool(self.steps and self.steps[-1].tool_calls)

    def finish(
        self, run_id: Any = None, task: str = "", instructions: str = "", labels: Labels | None = None
    ) -> LabelledRun:
        """With no `task`, it is the first thing that a user said."""
        task = task or next((step.prose for step in self.steps if step.role == "user" and step.prose), "")
        run = Run(self.steps, task, instructions, id=as_name(run_id) or "")
        return LabelledRun(run, labels or Labels())

    def _add_calls(self, step: Step, message: Message) -> None:
        step.tool_calls = tuple(message.calls)
        if message.calls_at is None:
            lead = f"{step.text}\n" if step.text else ""
            step.calls_start = len(lead)
            step.text = lead + "\n".join(map(_render_call, message.calls))
        else:
            step.calls_start = max(0, len(step.text) - len(message.text) + message.calls_at)
        self._latest = [(made, step.index) for made in reversed(message.calls)]
        for made in message.calls:
            if made.id is not None:
                self._waiting.setdefault(made.id, deque()).append((made, step.index))

    def _add_outputs(self, step: Step, message: Message) -> None:
        if not step.text and not step.tool_calls:
            step.role = "tool"
        pieces = [step.text] if step.text else []
        start = len(step.text) + len(pieces)
        results = []
        for output in message.outputs:
            text = _without_data_urls(output.text)
            code = stated_exit_code(text) if output.exit_code is None else output.exit_code
            result = ToolResult(
                start, start + len(text), output.name, output.call_id, None, output.is_error, code
            )
            if answered := self._answered_by(output):
                made, result.call_step = answered
                made.result_step, result.name = step.index, made.name
            results.append(result)
            pieces.append(text)
            start = result.end + 1
            step.is_error |= output.is_error
        step.text, step.results = "\n".join(pieces), tuple(results)
        if step.role == "tool":
            step.agent = message.agent or results[0].name or "tool"

    def _answered_by(self, output: Output) -> tuple[ToolCall, int] | None:
        """The oldest unanswered call with the output's id; with no id, one of the latest calls."""
        if waiting := self._waiting.get(output.call_id):
            while waiting and waiting[0][0].result_step is not None:
                waiting.popleft()
            oldest = waiting.popleft() if waiting else None
            if not waiting:
                del self._waiting[output.call_id]
            return oldest
        latest = self._latest
        while latest and latest[-1][0].result_step is not None:
            latest.pop()
        fitting = [
            (made, index)
            for made, index in reversed(latest[-64:])
            if made.result_step is None and None in (made.id, output.call_id)
        ]
        named = [(made, index) for made, index in fitting if output.name in (made.name, None)]
        return named[0] if named else None


def _render_call(made: ToolCall) -> str:
    if isinstance(made.arguments, str):
        return f"{made.name}({_without_data_urls(made.arguments)})"
    rendered = render_json(made.arguments)
    brackets = rendered.count("[") + rendered.count("{") if len(rendered) > _DEEPEST_ARGUMENTS else 0
    if brackets > _DEEPEST_ARGUMENTS and _is_too_deep(made.arguments):
        made.arguments = rendered
    return f"{made.name}({_without_data_urls(rendered)})"


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST_ARGUMENTS):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return bool(level)


def _without_data_urls(text: str) -> str:
    return _DATA_URL.sub(r"[\1]", text) if ";" in text and ";base64," in text else text
