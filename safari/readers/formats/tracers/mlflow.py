"""MLflow traces: `trace.to_json()`, the rows of `search_traces()`, `traces.json` and `mlflow.db`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.formats.tracers import otel
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import read_request
from safari.readers.scalars import as_name, as_text
from safari.readers.traces.conventions import agent_in
from safari.readers.traces.spans import Kind, Span, fill, read_traces
from safari.readers.values import Json, as_dict, dicts, dig, first
from safari.trajectory import LabelledRun

if TYPE_CHECKING:
    from sqlite3 import Connection

TABLES = frozenset({"trace_info", "spans"})
_KINDS: dict[str, Kind] = {"LLM": "llm", "CHAT_MODEL": "llm", "TOOL": "tool", "RETRIEVER": "retriever"}
_KINDS |= dict.fromkeys(("EMBEDDING", "RERANKER", "PARSER", "MEMORY", "GUARDRAIL", "EVALUATOR"), "other")
_HOLDERS = ("trace", "traces", "data", "spans", "resourceSpans", "scopeSpans")
_MARKS = ("mlflow.spanType", "mlflow.traceRequestId", "mlflow.spanInputs")


def recognises(record: Json) -> bool:
    attributes = next(_nodes(record), {}).get("attributes")
    names = attributes if isinstance(attributes, dict) else [pair.get("key") for pair in dicts(attributes)]
    return any(mark in names for mark in _MARKS) or "trace_location" in as_dict(record.get("info"))


def may_be_own(record: Json) -> bool:
    return otel.recognises(record)


def read_database(database: "Connection") -> Iterator[Any]:
    query = "SELECT content FROM spans ORDER BY start_time_unix_nano"
    return (embedded(content) for (content,) in database.execute(query))


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    return read_traces(_spans(records), source)


def _nodes(value: Any, depth: int = 0) -> Iterator[Json]:
    for node in dicts(value) if depth < len(_HOLDERS) else ():
        if "attributes" in node and "name" in node:
            yield node
        elif key := next((key for key in _HOLDERS if node.get(key)), None):  # a row has its spans twice
            inner = embedded(node[key]) if key == "trace" else node[key]
            yield from _nodes(node.get("spans") if isinstance(inner, str) else inner, depth + 1)


def _spans(records: Iterator[Record]) -> Iterator[Span]:
    for _, record in records:
        name = dig(record, "info", "trace_id") or dig(record, "info", "request_id")
        for node in _nodes(record):
            yield _span(node, as_name(name))


def _span(node: Json, trace: str | None) -> Span:
    span, written, _ = otel.outline(node, as_name(first(node, "trace_id", "traceId")))
    attributes = {key: _decoded(value) for key, value in written.items()}
    span.trace = trace or as_name(attributes.get("mlflow.traceRequestId")) or span.trace
    kind = as_text(attributes.get("mlflow.spanType")).upper()
    span.kind = _KINDS.get(kind, "chain")
    span.agent = agent_in(attributes) or (_agent(span.name, attributes) if kind == "AGENT" else None)
    given, returned = attributes.get("mlflow.spanInputs"), attributes.get("mlflow.spanOutputs")
    fill(span, given, returned)
    if span.kind == "llm":
        if not span.replies and (chat := read_request(attributes.get("mlflow.chat.messages"))):  # version 2
            span.request, span.replies = chat[:-1], chat[-1:]
        tools, usage = attributes.get("mlflow.chat.tools"), attributes.get("mlflow.chat.tokenUsage")
        model = first(attributes, "mlflow.llm.model", "model")
        span.model_call |= read_model_call({"model": model, "tools": tools, "usage": usage})
    return span


def _agent(span_name: str, attributes: Json) -> str:
    """Autologging names an agent's span by its method, such as `Agent.run_sync`."""
    return as_name(attributes.get("name")) or span_name.partition(".run")[0]


def _decoded(value: Any) -> Any:
    """Every attribute is a JSON text, so a string has quotes and an absent value is `null`."""
    return None if value == "null" else embedded(value)


FORMAT = EventFormat("mlflow", recognises, read, may_be_own)
