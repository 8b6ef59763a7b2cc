"""The OpenAI Agents SDK's own traces."""

from collections.abc import Iterator

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.formats.tracers import otel
from safari.readers.messages.model_calls import read_model_call
from safari.readers.scalars import as_name, as_text, as_time, error_text, joined
from safari.readers.traces.spans import Kind, Span, fill, read_traces
from safari.readers.values import Json, as_dict, dicts, dig, first, with_first_items
from safari.trajectory import LabelledRun

_KINDS: dict[str, Kind] = {"generation": "llm", "response": "llm", "function": "tool"}


def recognises(record: Json) -> bool:
    return any("span_data" in each for each in with_first_items(record, "data"))


def may_be_own(record: Json) -> bool:
    return otel.recognises(record)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    entries = (entry for _, record in records for entry in dicts(dig(record, "data") or record))
    return read_traces((_span(entry) for entry in entries if "span_data" in entry), source)


def _span(entry: Json) -> Span:
    data = as_dict(entry["span_data"])
    kind, name = as_text(data.get("type")), as_name(data.get("name"))
    span = Span(
        as_name(entry.get("id")),
        as_name(entry.get("parent_id")),
        as_name(entry.get("trace_id")),
        name or kind,
        as_time(entry.get("started_at")),
        as_time(entry.get("ended_at")),
        _KINDS.get(kind, "chain"),
        name if kind == "agent" else None,
    )
    if error := entry.get("error"):
        span.error = joined(error_text(error), as_text(dig(error, "data")))
    span.model_call = read_model_call(data)
    fill(span, data.get("input"), first(data, "output", "response"))
    return span


FORMAT = EventFormat("openai-agents", recognises, read, may_be_own)
