"""Traces of any tracer as runs: spans are put in order of time, and each adds only what is new."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.source import Source
from safari.readers.endings import add_ending
from safari.readers.messages.building import Message, Output, call
from safari.readers.messages.history import History, interned
from safari.readers.messages.model_calls import UNKNOWN, ModelCall
from safari.readers.messages.payloads import (
    answer_in,
    one_reply,
    read_request,
    read_response,
    read_tool_output,
    request_settings,
    task_in,
)
from safari.readers.scalars import as_name, as_text, counted, joined
from safari.readers.values import dig
from safari.trajectory import LabelledRun, ToolDefinition

Kind = Literal["llm", "tool", "retriever", "chain", "other"]  # "other" is HTTP, queues and the like


@dataclass(slots=True, eq=False)
class Span:
    id: str | None
    parent: str | None
    trace: str | None
    name: str
    start: float | None
    end: float | None
    kind: Kind = "other"
    agent: str | None = None
    error: str | None = None  # "" is an error with no message
    request: Sequence[Message] = ()
    replies: Sequence[Message] = ()
    call_id: str | None = None
    arguments: Any = None
    output: Output | None = None
    task: str = ""  # a chain's input and output, where they are plain text
    answer: str = ""
    format: str = ""
    model_call: ModelCall = UNKNOWN
    dropped: int = 0  # attributes and events that the tracer left out, for passing its limit
    ending: str | None = None  # the limit that cut a model's reply short


def fill(span: Span, given: Any, returned: Any) -> None:
    """Read a span's raw input and output as its kind demands. None changes nothing."""
    if span.kind == "llm":
        given = embedded(given)
        span.model_call |= request_settings(given)
        span.request = read_request(given) or span.request
        span.replies = read_response(returned) or span.replies
        instructions = as_name(dig(returned, "instructions"))  # Responses repeats them only in the response
        if instructions and not any(message.role == "system" for message in span.request):
            span.request = [Message("system", instructions), *span.request]
    elif span.kind == "chain":
        span.task, span.answer = task_in(given) or span.task, answer_in(returned) or span.answer
    elif span.kind != "other":
        span.arguments = span.arguments if given is None else given
        span.output = span.output if returned is None else read_tool_output(returned)


def read_traces(spans: Iterable[Span], source: Source) -> Iterator[LabelledRun]:
    """One run for each trace that holds any messages or tool calls."""
    known: dict[object, Message] = {}
    traces: dict[str | None, dict[object, Span]] = {}
    offered: dict[object, tuple[ToolDefinition, ...]] = {}  # every request repeats its tools: keep one copy
    for span in spans:
        span.request = interned(span.request, known)
        if tools := span.model_call.tools:
            tools = offered.setdefault((span.trace, *(tool.name for tool in tools)), tools)
            span.model_call = span.model_call._replace(tools=tools)
        key = (span.id, span.parent, span.start, span.name) if span.id else span  # exporters repeat spans
        traces.setdefault(span.trace, {})[key] = span
    count, found = sum(map(len, traces.values())), False
    for trace_id in list(traces):
        own = list(traces.pop(trace_id).values())
        calls = [bool(span.request or span.replies) for span in own if span.kind == "llm"]
        labelled = assemble(own, trace_id)
        if labelled.run.steps:
            found = True
            _warn_of_dropped(own, source)
            for place, loss in list(source.damaged.items()):
                if f'"{trace_id}"' in loss.text:
                    source.claim(place)
            if calls and not any(calls):
                lack = f"no model span of trace {trace_id} holds a message. Is content capture off?"
                source.lose(lack)
            yield labelled
        elif calls or any(span.error is not None for span in own):  # a run, unlike a health check's trace
            yield labelled
    if not found:
        raise source.not_a_log(
            f"none of its {count:,} spans holds a message or a tool call. Is content capture off?"
        )


def _warn_of_dropped(spans: list[Span], source: Source) -> None:
    # The attribute that tells a span's kind may be among those that were dropped, but then it has messages.
    if cut := [span for span in spans if span.dropped and span.kind != "other"]:
        cause = (
            f"the tracer dropped {sum(span.dropped for span in cut):,} attributes or events from "
            f"{counted(len(cut), 'span')} (the first is {cut[0].id}), so messages may be missing. "
            "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT, and record it again"
        )
        source.lose(cause)


