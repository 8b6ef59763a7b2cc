"""One message of any provider or framework, told apart by its own fields."""

from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.messages.building import Message, Output, RunBuilder, call
from safari.readers.messages.content import is_block, read_content, read_logprobs, text_of
from safari.readers.values import (
    Json,
    as_flag,
    as_int,
    as_name,
    as_text,
    as_time,
    dicts,
    dig,
    first,
    joined,
)
from safari.trajectory import Role, Step, ToolCall

_ROLE_NAMES: dict[Role, str] = {
    "system": "system developer",
    "user": "user human customer",
    "assistant": "assistant ai model agent gpt bot chatbot",
    "tool": "tool function ipython observation environment toolresult tool_result tool-response",
}
ROLES: dict[str, Role] = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
_SPEAKER_KEYS = ("role", "speaker", "from", "sender", "author", "agent", "agent_name", "actor")
_TEXT_KEYS = ("content", "text", "message", "value", "utterance")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")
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


def read_message(value: Any) -> Message:
    """Any JSON value as one message. What is not understood is kept as JSON, with the role `unknown`."""
    if not isinstance(value, dict):
        if isinstance(value, list) and len(value) == 2 and as_text(value[0]).lower() in ROLES:
            return chat_message({"role": value[0], "content": value[1]})
        return Message("unknown", text_of(value))
    if "role" in value:
        return chat_message(value)
    if is_message(value):
        return _other_message(value)
    if fields := turn_fields(value):
        return chat_message({**value, "role": value[fields[0]], "content": value[fields[1]]})
    return Message("unknown", as_text(value))


def add_plain_message(builder: RunBuilder, value: Any) -> Step | None:
    """Add an OpenAI message that has no other fields, as `read_message` would but several times faster."""
    if type(value) is not dict or len(value) > 3:
        return None
    role, text = value.get("role"), value.get("content")
    if len(value) == 2:
        is_plain = type(text) is str and role in ("assistant", "user", "system")
        return builder.add_text(role, text) if is_plain else None  # type: ignore[arg-type]
    if role == "tool" and type(text) is str and type(call_id := value.get("tool_call_id")) is str:
        return builder.add_result(text, call_id or None)
    calls = value.get("tool_calls")
    if role == "assistant" and type(calls) is list and (type(text) is str or value.get("content", 0) is None):
        step = builder.add_text("assistant", text or "")
        if calls := [read_call(each) for each in calls if type(each) is dict]:
            builder.add_calls(step, calls)
        return step
    return None


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str):
        return True
    from safari.readers.messages.frameworks import framework_of

    return bool(framework_of(value)) or is_item(value) or isinstance(dig(value, "message", "role"), str)


def is_item(value: Json) -> bool:
    """Whether this is a Responses item other than a message."""
    kind = value.get("type")
    return isinstance(kind, str) and kind.endswith(("_call", "_output", "reasoning")) and is_block(value)


def _other_message(value: Json) -> Message:
    from safari.readers.messages.frameworks import READERS, framework_of

    if framework := framework_of(value):
        return READERS[framework](value)
    if is_item(value):
        message = chat_message({"role": "assistant", "content": [value], "id": value.get("id")})
        message.role = "assistant" if message.calls or not message.outputs else "tool"
        return message
    message = chat_message(value["message"])  # a choice, or a logger's envelope
    message.logprobs = message.logprobs or read_logprobs(value.get("logprobs"))
    message.time = message.time or as_time(first(value, "timestamp", "created_at"))
    return message


def speaker(label: str) -> tuple[Role, str | None]:
    """The role and the agent's name that a speaker's label stands for."""
    label = label.strip()
    if role := ROLES.get(label.lower().removeprefix("messagerole.").rstrip(".:")):
        return role, None
    return ("assistant", label) if label else ("unknown", None)


def chat_message(value: Json) -> Message:
    """`{role, content}`, as OpenAI, Anthropic, Gemini, Bedrock and their imitators write it."""
    label, content = value["role"], value.get("content")
    role, agent = (ROLES.get(label), None) if type(label) is str else ("unknown", None)
    if role is None:
        role, agent = speaker(label)
    if type(content) is str and len(value) == 2 and role != "tool":
        return Message(role, content, agent)
    message = Message(role, agent=agent)
    if content is None:
        content = _content_by_another_name(value)
    if role == "tool":
        _read_tool_message(message, value, content)
    else:
        _read_spoken_message(message, value, content)
    if (time := value.get("timestamp") or value.get("created_at")) is not None:
        message.time = as_time(time)
    return message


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
            message.outputs = [_output(each, each.get("content")) for each in nested]
            return
    message.outputs = [_output(value, content)]


def _output(value: Json, content: Any) -> Output:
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
        reason = as_text(dig(error, "message") or error)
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
        message.logprobs = tuple(blocks.logprobs) or None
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


def turn_fields(value: Any) -> tuple[str, str] | None:
    """The keys of the speaker and the text, in a home-made message such as `{speaker, text}`."""
    if not isinstance(value, dict):
        return None
    keys = {key.lower(): key for key in value}
    who = next(
        (keys[key] for key in _SPEAKER_KEYS if key in keys and isinstance(value[keys[key]], str)), None
    )
    what = next((keys[key] for key in _TEXT_KEYS if key in keys), None)
    return (who, what) if who and what else None


def dialect_of(values: list[Any]) -> str:
    """The name of the format that these messages are in."""
    from safari.readers.messages.frameworks import framework_of

    objects = dicts(values)
    for value in objects:
        kinds = {as_text(block.get("type")) for block in dicts(value.get("content"))}
        if "role" not in value and (framework := framework_of(value)):
            return framework
        if "stop_reason" in value or any(kind.endswith(_ANTHROPIC_BLOCKS) for kind in kinds):
            return "anthropic"
        if is_item(value) or value.get("object") == "response" or kinds & {"input_text", "output_text"}:
            return "openai-responses"
    return "openai-chat" if any("role" in value or "choices" in value for value in objects) else "chat"
