"""Removing repeated history: every request to a model holds the whole conversation so far."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

import orjson

from safari.readers.messages.building import Message, Output, RunBuilder
from safari.readers.messages.model_calls import UNKNOWN
from safari.readers.messages.tags import read_tags
from safari.trajectory import Step, ToolCall

_Key = tuple[str, str | bytes | None]
_RECENT = 16
# smolagents repeats its calls and results in later requests as plain messages that open like this.
_RETOLD_CALLS = ("Calling tools:", "Called Tool:")
_RETOLD_RESULTS = ("Observation:", "Call id:", "Error:\n")


def _signature(made: ToolCall) -> bytes:
    try:
        return orjson.dumps([made.name, made.arguments], option=orjson.OPT_SORT_KEYS)
    except TypeError:  # nested too deeply for orjson
        return made.name.encode()


def _said(message: Message) -> _Key:
    return "text", (message.text or message.reasoning).strip()


def interned(messages: Sequence[Message], known: dict[object, Message]) -> list[Message]:
    """The one copy in `known` of each message, so that memory grows with the run and not with the file."""
    return [known.setdefault(_identity(message), message) for message in messages]


def _identity(message: Message) -> object:
    calls = ((made.id, _signature(made)) for made in message.calls)
    outputs = ((each.call_id, each.name, each.text, each.is_error) for each in message.outputs)
    return message.role, message.agent, message.text, message.reasoning, *calls, *outputs


class History(RunBuilder):
    """A builder that takes whole requests, and adds what is new. A request's two "yes" are two steps."""

    def __init__(self) -> None:
        self.errors: set[str] = set()
        self._lacked_ids = False  # whether the latest calls did
        self._counts: Counter[_Key] = Counter()
        self._unechoed: deque[str] = deque(maxlen=_RECENT)  # replies that no request has repeated yet
        self._unclaimed: dict[str, deque[ToolCall]] = {}  # by tool: calls that no tool span has carried out
        super().__init__(verbatim=True)  # tags are read before a request is compared with the steps

    def add_step(self, message: Message) -> Step:
        if self._lacked_ids:  # a tagged result may have an id where its call has none
            message.outputs = [
                each if each.call_id in self.waiting else replace(each, call_id=None)
                for each in message.outputs
            ]
        if message.calls:
            self._lacked_ids = all(made.id is None for made in message.calls)
        # An id lets a result find its call even when a subagent's steps lie between them.
        message.calls = [
            ToolCall(made.name, made.arguments, made.id or f"call-{len(self.steps)}-{number}")
            for number, made in enumerate(message.calls)
        ]
        self._counts[_said(message)] += 1
        for made in message.calls:
            self._counts.update([("call", made.id), ("call", _signature(made))])
            self._unclaimed.setdefault(made.name, deque(maxlen=256)).append(made)
        step = super().add_step(message)
        for output, result in zip(message.outputs, step.results, strict=True):
            self._counts.update([("result", output.call_id), ("output", output.text), ("tool", result.name)])
        return step

    def add_reply(self, reply: Message) -> None:
        for part in read_tags(reply):
            self.add(part)
        self._unechoed.append(part.text.strip())

    def add_request(
        self, request: Sequence[Message], agent: str | None, source_id: str | None, time: float | None
    ) -> None:
        request = [part for message in request for part in read_tags(message)]
        seen: Counter[_Key] = Counter()
        newest = max((n for n, message in enumerate(request) if message.role == "assistant"), default=-1)
        answers_reply = False  # after the latest reply, a user's "yes" is new even if they said it before
        for position, message in enumerate(request):
            if position == newest and message.text.strip() in self._unechoed:
                self._unechoed.remove(message.text.strip())
                answers_reply = True
            is_fresh = answers_reply and position > newest
            calls = [made for made in message.calls if self._is_new_call(made, seen)]
            outputs = [each for each in message.outputs if self._is_new_output(each, seen, is_fresh)]
            has_words = self._has_new_words(message, seen, is_fresh)
            if calls or outputs or has_words:
                new = replace(message, calls=calls, outputs=outputs, source_id=source_id, time=time)
                new.model_call = UNKNOWN  # its tokens were spent on another request
                if not has_words:
                    new.text = new.reasoning = ""
                if new.role == "assistant":
                    new.agent = new.agent or agent
                self._add_from_request(new)

    def claim(self, run_by_span: ToolCall) -> ToolCall | None:
        """The model's call that a tool span carried out: by id, else by arguments, else the oldest."""
        queue = self._unclaimed.get(run_by_span.name, deque())
        unanswered = [made for made in queue if made.result_step is None]
        fitting = [made for made in unanswered if made.id == run_by_span.id]
        if not fitting and (waiting := self.waiting.get(run_by_span.id)):  # the span has another name for it
            return waiting[0][0]
        if not fitting and len(unanswered) > 1:
            signature = _signature(run_by_span)
            fitting = [made for made in unanswered if _signature(made) == signature]
        claimed = next(iter(fitting or unanswered), None)
        queue.clear()
        queue.extend(made for made in unanswered if made is not claimed)
        return claimed

    def awaits(self, tool: str) -> bool:
        return any(made.result_step is None for made in self._unclaimed.get(tool, ()))

    def has_error(self, error: str) -> bool:
        """Whether a step already tells of this error."""
        recent = self.steps[-2:]
        return error in self.errors or any(step.is_error and error[:80] in step.text for step in recent)

    def _is_new(self, key: _Key, seen: Counter[_Key]) -> bool:
        seen[key] += 1
        return seen[key] > self._counts[key]

    def _is_new_call(self, made: ToolCall, seen: Counter[_Key]) -> bool:
        if made.id is not None and self._counts["call", made.id]:
            return self._is_new(("call", made.id), seen)
        return self._is_new(("call", _signature(made)), seen)

    def _is_new_output(self, output: Output, seen: Counter[_Key], is_fresh: bool) -> bool:
        if output.call_id is not None and self._counts["call", output.call_id]:
            is_new = self._is_new(("result", output.call_id), seen)
            return is_new or (is_fresh and output.call_id in self.waiting)
        by_text = self._is_new(("output", output.text), seen)
        if by_text and self._retells_result(output.text):
            self._counts["output", output.text] += 1
            return False
        return self._is_new(("tool", output.name), seen) and by_text if output.name else by_text

    def _has_new_words(self, message: Message, seen: Counter[_Key], is_fresh: bool) -> bool:
        key = _said(message)
        if not key[1]:
            return False
        if not self._is_new(key, seen):
            return is_fresh and message.role == "user"
        if self._retells(message):
            self._counts[key] += 1
            return False
        return True

    def _retells(self, message: Message) -> bool:
        """Whether a message is an earlier reply or result in a new wrapping."""
        text = message.text
        if message.role == "assistant":
            reply = next((each for each in self._unechoed if len(each) >= 20 and each[:200] in text), None)
            if reply is not None:
                self._unechoed.remove(reply)
            return reply is not None or not text or (text.startswith(_RETOLD_CALLS) and bool(self.steps))
        return self._retells_result(text)

    def _retells_result(self, text: str) -> bool:
        if not text.startswith(_RETOLD_RESULTS):
            return False
        results = (step.text for step in self.steps[-3:] if step.results and step.text)
        return any(len(text) < len(result) + 80 and result.strip() in text for result in results)

    def _add_from_request(self, message: Message) -> None:
        if message.role == "user" and message.text.startswith(_RETOLD_RESULTS) and not message.outputs:
            self._counts[_said(message)] += 1
            message.outputs, message.text = [Output(message.text)], ""
        self.add(message)
