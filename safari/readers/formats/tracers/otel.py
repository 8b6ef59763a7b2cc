"""OpenTelemetry's containers: OTLP, Tempo, Jaeger, flat span lists, Phoenix's tables and TRAIL's trees."""

import re
from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.scalars import as_int, as_name, as_number, as_text, as_time
from safari.readers.traces.conventions import Event, describe
from safari.readers.traces.spans import Span, read_traces
from safari.readers.values import Json, as_dict, dicts, dig, first, with_first_items
from safari.trajectory import LabelledRun

_OTLP_KEYS = ("resourceSpans", "resource_spans", "resourceLogs", "scopeSpans", "instrumentationLibrarySpans")
_CONTAINERS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "spans", "child_spans", "children", "data", "trace", "traces", "result"),
)
_NAMES = ("name", "operationName", "span_name")
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count", "dropped_attributes", "droppedEventsCount",
            "dropped_events_count")  # fmt: skip
_DURATION = re.compile(r"P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def recognises(record: Json) -> bool:
    inner = as_dict(record.get("trace") or record.get("result")) or record
    return any(key in part for part in with_first_items(inner, "batches") for key in _OTLP_KEYS) or any(
        _span_id(node) and first(node, *_NAMES) is not None and "role" not in node
        for trace in with_first_items(inner, "data", "traces")
        for node in with_first_items(trace, "spans", "data")
    )


def may_be_own(record: Json) -> bool:
    return bool(_span_id(record)) and "role" not in record  # a span or an event with no name


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    return read_traces(_spans(records), source)


def _spans(records: Iterator[Record]) -> Iterator[Span]:
    logged: dict[tuple[str | None, str | None], list[Json]] = {}
    for _, record in records:
        for entry in _log_records(as_dict(record)):
            logged.setdefault((_trace_id(entry), _span_id(entry)), []).append(entry)
        pending: list[tuple[Json, str | None, str | None]] = [
            (each, None, None) for each in dicts(record)[::-1]
        ]
        while pending:
            node, trace, parent = pending.pop()
            trace = _trace_id(node) or trace
            if _span_id(node):
                span = _span(node, trace)
                span.parent, parent = span.parent or parent, span.id
                yield span
            for key in _CONTAINERS:
                if key in node:
                    pending += [(child, trace, parent) for child in reversed(dicts(node.pop(key)))]
    for (trace, span_id), entries in logged.items():
        # Messages that were sent as log records: a span of their own, inside the one that they name.
        times = [as_time(first(entry, "timeUnixNano", "observedTimeUnixNano")) for entry in entries]
        span = Span(span_id, span_id, trace, "chat", times[0], times[-1])
        describe(span, {}, [_event(entry) for entry in entries])
        yield span


def _log_records(record: Json) -> Iterator[Json]:
    for resource in dicts(record.get("resourceLogs")):
        for scope in dicts(resource.get("scopeLogs")):
            yield from dicts(scope.get("logRecords"))


def _span_id(node: Json) -> str | None:
    return as_name(
        first(node, "spanId", "span_id", "spanID", "context.span_id") or dig(node, "context", "span_id")
    )


def _trace_id(node: Json) -> str | None:
    return as_name(
        first(node, "traceId", "trace_id", "traceID", "context.trace_id") or dig(node, "context", "trace_id")
    )


def _span(node: Json, trace: str | None) -> Span:
    span, attributes, events = outline(node, trace)
    describe(span, attributes, events)
    if "span_attributes" in node and "child_spans" in node:
        span.format = "trail"
    return span


def outline(node: Json, trace: str | None) -> tuple[Span, Json, list[Event]]:
    """A span with its ids, times and error; and its attributes and events, which are yet to be read."""
    parent = first(node, "parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanID")
    start = as_time(
        first(node, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
    )
    end = as_time(first(node, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    if end is None and start is not None:
        end = start + _seconds(node.get("duration"))
    name = as_text(first(node, *_NAMES))
    span = Span(
        _span_id(node), as_name(parent or dig(node, "references", 0, "spanID")), trace, name, start, end
    )
    attributes = _attributes(first(node, "attributes", "tags", "span_attributes"))
    attributes |= {key[11:]: value for key, value in node.items() if key.startswith("attributes.")}
    if "context.span_id" in node or "context" in node:  # Phoenix moves the kind out of the attributes
        attributes.setdefault("openinference.span.kind", node.get("span_kind"))
    # Jaeger calls its events "logs". TRAIL's "logs" hold the gold answer, and are never read.
    listed = node.get("logs") if "spanID" in node else first(node, "events", "span_events")
    events = [_event(entry) for entry in dicts(listed)]
    span.error = _error(node, attributes, events)
    span.dropped = sum(as_int(node.get(key) or attributes.get(f"otel.{key}")) or 0 for key in _DROPPED)
    return span, attributes, events


def _seconds(duration: Any) -> float:
    """Jaeger's microseconds, or an ISO duration."""
    if isinstance(duration, str) and (parts := _DURATION.fullmatch(duration)):
        return sum(
            (as_number(n) or 0) * unit for n, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True)
        )
    return (as_number(duration) or 0) / 1e6


def _event(entry: Json) -> Event:
    attributes = _attributes(first(entry, "attributes", "Attributes", "fields"))
    attributes |= as_dict(_value(entry.get("body")))
    name = first(entry, "name", "Name", "event_name", "eventName") or first(attributes, "event.name", "event")
    return as_text(name), attributes


def _error(node: Json, attributes: Json, events: list[Event]) -> str | None:
    status = node.get("status")
    code = dig(status, "code") or dig(status, "status_code") or node.get("status_code") or status
    code = code or attributes.get("otel.status_code")
    if code not in (2, "2") and "ERROR" not in str(code).upper()[:20] and attributes.get("error") is not True:
        return None
    message = dig(status, "message") or dig(status, "description") or node.get("status_message")
    raised = (fields.get("exception.message") for name, fields in events if name == "exception")
    return as_text(message or attributes.get("otel.status_description") or next(raised, None))


def _attributes(listed: Any) -> Json:
    if isinstance(listed, dict):
        return _flattened(listed)
    return {as_text(pair.get("key")): _value(pair.get("value")) for pair in dicts(listed)}


def _flattened(attributes: Json, prefix: str = "") -> Json:
    """Phoenix nests `llm.input_messages` as `{"llm": {"input_messages": ...}}`."""
    flat: Json = {}
    for key, value in attributes.items():
        is_namespace = isinstance(value, dict) and "." not in key and key not in _OPAQUE and len(prefix) < 40
        if is_namespace:
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


_OPAQUE = frozenset(
    {"value", "arguments", "result", "metadata", "message", "content", "tool_arguments", "tool_response"}
)


def _value(value: Any) -> Any:
    """OTLP wraps every value in an object that names its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    if kind in ("arrayValue", "array_value"):
        return [_value(item) for item in dicts(dig(inner, "values"))]
    if kind in ("kvlistValue", "kvlist_value"):
        return _attributes(dicts(dig(inner, "values")))
    return inner if kind.endswith(("Value", "_value")) else value


FORMAT = EventFormat("otel-genai", recognises, read, may_be_own)
