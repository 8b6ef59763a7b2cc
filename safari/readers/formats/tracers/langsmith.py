"""LangSmith runs: whole or nested in exports, and as a post and a patch in the SDK's traffic."""

from collections.abc import Iterator

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.messages.building import Message
from safari.readers.messages.history import interned
from safari.readers.messages.model_calls import read_model_call
from safari.readers.scalars import as_name, as_text, as_time
from safari.readers.traces.conventions import agent_in
from safari.readers.traces.spans import Kind, Span, fill, read_traces
from safari.readers.values import Json, as_dict, dicts, dig, has, with_first_items
from safari.trajectory import LabelledRun

_KINDS: dict[str, Kind] = {"llm": "llm", "tool": "tool", "retriever": "retriever", "chain": "chain"}


def recognises(record: Json) -> bool:
    return any(
        has(run, "run_type", "inputs") or has(run, "run_type", "id") or "dotted_order" in run
        for run in with_first_items(record, "post", "runs")
    )


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    spans: dict[object, Span] = {}
    early: dict[object, Json] = {}  # patches that came before their posts
    known: dict[object, Message] = {}
    for run in _runs(records):
        key = as_name(run.get("id")) or object()
        if key not in spans and "run_type" not in run:
            early[key] = early.get(key, {}) | run
            continue
        if key not in spans:
            spans[key] = _span(run)
        for part in (run, early.pop(key, {})):
            _update(spans[key], part)
        spans[key].request = interned(spans[key].request, known)
    return read_traces(spans.values(), source)


def _runs(records: Iterator[Record]) -> Iterator[Json]:
    for _, record in records:
        pending = dicts(record)[::-1]
        while pending:
            run = pending.pop()
            for key in ("patch", "post", "runs", "child_runs"):
                for child in reversed(dicts(run.pop(key, None))):
                    child.setdefault("parent_run_id", run.get("id"))
                    child.setdefault("trace_id", run.get("trace_id") or run.get("id"))
                    pending.append(child)
            if "id" in run or "run_type" in run:
                yield run


def _span(run: Json) -> Span:
    run_id, order = as_name(run.get("id")), as_text(run.get("dotted_order"))
    parent = as_name(run.get("parent_run_id"))
    trace = as_name(run.get("trace_id")) or order.partition(".")[0].partition("Z")[2] or None
    span = Span(run_id, parent, trace or (None if parent else run_id), as_text(run.get("name")), None, None)
    span.kind = _KINDS.get(as_text(run["run_type"]).lower(), "other")
    return span


def _update(span: Span, run: Json) -> None:
    span.start = as_time(run.get("start_time")) or span.start
    span.end = as_time(run.get("end_time")) or span.end
    span.agent = agent_in(as_dict(dig(run, "extra", "metadata") or run.get("metadata"))) or span.agent
    if run.get("error") or run.get("status") == "error":
        span.error = as_text(run.get("error"))
    span.model_call |= read_model_call(dig(run, "extra", "invocation_params"))
    fill(span, run.get("inputs") or None, run.get("outputs") or None)
