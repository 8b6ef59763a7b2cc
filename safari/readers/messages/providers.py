"""Messages with a `role`, as the model providers' APIs write them."""

from collections.abc import Callable
from typing import Any, TypeGuard

from safari.readers.bytes.parsing import embedded
from safari.readers.messages.building import Message, Output, RunBuilder, call
from safari.readers.messages.content import is_provider_block, read_content, read_logprobs, text_of
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.roles import ROLES as ROLES
from safari.readers.messages.roles import speaker as speaker
from safari.readers.scalars import as_flag, as_int, as_name, as_text, as_time, error_text, joined
from safari.readers.values import Json, dicts, dig, first
from safari.text.tagged_calls import json_calls, may_hold_calls, may_hold_results
from safari.trajectory import Step, ToolCall

_KNOWN_KEYS = {
    "role",
    "content",
    "name",
    "id",
    "timestamp",
    "type",
    "tool_calls",
    "parts",
    "refusal",
    "index",
}


_USUAL_KEYS = _KNOWN_KEYS | {"model", "usage", "stop_reason", "stop_sequence", "stop_details", "annotations"}
_CALL_ROLES = ("function_call", "tool_call", "tool-call")  # ShareGPT's, whose text is the call as JSON
_BLOCKS = '[{"type"'  # content blocks, saved as a string in a table's cell
_FRAGMENT_FLAGS = frozenset({"delta", "partial", "is_partial", "isPartial", "is_delta", "chunk"})
_CALL_NAMES = frozenset({"name", "tool", "tool_name", "toolName", "function", "fn", "action"})
_CALL_ARGUMENTS = frozenset({"arguments", "args", "input", "params", "kwargs", "tool_input"})


def chat_message(value: Json) -> Message:
    """`{role, content}`, as OpenAI, Anthropic, Gemini, Bedrock and their imitators write it."""
    label, content = value["role"], value.get("content")
    role, agent = (ROLES.get(label), None) if type(label) is str else ("unknown", None)
    if role is None:
        role, agent = speaker(label)
        if label in _CALL_ROLES and (calls := [call(*each) for each in json_calls(as_text(content))]):
            return Message("assistant", calls=calls)
    if type(content) is str and role != "tool":
        if content.startswith(_BLOCKS) and (blocks := dicts(embedded(content))):
            content = blocks if all(map(is_provider_block, blocks)) else content
        elif len(value) == 2:
            return Message(role, content, agent, unknown_role=agent)
    message = Message(role, agent=agent, unknown_role=agent)
    if content is None:
        if _holds_a_message(inner := value.get("message")):  # Cursor
            return chat_message({**value, "message": None, **inner, "role": label})
        content = _content_by_another_name(value)
    if role == "tool":
        _read_tool_message(message, value, content)
    else:
        _read_spoken_message(message, value, content)
    if (time := value.get("timestamp") or value.get("created_at")) is not None:
        message.time = as_time(time)
    return message


def _holds_a_message(value: Any) -> TypeGuard[Json]:
    return isinstance(value, dict) and not value.keys().isdisjoint(("content", "parts", "tool_calls"))


def _content_by_another_name(value: Json) -> Any:
    content = first(value, "parts", "contents", "text", "message", "refusal", "output", "result", "value")
    if content is None and "content" not in value and not ("tool_calls" in value or "function_call" in value):
        return {key: item for key, item in value.items() if key not in _KNOWN_KEYS} or None
    return content


def _read_tool_message(message: Message, value: Json, content: Any) -> None:
    if type(content) is not str:
        if outputs := read_content(content).outputs:
            message.outputs = outputs
            return
        if nested := dicts(value.get("tool_responses") or value.get("tool_messages")):
            message.outputs = [read_output(each, each.get("content")) for each in nested]
            return
    message.outputs = [read_output(value, content)]


def read_output(value: Json, content: Any) -> Output:
    call_id = value.get("tool_call_id")
    if call_id is None:
        call_id = first(value, "call_id", "toolCallId", "tool_use_id", "id") or dig(value, "tool_call_ids", 0)
    output = Output(text_of(content), as_name(call_id))
    if len(value) == 3 and "tool_call_id" in value:
        return output
    output.name = as_name(first(value, "name", "tool_name", "toolName", "function"))
    output.exit_code = as_int(first(value, "exit_code", "returncode"))
    error = value.get("error")
    if error and isinstance(error, dict | str) and str(error).lower() not in ("true", "false"):
        reason = error_text(error)
        output.text = output.text if reason in output.text else joined(output.text, reason)
        error = True
    output.is_error = (
        as_flag(error) or as_flag(first(value, "is_error", "isError")) or value.get("status") == "error"
    )
    return output


