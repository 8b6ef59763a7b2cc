"""A message's content: a string, or the blocks and parts of any provider."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from safari.readers.messages.building import Output, call
from safari.readers.scalars import as_flag, as_int, as_name, as_number, as_text
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, has, one_or_many
from safari.trajectory import ToolCall

_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_TOOL_NAMES = ("name", "tool_name", "toolName")
_WRAPPER_KEYS = frozenset({"role", "parts", "content", "blocks", "content_type", "format"})
_ENVELOPE_KEYS = ("role", "content", "parts", "blocks", "segments", "message", "body", "payload", "data")


@dataclass(slots=True)
class Content:
    texts: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    logprobs: list[tuple[str, float]] = field(default_factory=list)
    in_citation: bool = False
    is_raw: bool = False  # a block of an unknown kind is among the texts, as JSON

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.texts))


def read_content(value: Any) -> Content:
    content = Content()
    if isinstance(value, dict) and value.keys() <= _WRAPPER_KEYS:  # Gemini's `{role, parts}`, say
        value = first(value, "parts", "content", "blocks") or value
    for block in one_or_many(value):
        if isinstance(block, dict) and (found := _reader_of(block)):
            found[0](found[1], content)
        else:
            content.texts.append(as_text(block))
            content.is_raw |= isinstance(block, dict) and _is_envelope(block, isinstance(value, list))
    return content


def _is_envelope(block: Json, is_listed: bool) -> bool:
    """As against a structured answer such as `{"total": 4100}`, which is whole as JSON."""
    return is_listed or not block.keys().isdisjoint(_ENVELOPE_KEYS)


def text_of(value: Any) -> str:
    """Blocks as their text, and any other value as JSON."""
    if isinstance(value, str):
        return value
    blocks = one_or_many(value)
    if not any(isinstance(block, dict) and _is_prose_or_media(block) for block in blocks):
        return as_text(value)
    return "\n".join(
        read_content(block).text if isinstance(block, dict) and _is_prose_or_media(block) else as_text(block)
        for block in blocks
    )


def read_logprobs(value: Any) -> tuple[tuple[str, float], ...] | None:
    """Token probabilities as OpenAI writes them: a list of entries, bare or under `content`."""
    if not value:
        return None
    if isinstance(tokens := dig(value, "tokens"), list):
        pairs = list(zip(tokens, as_list(value.get("token_logprobs")), strict=False))
    else:
        entries = as_list(dig(value, "content") or value)
        pairs = [(e.get("token"), e.get("logprob")) if isinstance(e, dict) else ("", e) for e in entries]
    known = ((as_text(token), as_number(number)) for token, number in pairs)
    return tuple((token, number) for token, number in known if number is not None) or None


def _is_prose_or_media(block: Json) -> bool:
    """A tool's own data may have a `type` or a `text` too, and must not lose its other fields."""
    found = _reader_of(block)
    if found and found[0] is _text:
        return block.keys() <= _TEXT_BLOCK_KEYS
    return bool(found and found[0] is _media and not block.keys().isdisjoint(_MEDIA_KEYS))


def _text(block: Json, content: Content) -> None:
    text = as_text(first(block, "text", "content", "refusal", "value"))
    cited = bool(block.get("citations"))
    if block.get("thought") is True:
        content.reasoning.append(text)
    elif content.texts and (cited or content.in_citation):  # citations split one sentence into blocks
        content.texts[-1] += text
    else:
        content.texts.append(text)
    content.in_citation = cited
    content.logprobs += read_logprobs(block.get("logprobs")) or ()


def _reasoning(block: Json, content: Content) -> None:
    if block.get("redacted"):
        content.reasoning.append(as_text(block.get("summary")))
        return
    for key in ("thinking", "reasoning", "summary", "content", "text", "reasoningText"):
        if block.get(key):
            content.reasoning.append(read_content(block[key]).text)


def _call(block: Json, content: Content) -> None:
    inner = as_dict(first(block, "function", "tool_call")) or block
    name = first(inner, *_TOOL_NAMES) or str(block.get("type")).removesuffix("_call")
    arguments = first(inner, "arguments", "input", "args", "action", "operation", "code", "queries")
    if arguments is None:  # OpenTelemetry keeps a server tool's own fields under the part's type
        arguments = block.get("server_tool_call")
    made = call(name, arguments, first(block, *_CALL_IDS) or inner.get("id"))
    content.calls.append(made)
    returned = first(block, "output", "outputs", "results", "error")  # a tool that the provider ran
    if returned is not None:
        content.outputs.append(Output(text_of(returned), made.id, made.name, bool(block.get("error"))))


def _result(block: Json, content: Content) -> None:
    value = first(block, "content", "output", "result", "response", "tools", "server_tool_call_response")
    failed = as_flag(first(block, "is_error", "isError")) or block.get("status") == "error"
    code = None
    if isinstance(value, dict):
        kind, code = as_text(value.get("type")), as_int(first(value, "return_code", "exit_code"))
        failed |= kind.endswith("_tool_result_error") or kind in ("error-text", "error-json")
        if value.keys() == {"type", "value"}:
            value = value["value"]
    call_id, name = as_name(first(block, *_CALL_IDS)), as_name(first(block, *_TOOL_NAMES))
    content.outputs.append(Output(text_of(_without_ciphertext(value)), call_id, name, failed, code))


