"""Langfuse traces: observations beside their trace, inside it, or one to a line."""

from collections.abc import Iterator

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import Record, drain
from safari.readers.bytes.source import Source
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import read_tool_output
from safari.readers.scalars import as_name, as_text, as_time
from safari.readers.traces.conventions import agent_in
from safari.readers.traces.spans import Kind, Span, fill, read_traces
from safari.readers.values import Json, as_dict, dicts, first, has, with_first_items
from safari.trajectory import LabelledRun

_KINDS: dict[str, Kind] = {"GENERATION": "llm", "TOOL": "tool", "RETRIEVER": "retriever"}
_KINDS |= {"EMBEDDING": "other", "EVALUATOR": "other"}


def recognises(record: Json) -> bool:
    return has(record, "trace", "observations") or any(
        has(each, "traceId", "type", "startTime") or has(each, "trace_id", "type", "parent_observation_id")
        for trace in with_first_items(record, "data")
        for each in with_first_items(trace, "observations")
    )


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    return read_traces(_spans(records), source)


def _spans(records: Iterator[Record]) -> Iterator[Span]:
    for _, record in records:
        for entry in dicts(as_dict(record).get("data") or record):
            if "observations" not in entry and "trace" not in entry:
                yield _span(entry, None)
                continue
            trace = as_dict(entry.get("trace")) or entry
            trace_id = as_name(trace.get("id"))
            root = Span(None, None, trace_id, as_text(trace.get("name")), None, None, "chain")
            fill(root, trace.get("input"), None)
            yield root
            observations = dicts(entry.pop("observations", None) or trace.pop("observations", None))
            yield from (_span(observation, trace_id) for observation in drain(observations))


def _span(observation: Json, trace_id: str | None) -> Span:
    kind, name = as_text(observation.get("type")).upper(), as_text(observation.get("name"))
    metadata = as_dict(embedded(observation.get("metadata")))
    attributes = as_dict(embedded(metadata.get("attributes")))
    span = Span(
        as_name(observation.get("id")),
        as_name(first(observation, "parentObservationId", "parent_observation_id")),
        trace_id or as_name(first(observation, "traceId", "trace_id")),
        as_name(attributes.get("gen_ai.tool.name")) or name,
        as_time(first(observation, "startTime", "start_time")),
        as_time(first(observation, "endTime", "end_time")),
        _KINDS.get(kind, "chain"),
        agent_in(attributes) or agent_in(metadata) or (name if kind == "AGENT" else None),
        call_id=as_name(attributes.get("gen_ai.tool.call.id")),
    )
    output = embedded(observation.get("output"))
    if span.kind == "chain" and ("gen_ai.tool.name" in attributes or "tool_call_id" in as_dict(output)):
        span.kind = "tool"  # older traces record tools as plain spans
    if as_text(observation.get("level")).upper() == "ERROR":
        span.error = as_text(first(observation, "statusMessage", "status_message"))
    fill(span, observation.get("input"), observation.get("output"))
    if span.kind == "llm":
        span.model_call |= read_model_call(
            {**observation, "usage": first(observation, "usageDetails", "usage")}
        )
    if span.kind == "chain" and output is not None and "messages" not in as_dict(output):
        # It may be a tool's span even so, which shows if a model has called a tool of its name.
        span.arguments, span.output = observation.get("input"), read_tool_output(output)
    return span
