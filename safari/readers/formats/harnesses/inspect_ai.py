"""Inspect's logs, as JSON or as the `.eval` archive. Each sample and epoch is a run."""

import re
from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.records import drain
from safari.readers.bytes.source import Source
from safari.readers.endings import add_ending, ending_in
from safari.readers.format import DocumentFormat
from safari.readers.messages.building import Message, Output, RunBuilder, note_model
from safari.readers.messages.content import text_of
from safari.readers.messages.dialects import read_message
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import read_reply, task_in
from safari.readers.scalars import as_int, as_name, as_number, as_text, as_time, error_text
from safari.readers.traces.spans import Span, assemble
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, has, one_or_many
from safari.trajectory import LabelledRun, Labels

_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
_VERDICTS = {"C": True, "I": False, "P": False, "N": False, "1": True, "0": False, "1.0": True, "0.0": False}
_VERDICTS |= {"true": True, "false": False}


def recognises(record: Json) -> bool:
    return has(record, "eval", "samples") or has(record, "epoch", "target", "messages")


def read_document(log: Json, source: Source) -> Iterator[LabelledRun]:
    if "epoch" in log:
        yield read_sample(log, {})
    for sample in drain(dicts(log.pop("samples", None))):
        yield read_sample(sample, as_dict(log.get("eval")))


def read_sample(sample: Json, evaluation: Json) -> LabelledRun:
    attachments = as_dict(sample.get("attachments"))
    events = _solver_events(sample)
    messages = [read_message(entry) for entry in _resolved(as_list(sample.get("messages")), attachments)]
    requests = [event for event in events if event.get("event") == "model"]
    replies = [reply for event in requests for reply in _replies(event, attachments)]
    listed = {made.id for message in messages for made in message.calls}
    if replies and (not messages or any(made.id not in listed for reply in replies for made in reply.calls)):
        # Subagents, compaction or a crash have left the transcript incomplete; the events have it all.
        labelled = assemble(list(_spans(sample, events, attachments)), None)
    else:
        _add_last_logprobs(messages, read_reply(_resolved(sample.get("output"), attachments)))
        _add_event_details(messages, replies, events)
        labelled = RunBuilder(messages).finish()
    run = labelled.run
    run.model = as_name(evaluation.get("model")) or run.model
    for event in requests:
        note_model(run, read_model_call(_resolved({"tools": event.get("tools")}, attachments)))
    # Before logs had `limit`, only an event told of it. One in the middle is a subagent's.
    stopped = (event for event in events[-5:] if event.get("event") == "sample_limit")
    add_ending(run, ending_in({"limit": sample.get("limit") or next(stopped, None)}))
    add_ending(run, ending_in({"error": sample.get("error")}))
    sample_id, epoch = as_text(sample.get("id")), as_int(sample.get("epoch")) or 1
    has_epochs = epoch > 1 or (as_int(dig(evaluation, "config", "epochs")) or 1) > 1
    run.id, run.format = f"{sample_id}_epoch_{epoch}" if has_epochs else sample_id, "inspect"
    given = _resolved(sample.get("input"), attachments)
    run.task = (given if isinstance(given, str) else task_in(given)) or run.task
    return LabelledRun(run, _labels(sample, evaluation), unread=labelled.unread)


def _solver_events(sample: Json) -> list[Json]:
    """The events before scoring begins: a grader's prompt holds the target."""
    events = dicts(sample.get("events") or dig(sample, "transcript", "events"))
    scoring = (n for n, event in enumerate(events) if event.get("type") in ("scorer", "scorers"))
    return events[: next(scoring, None)]


def _resolved(value: Any, attachments: Json) -> Any:
    if not attachments:
        return value
    if isinstance(value, str):
        reference = _ATTACHMENT.fullmatch(value)
        return attachments.get(reference[1], value) if reference else value
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value


def _replies(event: Json, attachments: Json) -> list[Message]:
    replies = [reply for reply in read_reply(_resolved(event.get("output"), attachments)) if reply]
    for reply in replies:
        reply.time = as_time(first(event, "completed", "timestamp"))
    return replies


def _add_last_logprobs(messages: list[Message], output: list[Message]) -> None:
    """Where events were not logged, only the sample's `output` has logprobs and usage, for the last reply."""
    last = next((message for message in reversed(messages) if message.role == "assistant"), None)
    if last is not None and output and output[0].text == last.text:
        last.logprobs, last.model_call = output[0].logprobs, output[0].model_call


def _add_event_details(messages: list[Message], replies: list[Message], events: list[Json]) -> None:
    """Times, and the logprobs of earlier replies, are only on the events."""
    by_id = {reply.source_id: reply for reply in replies if reply.source_id}
    finished = {as_name(event.get("id")): event for event in events if event.get("event") == "tool"}
    for message in messages:
        if reply := by_id.get(message.source_id or ""):
            message.time, message.logprobs, message.model_call = reply.time, reply.logprobs, reply.model_call
        elif message.outputs and (event := finished.get(message.outputs[0].call_id)):
            message.time = as_time(first(event, "completed", "timestamp"))


def _spans(sample: Json, events: list[Json], attachments: Json) -> Iterator[Span]:
    pooled = as_list(sample.get("message_pool") or dig(sample, "events_data", "messages"))
    pool = [read_message(entry) for entry in _resolved(pooled, attachments)]
    for position, event in enumerate(events):
        kind = event.get("event")
        start, end = as_time(event.get("timestamp")), as_time(event.get("completed"))
        event_id = as_name(event.get("uuid")) or f"event {position}"
        span = Span(event_id, as_name(event.get("span_id")), None, "model", start, end)
        if kind == "span_begin":
            span.id, span.parent = as_name(event.get("id")), as_name(event.get("parent_id"))
            span.agent = as_name(event.get("name")) if event.get("type") in ("agent", "handoff") else None
        elif kind == "model":
            ranges = [slice(as_int(dig(r, 0)), as_int(dig(r, 1))) for r in as_list(event.get("input_refs"))]
            request = [read_message(entry) for entry in _resolved(as_list(event.get("input")), attachments)]
            span.kind, span.replies = "llm", _replies(event, attachments)
            span.request = request or [message for each in ranges for message in pool[each]]
        elif kind == "tool":
            span.kind, span.name = "tool", as_text(event.get("function"))
            span.call_id = as_name(event.get("id"))
            span.arguments = _resolved(event.get("arguments"), attachments)
            span.output = Output(text_of(_resolved(event.get("result"), attachments)))
        else:
            continue
        if error := event.get("error"):
            span.error = error_text(error)
        yield span


def _labels(sample: Json, evaluation: Json) -> Labels:
    scores = as_dict(sample.get("scores")).values()
    verdicts = {_VERDICTS.get(as_text(dig(score, "value"))) for score in scores} - {None}
    values = [dig(score, "value") for score in scores]
    reward = (0.5 if values[0] == "P" else as_number(values[0])) if len(values) == 1 else None
    target, task = sample.get("target"), as_name(evaluation.get("task"))
    return Labels(
        passed=verdicts.pop() if len(verdicts) == 1 else None,
        reward=reward,
        expected_answer=", ".join(map(as_text, one_or_many(target))) or None,
        task_key="/".join(filter(None, (task, as_text(sample.get("id"))))) or None,
        domain=task,
        agent_model=as_name(evaluation.get("model")),
    )


FORMAT = DocumentFormat("inspect", recognises, read_document)
