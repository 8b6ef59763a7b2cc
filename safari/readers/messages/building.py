"""From messages in any dialect to a run: text is rendered, and calls are paired with their results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring as _quoted
from typing import Any

from safari.readers.bytes.parsing import embedded, with_long_integers_as_text
from safari.readers.messages.model_calls import UNKNOWN, ModelCall
from safari.readers.scalars import as_name, error_text, render_json, stated_exit_code
from safari.trajectory import LabelledRun, Labels, Role, Run, Step, ToolCall, ToolResult

_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80});base64,[A-Za-z0-9+/=]{64,}")
_BARE_IMAGE = re.compile(r"(?:iVBORw0KGgo|/9j/)[A-Za-z0-9+/=]{1000,}")  # PNG and JPEG, in base64
_DEEPEST_ARGUMENTS = 100  # well inside what JSON writers and pickle can handle
_MOST_TRIED = 64  # calls of one step that a result with no id is tried against
_Made = tuple[ToolCall, int]  # a call, and the step that made it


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
    model_call: ModelCall = UNKNOWN

    def __bool__(self) -> bool:
        return bool(self.text or self.calls or self.outputs or self.reasoning or self.is_error)


def call(name: Any, arguments: Any, call_id: Any = None) -> ToolCall:
    arguments = {} if arguments is None or arguments == "" else embedded(arguments)
    return ToolCall(as_name(name) or "unnamed", with_long_integers_as_text(arguments), as_name(call_id))


def failure(error: Any) -> Message:
    """An error of the agent's harness or of its provider, from its text or from `{"message": ...}`."""
    return Message("system", error_text(error), is_error=True)


def placeholder(line: int | None) -> Message:
    """Stands for a damaged line, so that the later steps keep their numbers."""
    return Message("unknown", "[damaged line]", source_id=f"line {line}")


def note_model(run: Run, model_call: ModelCall) -> None:
    """Keep the first model that a log names, and the first definition of each tool."""
    run.model = run.model or model_call.model
    if model_call.tools:
        known = {tool.name for tool in run.tools}
        run.tools += tuple(tool for tool in model_call.tools if tool.name not in known)


