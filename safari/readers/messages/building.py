"""From messages in any dialect to a run: text is rendered, and calls are paired with their results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from json.encoder import encode_basestring as _quoted
from typing import Any

from safari.readers.messages.fragments import Fragments
from safari.readers.messages.message import Message, Output, call
from safari.readers.messages.model_calls import UNKNOWN, ModelCall
from safari.readers.messages.rejections import with_rejections_read
from safari.readers.messages.tags import read_tags, task_within
from safari.readers.scalars import as_name, error_text, joined, render_json, stated_exit_code
from safari.text.tagged_calls import element_call
from safari.trajectory import LabelledRun, Labels, Role, Run, Step, ToolCall, ToolResult, Unread

__all__ = ["Message", "Output", "RunBuilder", "call", "failure", "note_model", "placeholder"]

DAMAGED_LINE = "[damaged line]"
_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80});base64,[A-Za-z0-9+/=]{64,}")
_SHORTEST_IMAGE = 1000
_BARE_IMAGE = re.compile(rf"(?:iVBORw0KGgo|/9j/)[A-Za-z0-9+/=]{{{_SHORTEST_IMAGE},}}")  # PNG and JPEG
_DEEPEST_ARGUMENTS = 100  # well inside what JSON writers and pickle can handle
_MOST_TRIED = 64  # calls of one step that a result with no id is tried against
_Made = tuple[ToolCall, int]  # a call, and the step that made it


def failure(error: Any) -> Message:
    """An error of the agent's harness or of its provider, from its text or from `{"message": ...}`."""
    return Message("system", error_text(error), is_error=True)


def placeholder(line: int | None) -> Message:
    """Stands for a damaged line, so that the later steps keep their numbers."""
    return Message("unknown", DAMAGED_LINE, source_id=f"line {line}")


def note_model(run: Run, model_call: ModelCall) -> None:
    """Keep the first model that a log names, and the first definition of each tool."""
    run.model = run.model or model_call.model
    if model_call.tools:
        known = {tool.name for tool in run.tools}
        run.tools += tuple(tool for tool in model_call.tools if tool.name not in known)


class RunBuilder:
    """Makes a run's steps. For speed, `add_text`, `add_calls` and `add_result` skip making a Message.

    It joins streamed fragments, reads tagged calls and results, and leaves out repeated ones. With `verbatim`
    it does none of that and each message is one step, as a benchmark's labels count them.
    """

    def __init__(self, messages: Iterable[Message] = (), *, verbatim: bool = False) -> None:
        self.steps: list[Step] = []
        self.run = Run(self.steps)
        self.unread = Unread()
        self.verbatim = verbatim
        self.fragments = Fragments()
        self.waiting: dict[str | None, list[_Made]] = {}  # unanswered calls by id, oldest first
        self._latest: list[_Made] = []  # the calls of the last step that made any, the first one last
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        if self.verbatim:
            self.add_step(message)
        elif message.is_fragment or self.fragments.held:
            for whole in self.fragments.take(message):
                self._add_whole(whole)
        else:
            self._add_whole(message)

    def end_stream(self) -> None:
        """Add the replies whose fragments are still held."""
        for whole in self.fragments.rest():
            self._add_whole(whole)

    def _add_whole(self, message: Message) -> None:
        if message.unknown_role:
            self.unread.roles[message.unknown_role] += 1
        for part in read_tags(message):
            if part.outputs and not self.waiting:
                self._find_element_calls(part.outputs)
            if (new := self._without_repeats(part)) is not None:
                self.add_step(with_rejections_read(new) if new.outputs else new)

    def _find_element_calls(self, outputs: Sequence[Output]) -> None:
        """Cline's `<read_file>...</read_file>` is known for a call once a result names that tool."""
        step = self.steps[-1] if self.steps else None
        if step is None or step.role != "assistant" or step.tool_calls or step.results:
            return
        reasoning, text, calls = step.text[: step.reasoning_end], step.text[step.reasoning_end :], []
        for output in outputs:
            if output.name and (found := element_call(text, output.name)):
                text = found[0]
                calls.append(call(*found[1]))
        if calls:
            step.text = joined(reasoning, text)
            self.add_calls(step, calls)

    def _without_repeats(self, message: Message) -> Message | None:
        """Without a call that is already waiting for its result, or a result that has just been given."""
        if message.calls and self.waiting:
            calls = [made for made in message.calls if not self._is_waiting(made)]
            if len(calls) < len(message.calls):
                is_said = message.text in self.steps[-1].text and message.reasoning in self.steps[-1].text
                message = replace(message, calls=calls, calls_at=None)
                message = replace(message, text="", reasoning="") if is_said else message
                return message or None
        elif message.outputs and not (message.calls or message.text):
            return None if all(map(self._was_just_given, message.outputs)) else message
        return message

    def _is_waiting(self, made: ToolCall) -> bool:
        """Only among the latest calls: some logs give every call the same id."""
        return any(
            (known.name, known.arguments, known.result_step) == (made.name, made.arguments, None)
            and all(step.role == "assistant" for step in self.steps[made_at : made_at + _MOST_TRIED])
            for known, made_at in self.waiting.get(made.id, [])[-_MOST_TRIED:]
        )

    def _was_just_given(self, output: Output) -> bool:
        if output.call_id is None or output.call_id in self.waiting:
            return False
        if any(made.id is None and made.result_step is None for made, _ in self._latest[-_MOST_TRIED:]):
            return False
        given = [
            step.text[result.start : result.end]
            for step in self.steps[-8:]
            for result in step.results[:_MOST_TRIED]
            if result.call_id == output.call_id and result.call_step is not None
        ]
        return given == [output.text]  # an id that answered several calls identifies no result

    def add_step(self, message: Message) -> Step:
        """Add the message as it stands."""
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
        if message.is_raw:
            self.unread.raw_steps.append(step.index)
        if message.unread_field:
            self.unread.fields[message.unread_field] += 1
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
                self.waiting.setdefault(made.id, []).append(latest[-1])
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
        self.end_stream()
        task = task or next((step.prose for step in self.steps if step.role == "user" and step.prose), "")
        task = task if self.verbatim else task_within(task)
        run, labels = self.run, labels or Labels()
        run.id, run.task, run.instructions = as_name(run_id) or "", task, instructions
        run.model = labels.agent_model or run.model
        return LabelledRun(run, labels, unread=self.unread)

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
            result.is_declined = output.is_declined
            self._pair(result, step.index)
            results.append(result)
            pieces.append(text)
            start = end + 1
            step.is_error |= output.is_error and not (output.is_declined and step.role == "user")
        if message.footer:
            pieces.append(message.footer)
        step.text, step.results = "\n".join(pieces), tuple(results)
        if step.role == "tool":
            step.agent = message.agent or results[0].name or "tool"

    def _pair(self, result: ToolResult, index: int) -> None:
        """Answer the oldest unanswered call of the result's id; with no id, one of the latest calls."""
        queue = self.waiting.get(result.call_id)
        while queue:
            made, made_at = queue.pop(0)
            if not queue:
                del self.waiting[result.call_id]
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
    if len(text) > 8000 and _has_long_line(text) and ("iVBORw0KGgo" in text or "/9j/" in text):
        text = _BARE_IMAGE.sub("[image]", text)
    return text


def _has_long_line(text: str) -> bool:
    """One that could hold an image. This is several times faster than looking for the image."""
    start = 0
    while len(text) - start >= _SHORTEST_IMAGE:
        if not (start := text.rfind("\n", start, start + _SHORTEST_IMAGE) + 1):
            return True
    return False