def _read_spoken_message(message: Message, value: Json, content: Any) -> None:
    if type(content) is str:
        message.text = content
    elif content is not None:
        blocks = read_content(content)
        message.text, message.reasoning = blocks.text, joined(*blocks.reasoning)
        message.calls, message.outputs = blocks.calls, blocks.outputs
        message.logprobs, message.is_raw = tuple(blocks.logprobs) or None, blocks.is_raw
        if blocks.outputs and not (message.text or message.reasoning or blocks.calls):
            message.role = "tool"
    listed = value.get("tool_calls") or value.get("function_call") or value.get("toolCalls")
    if listed := listed or ("additional_kwargs" in value and dig(value, "additional_kwargs", "tool_calls")):
        calls = [read_call(each) for each in dicts(embedded(listed))]
        ids = {made.id for made in calls}
        message.calls = [*(made for made in message.calls if made.id not in ids), *calls]
    if reasoning := value.get("reasoning_content") or value.get("reasoning") or value.get("thinking"):
        message.reasoning = message.reasoning or text_of(reasoning)
    if message.role != "tool":
        message.agent = (
            as_name(value.get("name") or value.get("agent") or value.get("sender")) or message.agent
        )
    if "logprobs" in value:
        message.logprobs = read_logprobs(value["logprobs"])
    if "is_error" in value:
        message.is_error = as_flag(value["is_error"])
    if "id" in value:
        message.source_id = as_name(value["id"])
    if message.role == "assistant":
        message.model_call = read_model_call(value)
        if not value.keys() <= _USUAL_KEYS:
            _read_unusual_fields(message, value)


def _read_unusual_fields(message: Message, value: Json) -> None:
    message.is_fragment = any(value[flag] is True for flag in _FRAGMENT_FLAGS & value.keys())
    if message.calls:
        return
    if invoked := dicts(value.get("toolInvocations")):  # Vercel's AI SDK before version 5
        blocks = read_content([{"type": "tool-invocation", "toolInvocation": each} for each in invoked])
        message.calls, message.outputs = blocks.calls, blocks.outputs
        return
    for key, field in value.items():
        if isinstance(field, dict | list) and key not in _USUAL_KEYS:
            keys = next(iter(dicts(field)), {}).keys()
            if not (keys.isdisjoint(_CALL_NAMES) or keys.isdisjoint(_CALL_ARGUMENTS)):
                message.unread_field = key


def read_call(value: Json) -> ToolCall:
    """An entry of `tool_calls`, with its name and arguments at the top or under `function`."""
    function = value.get("function") or value.get("custom")
    if type(function) is dict and "name" in function and "arguments" in function and "id" in value:
        return call(function["name"], function["arguments"], value["id"])
    inner = function if isinstance(function, dict) else value
    name = inner.get("name") or function or first(value, "function_name", "tool_name", "toolName", "tool")
    arguments = inner.get("arguments") or first(inner, "arguments", "args", "input", "kwargs", "parameters")
    return call(
        name, arguments, value.get("id") or first(value, "id", "tool_call_id", "call_id", "toolCallId")
    )


def _is_marked(text: str, may_hold_tags: Callable[[str], bool]) -> bool:
    return text.startswith(_BLOCKS) or may_hold_tags(text)


def add_plain_message(builder: RunBuilder, value: Any) -> Step | None:
    """Add an OpenAI message that has no other fields, as `read_message` would but several times faster."""
    if type(value) is not dict or len(value) > 3 or builder.fragments.held:
        return None
    role, text = value.get("role"), value.get("content")
    if len(value) == 2:
        if type(text) is not str or role not in ("assistant", "user", "system"):
            return None
        if role == "assistant":
            if ("<" in text or "[" in text) and not builder.verbatim and _is_marked(text, may_hold_calls):
                return None
        elif text[:1] in "<[EF \n" and not builder.verbatim and _is_marked(text, may_hold_results):
            return None
        return builder.add_text(role, text)
    if role == "tool" and type(text) is str and type(call_id := value.get("tool_call_id")) is str:
        is_expected = call_id in builder.waiting or builder.verbatim
        return builder.add_result(text, call_id or None) if is_expected else None
    calls = value.get("tool_calls")
    if role == "assistant" and type(calls) is list and (type(text) is str or value.get("content", 0) is None):
        calls = [read_call(each) for each in calls if type(each) is dict]
        if not builder.verbatim and (not calls or calls[0].id in builder.waiting):
            return None
        step = builder.add_text("assistant", text or "")
        if calls:
            builder.add_calls(step, calls)
        return step
    return None
