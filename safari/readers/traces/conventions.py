"""What a span's attributes mean: OpenTelemetry GenAI old and new, OpenInference, and vendors' additions."""

from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.endings import ending_in
from safari.readers.messages.building import Message, Output
from safari.readers.messages.content import text_of
from safari.readers.messages.model_calls import ModelCall, read_tokens, read_tools
from safari.readers.messages.payloads import (
    answer_in,
    read_request,
    read_response,
    read_tool_output,
    request_settings,
    task_in,
)
from safari.readers.messages.providers import chat_message
from safari.readers.scalars import as_name, as_text
from safari.readers.traces.spans import Kind, Span
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, one_or_many

Event = tuple[str, Json]

_KIND_NAMES: dict[Kind, str] = {
    "llm": "llm chat completion text_completion generate_content generation",
    "tool": "tool execute_tool ai.toolcall",
    "retriever": "retriever retrieval",
    "chain": "agent invoke_agent chain workflow invoke_workflow task",
    "other": "embedding embeddings reranker evaluator guardrail",
}
_KINDS = {name: kind for kind, names in _KIND_NAMES.items() for name in names.split()}
_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type"),
    *("langfuse.observation.type", "ai.operationId"),
)
_REQUESTS = ("gen_ai.input.messages", "gcp.vertex.agent.llm_request", "ai.prompt.messages", "gen_ai.prompt")
_RESPONSES = ("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "gen_ai.completion")
_INPUTS = ("input.value", "traceloop.entity.input", "langfuse.observation.input")
_OUTPUTS = ("output.value", "traceloop.entity.output", "langfuse.observation.output")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "ai.toolCall.args",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "ai.toolCall.result",
)
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "ai.model.id")
_FINISH_REASONS = (
    "gen_ai.response.finish_reasons",
    "gen_ai.completion.0.finish_reason",
    "llm.finish_reason",
    "ai.response.finishReason",
)
_TOKENS = {
    "input": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
}
_GENERIC_NODES = ("agent", "model", "tools", "call_model", "model_request")
_OPENINFERENCE_PREFIXES = ("message.", "message_content.", "tool_call.", "document.")


def describe(span: Span, attributes: Json, events: list[Event]) -> None:
    """Fill in what kind of span this is, and what it holds."""
    stated = as_text(first(attributes, *_KIND_KEYS)).lower()
    span.kind = _KINDS.get(stated, "other")
    span.agent = agent_in(attributes) or (
        _agent_of(span.name) if stated in ("agent", "invoke_agent") else None
    )
    if attributes.get("openinference.span.kind"):
        span.format = "openinference"
    if span.kind == "tool" or (stated not in _KINDS and "gen_ai.tool.name" in attributes):
        _describe_tool(span, attributes, events)
    elif span.kind == "retriever":
        _describe_retrieval(span, attributes)
    elif span.kind != "other" or stated not in _KINDS:
        _describe_messages(span, attributes, events)


def agent_in(attributes: Json) -> str | None:
    if name := as_name(first(attributes, "gen_ai.agent.name", "agent.name", "agent_name", "graph.node.id")):
        return name
    metadata = as_dict(embedded(attributes.get("metadata"))) or attributes
    name = as_name(first(metadata, "lc_agent_name", "langgraph_node"))
    return None if name in _GENERIC_NODES else name


def _agent_of(span_name: str) -> str | None:
    return span_name.removeprefix("invoke_agent").removesuffix(".run").strip() or None