def _call_with_result(block: Json, content: Content) -> None:
    """Vercel's UI messages keep a call and its outcome in one part, whose type names the tool."""
    part = as_dict(block.get("toolInvocation")) or block
    name = first(part, *_TOOL_NAMES) or block["type"].removeprefix("tool-")
    made = call(name, first(part, "input", "args", "rawInput"), part.get("toolCallId"))
    content.calls.append(made)
    state, returned = part.get("state"), first(part, "errorText", "output", "result")
    if state == "output-denied":
        returned = dig(part, "approval", "reason") or "The user denied this call."
    if returned is not None or state in ("output-available", "output-error", "result"):
        failed = state in ("output-error", "output-denied")
        content.outputs.append(Output(text_of(returned), made.id, made.name, failed))


def is_finished_call(part: Any) -> bool:
    """Whether this part is of the kind that holds a call together with its result."""
    if not isinstance(part, dict) or not ("toolInvocation" in part or has(part, "toolCallId", "state")):
        return False
    return isinstance(kind := part.get("type"), str) and kind.startswith(("tool-", "dynamic-tool"))


def _source(block: Json, content: Content) -> None:
    content.texts.append(f"[source {as_text(first(block, 'url', 'title', 'filename'))[:200]}]")


def _function_response(block: Json, content: Content) -> None:
    response = block.get("response")
    failed = bool(dig(response, "error"))
    if list(as_dict(response)) in (["output"], ["error"], ["content"]):
        (response,) = block["response"].values()
    call_id, name = as_name(block.get("id")), as_name(block.get("name"))
    content.outputs.append(Output(text_of(response), call_id, name, failed))


def _without_ciphertext(value: Any) -> Any:
    if isinstance(value, list) and any("encrypted_content" in item for item in dicts(value)):
        return [{k: v for k, v in item.items() if k != "encrypted_content"} for item in dicts(value)]
    return value


def _media(block: Json, content: Content) -> None:
    if dig(block, "source", "type") == "text":
        content.texts.append(as_text(dig(block, "source", "data")))
        return
    kind = as_text(first(block, "type", "mimeType", "mime_type") or "image")
    url = dig(block, "image_url", "url") or first(block, "image_url", "url") or dig(block, "source", "url")
    where = f" {url[:200]}" if isinstance(url, str) and url.startswith("http") else ""
    if kind == "uri":  # OpenTelemetry's
        kind, uri = as_text(block.get("modality") or "file"), as_text(block.get("uri"))
        where = "" if uri.startswith("data:") else f" {uri[:200]}"
    content.texts.append(f"[{kind.removeprefix('input_').removesuffix('_url')[:40]}{where}]")


def _unreadable(block: Json, content: Content) -> None:
    """Encrypted reasoning and cache markers hold nothing to read."""


_BlockReader = Callable[[Json, Content], None]
_TYPES: dict[_BlockReader, str] = {
    _text: "text input_text output_text summary_text reasoning_text refusal",
    _reasoning: "thinking reasoning",
    _call: "tool_use tool_call tool-call toolCall function",
    _result: "tool_result tool-result tool_call_response server_tool_call_response tool_search_output",
    _media: "image image_url input_image audio input_audio video file input_file document blob binary media"
    " computer_screenshot uri",
    _source: "source-url source-document",
    _unreadable: "redacted_thinking step-start",
}
_BY_TYPE = {kind: reader for reader, kinds in _TYPES.items() for kind in kinds.split()}
_BY_ENDING = {"_tool_use": _call, "_call": _call, "_tool_result": _result, "_call_output": _result}
# Gemini and Bedrock name a part by its only key.
_BY_KEY: dict[str, _BlockReader] = {
    "functionCall": _call,
    "function_call": _call,
    "toolUse": _call,
    "functionResponse": _function_response,
    "function_response": _function_response,
    "toolResult": _result,
    "reasoningContent": _reasoning,
    "inlineData": _media,
    "inline_data": _media,
    "cachePoint": _unreadable,
}
_TEXT_BLOCK_KEYS = frozenset(
    {"type", "text", "content", "annotations", "citations", "cache_control", "cache_prompt", "logprobs"}
    | {"id", "index", "meta", "_meta", "internal", "refusal", "enable_truncation"}
)
_MEDIA_KEYS = frozenset(
    {"source", "data", "base64", "image", "image_url", "image_urls", "inlineData", "inline_data", "file_data"}
)


def _reader_of(block: Json) -> tuple[_BlockReader, Json] | None:
    kind = block.get("type")
    if isinstance(kind, str):
        if ("state" in block or "toolInvocation" in block) and is_finished_call(block):
            return _call_with_result, block
        reader = _BY_TYPE.get(kind) or next((r for end, r in _BY_ENDING.items() if kind.endswith(end)), None)
        return (reader, block) if reader else None
    for key, value in block.items():
        if key in _BY_KEY and isinstance(value, dict):
            return _BY_KEY[key], value
    if dig(block, "image", "source"):
        return _media, block
    return (_text, block) if isinstance(block.get("text"), str) else None


def is_provider_block(value: Json) -> bool:
    """Stricter than `is_block`, for what may be a model's own answer in JSON, such as `{"text": ...}`."""
    kind = value.get("type")
    return isinstance(kind, str) and kind in _BY_TYPE and (kind != "text" or _is_prose_or_media(value))


def is_block(value: Json) -> bool:
    return _reader_of(value) is not None