class RunBuilder:
    """Makes a run's steps. For speed, `add_text`, `add_calls` and `add_result` skip making a Message."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.steps: list[Step] = []
        self.run = Run(self.steps)
        self._waiting: dict[str | None, list[_Made]] = {}  # by call id, oldest first
        self._latest: list[_Made] = []  # the calls of the last step that made any, the first one last
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> Step:
        text = f"{message.reasoning}\n{message.text}" if message.reasoning and message.text else None
        step = self.add_text(message.role, text or message.text or message.reasoning)
        step.agent, step.is_error = message.agent or message.role, message.is_error
        step.source_id, step.time, step.logprobs = message.source_id, message.time, message.logprobs
        if message.reasoning:
            step.reasoning_end = min(len(_without_images(message.reasoning)), len(step.text))
        if message.model_call is not UNKNOWN:
            step.tokens = message.model_call.tokens
            note_model(self.run, message.model_call)
        if message.calls:
            at, shift = message.calls_at, len(step.text) - len(message.text)
            self.add_calls(step, message.calls, None if at is None else max(0, at + shift))
        if message.outputs:
            self._add_outputs(step, message)
        return step

    def add_text(self, role: Role, text: str) -> Step:
        step = Step(len(self.steps), role, role, _without_images(text))
        self.steps.append(step)
        return step

    def add_result(self, text: str, call_id: str | None = None) -> Step:
        """A step that is one unnamed, unflagged result."""
        step = self.add_text("tool", text)
        result = ToolResult(0, len(step.text), None, call_id, None, False, stated_exit_code(text))
        self._pair(result, step.index)
        step.results, step.agent = (result,), result.name or "tool"
        return step

    def add_calls(self, step: Step, calls: Sequence[ToolCall], written_at: int | None = None) -> None:
        """Give the last step its calls, and render them unless its text has them at `written_at`."""
        step.tool_calls, step.calls_start = tuple(calls), written_at
        self._latest = latest = []
        for made in calls:
            latest.append((made, step.index))
            if made.id is not None:
                self._waiting.setdefault(made.id, []).append(latest[-1])
        latest.reverse()
        if written_at is None:
            rendered = _render_call(calls[0]) if len(calls) == 1 else "\n".join(map(_render_call, calls))
            step.text = f"{step.text}\n{rendered}" if step.text else rendered
            step.calls_start = len(step.text) - len(rendered)

    @property
    def awaits_result(self) -> bool:
        """Whether the last step made a call."""
        return bool(self.steps and self.steps[-1].tool_calls)

    def finish(
        self, run_id: Any = None, task: str = "", instructions: str = "", labels: Labels | None = None
    ) -> LabelledRun:
        """With no `task`, it is the first thing that a user said."""
        task = task or next((step.prose for step in self.steps if step.role == "user" and step.prose), "")
        run, labels = self.run, labels or Labels()
        run.id, run.task, run.instructions = as_name(run_id) or "", task, instructions
        run.model = labels.agent_model or run.model
        return LabelledRun(run, labels)

    def _add_outputs(self, step: Step, message: Message) -> None:
        if not step.text and not step.tool_calls:
            step.role = "tool"
        pieces = [step.text] if step.text else []
        start = len(step.text) + len(pieces)
        results = []
        for output in message.outputs:
            text = _without_images(output.text)
            code = stated_exit_code(text) if output.exit_code is None else output.exit_code
            end = start + len(text)
            result = ToolResult(start, end, output.name, output.call_id, None, output.is_error, code)
            self._pair(result, step.index)
            results.append(result)
            pieces.append(text)
            start = end + 1
            step.is_error |= output.is_error
        step.text, step.results = "\n".join(pieces), tuple(results)
        if step.role == "tool":
            step.agent = message.agent or results[0].name or "tool"

    def _pair(self, result: ToolResult, index: int) -> None:
        """Answer the oldest unanswered call of the result's id; with no id, one of the latest calls."""
        queue = self._waiting.get(result.call_id)
        while queue:
            made, made_at = queue.pop(0)
            if not queue:
                del self._waiting[result.call_id]
            if made.result_step is None:
                made.result_step, result.call_step, result.name = index, made_at, made.name
                return
        latest = self._latest
        while latest and latest[-1][0].result_step is not None:
            latest.pop()
        for made, made_at in latest[:-_MOST_TRIED:-1]:
            fits = (made.id is None or result.call_id is None) and result.name in (None, made.name)
            if fits and made.result_step is None:
                made.result_step, result.call_step, result.name = index, made_at, made.name
                return


def _render_call(made: ToolCall) -> str:
    if isinstance(made.arguments, str):
        return f"{made.name}({_without_images(made.arguments)})"
    if type(made.arguments) is dict and len(made.arguments) == 1:
        ((key, value),) = made.arguments.items()
        if type(value) is str:  # a lone command or query: the same text, in a third of the time
            return f"{made.name}({{{_quoted(key)}: {_quoted(_without_images(value))}}})"
    rendered = render_json(made.arguments)
    brackets = rendered.count("[") + rendered.count("{") if len(rendered) > _DEEPEST_ARGUMENTS else 0
    if brackets > _DEEPEST_ARGUMENTS and _reaches_depth(made.arguments, _DEEPEST_ARGUMENTS):
        made.arguments = rendered
    return f"{made.name}({_without_images(rendered)})"


def _reaches_depth(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return bool(level)


def _without_images(text: str) -> str:
    if ";" in text and ";base64," in text:
        text = _DATA_URL.sub(r"[\1]", text)
    if len(text) > 8000 and ("iVBORw0KGgo" in text or "/9j/" in text):
        text = _BARE_IMAGE.sub("[image]", text)
    return text