def _describe_tool(span: Span, attributes: Json, events: list[Event]) -> None:
    name = first(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
    span.name = as_name(name) or span.name.removeprefix("execute_tool ")
    span.kind = "other" if span.name.startswith("(merged") else "tool"  # Google ADK's copy of parallel calls
    span.call_id = as_name(
        first(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
    )
    by_name = dict(events)
    arguments = first(attributes, *_ARGUMENTS, *_INPUTS) or dig(by_name, "gen_ai.tool.message", "content")
    span.arguments = embedded(arguments)
    if isinstance(keywords := dig(span.arguments, "kwargs"), dict) and not span.arguments.get("args"):
        span.arguments = keywords
    result = first(attributes, *_RESULTS, *_OUTPUTS)
    result = embedded(dig(by_name, "gen_ai.choice", "message")) if result is None else result
    span.output = None if result is None else read_tool_output(result)


def _describe_retrieval(span: Span, attributes: Json) -> None:
    listed = embedded(attributes.get("gen_ai.retrieval.documents"))
    documents = _indexed(attributes, "retrieval.documents") or [embedded(each) for each in as_list(listed)]
    found = "\n\n".join(map(_document, documents))
    span.output = Output(found or as_text(first(attributes, "gen_ai.retrieval.documents", *_OUTPUTS)))
    span.arguments = first(attributes, "gen_ai.retrieval.query.text", "db.query.text", *_INPUTS)


def _document(document: Any) -> str:
    """Its text, or where that was not recorded, its id and score."""
    return as_text(first(as_dict(document), "content", "text", "page_content") or document)


def _describe_messages(span: Span, attributes: Json, events: list[Event]) -> None:
    # Before its version 2, pydantic-ai put the events in an attribute.
    events = events + [
        (as_text(each.get("event.name")), each) for each in dicts(embedded(attributes.get("events")))
    ]
    for name, fields in events:
        if name.startswith(("gen_ai.content.", "gen_ai.client.")):
            attributes = attributes | fields
    request = _messages(attributes, "llm.input_messages") or _messages(attributes, "gen_ai.prompt")
    sent = None if request else embedded(first(attributes, *_REQUESTS))
    request = request or read_request(sent)
    replies = _messages(attributes, "llm.output_messages", "assistant")
    replies = replies or _messages(attributes, "gen_ai.completion", "assistant")[:1]
    replies = replies or read_response(first(attributes, *_RESPONSES)) or _vercel_reply(attributes)
    request = request or [_event_message(*event) for event in events if event[0].endswith(".message")]
    replies = replies or [_event_message(*event) for event in events if event[0] == "gen_ai.choice"][:1]
    if span.kind == "other" and (request or replies):
        span.kind = "llm"
    given, returned = first(attributes, *_INPUTS), first(attributes, *_OUTPUTS)
    if span.kind == "llm":
        request, replies = _with_raw_request(request, given), _with_raw_reply(replies, returned)
        span.model_call = _model_call(attributes) | request_settings(sent)
        span.ending = _ending(attributes)
    else:
        span.task, span.answer = task_in(given), answer_in(returned)
    if prompt := attributes.get("gen_ai.system_instructions"):
        request.insert(0, Message("system", text_of(embedded(prompt))))
    span.request, span.replies = request, replies


def _ending(attributes: Json) -> str | None:
    reason = embedded(first(attributes, *_FINISH_REASONS))
    written = attributes.get("gen_ai.output.messages")
    reason = dig(one_or_many(reason), 0) or dig(embedded(written), -1, "finish_reason")
    return ending_in({"finish_reason": reason})


def _model_call(attributes: Json) -> ModelCall:
    tools = first(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")
    tools = tools or [dig(each, "tool", "json_schema") for each in _indexed(attributes, "llm.tools")]
    usage = {name: first(attributes, *keys) for name, keys in _TOKENS.items()}
    return ModelCall(
        as_name(first(attributes, *_MODELS)),
        tuple(read_tools(tools or _indexed(attributes, "llm.request.functions"))),
        read_tokens(usage),
    )


def _with_raw_request(request: list[Message], raw: Any) -> list[Message]:
    """Attributes past a limit are dropped, the oldest first; the raw request then holds more."""
    if request and request[0].role in ("system", "user") and len(request) < 16:
        return request
    parsed = read_request(raw)
    return parsed if len(parsed) > len(request) else request


def _with_raw_reply(replies: list[Message], raw: Any) -> list[Message]:
    """Reasoning and logprobs are only in the raw response."""
    if not any(replies):
        return read_response(raw)
    for parsed in read_response(raw) if isinstance(embedded(raw), dict) else ():
        if not any(reply.reasoning for reply in replies):
            replies[0].reasoning = parsed.reasoning
        replies[0].logprobs = replies[0].logprobs or parsed.logprobs
        replies[0].model_call |= parsed.model_call
    return replies


def _vercel_reply(attributes: Json) -> list[Message]:
    text = first(attributes, "ai.response.text", "ai.response.object")
    said = {"role": "assistant", "content": text, "tool_calls": attributes.get("ai.response.toolCalls")}
    return [chat_message(said)] if text or said["tool_calls"] else []


def _event_message(name: str, fields: Json) -> Message:
    role = "assistant" if name == "gen_ai.choice" else name.removeprefix("gen_ai.").removesuffix(".message")
    said = embedded(first(fields, "gen_ai.event.content", "message"))
    if not isinstance(said, dict):
        said = {**fields, "content": fields.get("content") if said is None else said}
    content = said.get("content")
    blocks = embedded(content)
    return chat_message({"role": role, **said, "content": blocks if dicts(as_list(blocks)) else content})


def _messages(attributes: Json, prefix: str, role: str = "user") -> list[Message]:
    messages = []
    for entry in _indexed(attributes, prefix):
        if "function_call_name" in entry:
            arguments = entry.get("function_call_arguments_json")
            entry["function_call"] = {"name": entry["function_call_name"], "arguments": arguments}
        content = entry.get("content")
        if isinstance(content, str) and content.startswith('[{"'):  # blocks, written as a string
            blocks = embedded(content)
            entry["content"] = blocks if all("type" in block for block in dicts(blocks)) else content
        elif content is None and "contents" not in entry:
            entry["content"] = ""
        messages.append(chat_message({"role": role, **entry}))
    return messages


def _indexed(attributes: Json, prefix: str) -> list[Json]:
    """The list that attributes such as `PREFIX.0.role` spell out, or that Phoenix keeps under `PREFIX`."""
    start = prefix + "."
    pairs = [(key[len(start) :], value) for key, value in attributes.items() if key.startswith(start)]
    if not pairs and prefix.startswith(("llm.", "retrieval.")):
        pairs = list(_spelled_out(embedded(attributes.get(prefix)), ""))
    root: Json = {}
    for path, value in pairs:
        for filler in _OPENINFERENCE_PREFIXES:
            path = path.replace(f".{filler}", ".")
        *parents, leaf = path.split(".")
        node = root
        for part in parents:
            if not isinstance(child := node.get(part), dict):
                child = node[part] = {}
            node = child
        node[leaf] = value
    numbered = {key: value for key, value in root.items() if key.isdecimal()}
    return dicts(_with_lists(numbered)) if numbered else []


def _spelled_out(value: Any, path: str) -> list[tuple[str, Any]]:
    if not isinstance(value, dict | list) or path.endswith(("arguments.", ".content.")):
        return [] if value is None else [(path[:-1], value)]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, item in items for pair in _spelled_out(item, f"{path}{key}.")]


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda digits: (len(digits), digits))]
    return {key: _with_lists(value) if isinstance(value, dict) else value for key, value in node.items()}
