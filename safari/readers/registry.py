"""The formats, and how each is recognised. A format's module is imported only when a file needs it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

from safari.errors import UsageError
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import ReadOptions, Source
from safari.readers.values import Json, as_dict, as_text, dig
from safari.trajectory import LabelledRun

Test = Callable[[Json], bool]
_OTLP_KEYS = ("resourceSpans", "resource_spans", "resourceLogs", "scopeSpans", "instrumentationLibrarySpans")


@dataclass(frozen=True)
class Format:
    """A module with `read(records, source)`, or with `read_document(record, source)` if records are runs."""

    name: str
    module: str
    recognises: Test

    def read(self, records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
        module = import_module(f"safari.readers.formats.{self.module}")
        if hasattr(module, "read"):
            yield from module.read(records, source)
            return
        for position, (line, value) in enumerate(records):
            if isinstance(value, dict) and self.recognises(value):
                yield from module.read_document(value, source)
            else:
                source.skip(position, line, None if value is DAMAGED else f"is not a run of {self.name}")


def _has(*keys: str) -> Test:
    wanted = frozenset(keys)
    return lambda record: wanted <= record.keys()


def _any(*tests: Test) -> Test:
    return lambda record: any(test(record) for test in tests)


def _in(keys: str, test: Test) -> Test:
    """The test holds for the record, or for the first object in a list under one of the keys."""
    listed = keys.split()
    return lambda record: (
        test(record) or any(test(as_dict(dig(record, key, 0))) for key in listed if key in record)
    )


def _starts(key: str, prefix: str | tuple[str, ...]) -> Test:
    return lambda record: isinstance(value := record.get(key), str) and value.startswith(prefix)


def _is_span(record: Json) -> bool:
    has_id = not record.keys().isdisjoint(("spanId", "spanID", "span_id", "context.span_id"))
    has_name = not record.keys().isdisjoint(("name", "operationName", "span_name"))
    return bool(has_id or dig(record, "context", "span_id")) and has_name and "role" not in record


def _holds_spans(record: Json) -> bool:
    inner = as_dict(record.get("trace") or record.get("result")) or record
    is_otlp = _in("batches", lambda part: not part.keys().isdisjoint(_OTLP_KEYS))
    return is_otlp(inner) or _in("data traces", _in("spans data", _is_span))(inner)


def _is_swe_agent(record: Json) -> bool:
    turn, first = as_dict(dig(record, "trajectory", 0)), as_dict(dig(record, "history", 0))
    is_demonstration = "role" in first and first.get("agent") in ("main", "primary")
    return is_demonstration or ({"action", "observation"} <= turn.keys() and "source" not in turn)


def _is_openhands_event(record: Json) -> bool:
    is_version_1 = as_text(record.get("kind")).endswith("Event") and "source" in record
    return is_version_1 or _has("source", "action", "args")(record) or _has("observation", "extras")(record)


def _is_claude_code(record: Json) -> bool:
    return "parentUuid" in record or (
        "session_id" in record
        and record.get("type") in ("assistant", "user")
        and "role" in as_dict(record.get("message"))
    )


def _is_codex(record: Json) -> bool:
    is_rollout = "payload" in record and record.get("type") in ("session_meta", "response_item", "event_msg")
    return (
        is_rollout
        or record.get("type") in ("thread.started", "item.completed")
        or record.get("record_type") == "state"
    )


def _is_who_and_when(record: Json) -> bool:
    return "question" in record and "content" in as_dict(dig(record, "history", 0))


def _is_pair(record: Json) -> bool:
    row = {key.strip().lower(): cell for key, cell in record.items()}
    is_exchange = (
        row.get("object") == "response"
        or "type" in as_dict(dig(row, "output", 0))
        or not row.keys().isdisjoint(("role", "messages", "call_id"))
    )
    return "input" in row and "output" in row and not is_exchange


_is_observation = _any(
    _has("traceId", "type", "startTime"), _has("trace_id", "type", "parent_observation_id")
)
_is_langfuse = _any(_has("trace", "observations"), _in("data", _in("observations", _is_observation)))
_is_langsmith = _in(
    "post runs", _any(_has("run_type", "inputs"), _has("run_type", "id"), _has("dotted_order"))
)

# The most specific come first. Anything else is tried as a list of messages.
FORMATS = (
    Format("atif", "atif", _starts("schema_version", "ATIF")),
    Format("mini-swe-agent", "mini_swe_agent", _starts("trajectory_format", "mini-swe")),
    Format("inspect", "inspect_ai", _any(_has("eval", "samples"), _has("epoch", "target", "messages"))),
    Format("tau2-bench", "tau2_bench", _any(_has("simulations"), _has("messages", "reward_info"))),
    Format("tau-bench", "tau_bench", _has("traj", "task_id")),
    Format("swe-agent", "swe_agent", _is_swe_agent),
    Format("langfuse", "langfuse", _is_langfuse),
    Format("openai-agents", "openai_agents", _in("data", _has("span_data"))),
    Format("otel-genai", "otel", _holds_spans),
    Format("langsmith", "langsmith", _is_langsmith),
    Format(
        "gemini-cli",
        "gemini_cli",
        _any(_has("sessionId", "projectHash"), lambda r: r.get("type") == "gemini"),
    ),
    Format("codex", "codex", _is_codex),
    Format("claude-code", "claude_code", _is_claude_code),
    Format("openhands", "openhands", _in("history events items trajectory", _is_openhands_event)),
    Format("who-and-when", "who_and_when", _is_who_and_when),
    Format("pairs", "pairs", _is_pair),
)
CHAT, TEXT, MAPPED = (
    Format(name, module, _any())
    for name, module in (("chat", "chat"), ("text", "plain_text"), ("mapped", "field_map"))
)
_BY_NAME = {each.name: each for each in (*FORMATS, CHAT, TEXT)}
_BY_NAME |= dict.fromkeys(
    ("openai-chat", "openai-responses", "anthropic", "langchain", "autogen", "pydantic-ai"), CHAT
)
_BY_NAME |= dict.fromkeys(("openinference", "trail"), _BY_NAME["otel-genai"])
NAMES = tuple(sorted(_BY_NAME))


def recognise(head: list[Record]) -> Format:
    objects = [value for _, value in head if isinstance(value, dict)]
    # A few messages with odd fields do not make a chat something else.
    if 2 * sum("role" in value and "type" not in value for value in objects) > len(objects):
        return CHAT
    return next((each for each in FORMATS if any(map(each.recognises, objects))), CHAT)


def chosen_by(options: ReadOptions) -> Format | None:
    """The format that `--format` or `--map` asks for."""
    if options.field_map is not None:
        return MAPPED
    if options.format is None:
        return None
    name = options.format.strip().lower().replace("_", "-")
    if name not in _BY_NAME:
        raise UsageError(f"unknown format {options.format!r}. The formats are: {', '.join(NAMES)}")
    return _BY_NAME[name]