def assemble(spans: list[Span], run_id: str | None) -> LabelledRun:
    tree = _Tree(spans)
    history = History()
    events = []
    for position, span in enumerate(spans):
        if span not in tree.repeats:
            start = span.start or 0.0
            end = max(start, span.end or start)
            # A reply belongs at its span's start: some tracers keep that span open while its tools run.
            events.append((start, start, end, position, False))
            events.append((start if span.kind == "llm" else end, start, end, position, True))
    task = ""
    for *_, position, closing in sorted(events):
        span = spans[position]
        if closing:
            _close(span, tree, history)
            continue
        if not history.steps:
            task = task or span.task
            if task and span.kind in ("tool", "retriever"):
                history.add(Message("user", task, source_id=span.id, time=span.start))
        _open(span, tree, history)
    labelled = history.finish(run_id, task or _announced_task(history))
    last = next((step.source_id for step in labelled.run.steps[-1:] if step.role == "assistant"), None)
    add_ending(labelled.run, next((span.ending for span in spans if last and span.id == last), None))
    labelled.run.format = next((span.format for span in spans if span.format), "")
    return labelled


def _announced_task(history: History) -> str:
    """smolagents plans first, so its first user message is a template; the task follows "New task:"."""
    said = (step.text for step in history.steps[:8] if step.role == "user")
    return next((text[9:].strip() for text in said if text.startswith("New task:")), "")


def _open(span: Span, tree: "_Tree", history: History) -> None:
    if span.request:
        history.add_request(span.request, tree.agent(span), span.id, span.start)
    if span.kind == "chain" and span.output and history.awaits(span.name):
        span.kind = "tool"
    if span.kind == "tool":
        call_id = span.call_id or (span.output.call_id if span.output else None)
        made = call(span.name, span.arguments, call_id)
        if (claimed := history.claim(made)) is None:  # called by code, or by a model that is not traced
            agent = tree.agent(span)
            history.add(Message("assistant", "", agent, [made], source_id=span.id, time=span.start))
            claimed = history.claim(made)
        span.call_id = claimed.id if claimed else None


def _close(span: Span, tree: "_Tree", history: History) -> None:
    stamp: dict[str, Any] = {"source_id": span.id, "time": span.end or span.start}
    if span.kind in ("tool", "retriever"):
        if span.output or span.error is not None:
            output = span.output or Output("")
            text = output.text if (span.error or "") in output.text else joined(output.text, span.error or "")
            failed = output.is_error or span.error is not None
            # No call shows what a retriever was asked, unless a tool ran it.
            is_unasked = span.kind == "retriever" and span.arguments and not history.waiting
            query = f"Query: {task_in(span.arguments) or as_text(span.arguments)}" if is_unasked else ""
            outputs = [Output(text, span.call_id, span.name, failed)]
            history.add(Message("tool", query, outputs=outputs, **stamp))
            history.errors.add(span.error or "")
        return
    if span.replies and (reply := one_reply(list(span.replies))):
        reply.model_call |= span.model_call
        history.add_reply(replace(reply, role="assistant", agent=tree.agent(span) or reply.agent, **stamp))
    is_root = tree.parent(span) is None
    if span.error is not None and (span.kind != "other" or (is_root and history.steps)):
        # An exception marks every span that it passes through.
        if span.kind == "llm" or not history.has_error(span.error):
            text = f"{span.name} failed: {span.error}" if span.error else f"{span.name} failed"
            history.add(Message("system", text, tree.agent(span), is_error=True, **stamp))
            history.errors.add(span.error)
    elif is_root and span.answer and not any(span.answer.strip() in s.text for s in history.steps[-3:]):
        if not history.steps and span.task:
            history.add(Message("user", span.task, source_id=span.id, time=span.start))
        history.add(Message("assistant", span.answer, tree.agent(span), **stamp))


class _Tree:
    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {span.id: span for span in reversed(spans) if span.id}
        self._agents: dict[Span, str | None] = {}
        self.repeats: set[Span] = set()  # spans that only record again what another one holds
        self._find_repeats(spans)

    def parent(self, span: Span) -> Span | None:
        parent = self._by_id.get(span.parent or "")
        return None if parent is span else parent

    def agent(self, span: Span) -> str | None:
        """The name on the span, or on its nearest ancestor that has one."""
        path: list[Span] = []
        current: Span | None = span
        while current and not current.agent and current not in self._agents:
            self._agents[current] = None  # ends the walk if the parents form a loop
            path.append(current)
            current = self.parent(current)
        name = (current.agent or self._agents[current]) if current else None
        self._agents.update(dict.fromkeys(path, name))
        return name

    def _find_repeats(self, spans: list[Span]) -> None:
        """One request often has several nested spans, of which the innermost with content is kept."""
        passed: set[Span] = set()
        for span in spans:
            parent = self.parent(span)
            if span.kind == "tool" and parent and parent.kind == "tool" and parent.name == span.name:
                self.repeats.add(span if parent.output else parent)
            while span.replies and parent and parent.kind != "tool" and parent not in passed:
                passed.add(parent)
                if parent.kind == "llm":
                    self.repeats.add(parent)
                    span.model_call |= parent.model_call._replace(tokens=None)
                parent = self.parent(parent)
        for span in passed:
            span.request = span.replies = ()
