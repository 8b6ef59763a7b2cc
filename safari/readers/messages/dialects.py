"""One message of any provider or framework, told apart by its own fields."""

from typing import Any

from safari.readers.messages.building import Message
from safari.readers.messages.content import is_block, is_finished_call, read_logprobs, text_of
from safari.readers.messages.frameworks import READERS, framework_of
from safari.readers.messages.model_calls import UNKNOWN, read_model_call
from safari.readers.messages.providers import ROLES, chat_message
from safari.readers.scalars import as_text, as_time
from safari.readers.values import Json, dicts, dig, first

_SPEAKER_KEYS = ("role", "speaker", "from", "sender", "author", "agent", "agent_name", "actor")
_TEXT_KEYS = ("content", "text", "message", "value", "utterance")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")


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
        message = chat_message({**value, "role": value[fields[0]], "content": value[fields[1]]})
        message.unknown_role = None  # a speaker may well be a name
        return message
    return Message("unknown", as_text(value))


def read_steps(value: Any) -> list[Message]:
    """`read_message`, except that a user interface's message, which holds a whole turn, is taken apart."""
    parts = value.get("parts") or value.get("content") if type(value) is dict and "role" in value else None
    if type(parts) is not list or not any(map(is_finished_call, parts)):
        return [read_message(value)]
    messages: list[Message] = []
    for group in _replies_in(parts):
        reply = chat_message({**value, "content": group})
        outputs, reply.outputs = reply.outputs, ()
        reply.model_call = UNKNOWN if messages else reply.model_call
        stamp: Json = {"source_id": reply.source_id, "time": reply.time}
        messages += filter(None, (reply, *(Message("tool", outputs=[each], **stamp) for each in outputs)))
    return messages


def _replies_in(parts: list[Any]) -> list[list[Any]]:
    """Whatever follows a call, other than another call, was written after its result had come."""
    groups: list[list[Any]] = [[]]
    for last, part in zip([None, *parts], parts, strict=False):
        if is_finished_call(last) and not is_finished_call(part):
            groups.append([])
        groups[-1].append(part)
    return groups


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str):
        return True
    return bool(framework_of(value)) or is_item(value) or isinstance(dig(value, "message", "role"), str)


def is_item(value: Json) -> bool:
    """Whether this is a Responses item other than a message."""
    kind = value.get("type")
    return isinstance(kind, str) and kind.endswith(("_call", "_output", "reasoning")) and is_block(value)


def _other_message(value: Json) -> Message:
    if framework := framework_of(value):
        return READERS[framework](value)
    if is_item(value):
        message = chat_message({"role": "assistant", "content": [value], "id": value.get("id")})
        message.role = "assistant" if message.calls or not message.outputs else "tool"
        return message
    message = chat_message(value["message"])  # a choice, or a logger's envelope
    message.logprobs = message.logprobs or read_logprobs(value.get("logprobs"))
    message.time = message.time or as_time(first(value, "timestamp", "created_at"))
    message.model_call |= read_model_call(value)
    message.is_fragment |= value.get("done") is False  # Ollama
    return message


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
