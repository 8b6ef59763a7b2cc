"""Langfuse traces: observations beside their trace, inside it, in pages, or one to a line or row."""

from collections.abc import Iterator

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import Record, drain
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.formats.tracers import otel
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import read_tool_output
from safari.readers.scalars import as_name, as_text, as_time
from safari.readers.traces.conventions import agent_in
from safari.readers.traces.spans import Kind, Span, fill, read_traces
from safari.readers.values import Json, as_dict, dicts, first, has, with_first_items
from safari.trajectory import LabelledRun

_KINDS: dict[str, Kind] = {"GENERATION": "llm", "TOOL": "tool", "RETRIEVER": "retriever"}
_KINDS |= {"EMBEDDING": "other", "EVALUATOR": "other"}
_KINDS |= dict.fromkeys(("", "SPAN", "EVENT", "AGENT", "CHAIN", "GUARDRAIL"), "chain")
_MARKS = (("traceId", "startTime"), ("trace_id", "parent_observation_id"), ("traceid", "starttime"))


def recognises(record: Json) -> bool:
    return has(record, "trace", "observations") or any(
        "type" in each and any(has(each, *keys) for keys in _MARKS)
        for trace in with_first_items(record, "data")
        for each in with_first_items(trace, "observations")
    )


def may_be_own(record: Json) -> bool:
    return otel.recognises(record)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    return read_traces(_spans(records, source), source)


def _spans(records: Iterator[Record], source: Source) -> Iterator[Span]:
    listed, with_content = 0, 0  # of the observations outside a trace, as the API lists them
    for _, record in records:
        for entry in dicts(as_dict(record).get("data", record)):
            if "observations" not in entry and "trace" not in entry:
                listed += 1
                with_content += first(entry, "input", "output") is not None
                yield _span(entry, None, source)
                continue
            trace = as_dict(entry.get("trace")) or entry
            trace_id = as_name(trace.get("id"))
            root = Span(None, None, trace_id, as_text(trace.get("name")), None, None, "chain")
            fill(root, trace.get("input"), None)
            yield root
            observations = dicts(entry.pop("observations", None) or trace.pop("observations", None))
            yield from (_span(observation, trace_id, source) for observation in drain(observations))
    if listed and not with_content:
        raise source.not_a_log(
            "its observations have no input or output. Langfuse leaves them out unless it is asked: "
            "export them again with fields=core,basic,io,metadata,model,usage"
        )


def _span(written: Json, trace_id: str | None, source: Source) -> Span:
    # The API writes `traceId`, the SDK and bulk exports `trace_id`, and a table's columns come in lower case.
    observation = {key.replace("_", "").lower(): value for key, value in written.items()}
    kind, name = as_text(observation.get("type")).strip().upper(), as_text(observation.get("name"))
    if kind not in _KINDS:
        source.lose(f"observation {name!r} has the unknown type {kind!r}, so its step may be missing")
    metadata = as_dict(embedded(observation.get("metadata")))
    attributes = as_dict(embedded(metadata.get("attributes"))) or {  # version 2 of the API flattens them
        key.removeprefix("attributes."): value for key, value in metadata.items()
    }
    span = Span(
        as_name(observation.get("id")),
        as_name(observation.get("parentobservationid")),
        trace_id or as_name(observation.get("traceid")),
        as_name(attributes.get("gen_ai.tool.name")) or name,
        as_time(observation.get("starttime")),
        as_time(observation.get("endtime")),
        _KINDS.get(kind, "chain"),
        agent_in(attributes) or agent_in(metadata) or (name if kind == "AGENT" else None),
        call_id=as_name(attributes.get("gen_ai.tool.call.id")),
    )
    output = embedded(observation.get("output"))
    if span.kind == "chain" and ("gen_ai.tool.name" in attributes or "tool_call_id" in as_dict(output)):
        span.kind = "tool"  # older traces record tools as plain spans
    if as_text(observation.get("level")).strip().upper() == "ERROR":
        span.error = as_text(observation.get("statusmessage"))
    fill(span, observation.get("input"), observation.get("output"))
    if span.kind == "llm":
        model = first(observation, "model", "providedmodelname")
        usage = embedded(first(observation, "usagedetails", "usage"))
        span.model_call |= read_model_call({"model": model, "usage": usage})
    if span.kind == "chain" and output is not None and "messages" not in as_dict(output):
        # It may be a tool's span even so, which shows if a model has called a tool of its name.
        span.arguments, span.output = observation.get("input"), read_tool_output(output)
    return span


FORMAT = EventFormat("langfuse", recognises, read, may_be_own)
