"""The messages of agent frameworks, which name their kind with a class in place of a role."""

from collections.abc import Callable

from safari.readers.messages.building import Message, Output, call
from safari.readers.messages.content import read_content, read_logprobs, text_of
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.providers import chat_message, read_call, read_output
from safari.readers.scalars import as_int, as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, dicts, dig, first, one_or_many

_LANGCHAIN_TYPES = frozenset({"human", "ai", "tool", "system", "function", "chat"})


def framework_of(value: Json) -> str | None:
    kind = value.get("type")
    if value.get("kind") in ("request", "response") and isinstance(value.get("parts"), list):
        return "pydantic-ai"
    if not isinstance(kind, str):
        return "autogen" if "models_usage" in value and "content" in value else None
    if _langchain_role(value):
        return "langchain"
    if kind.endswith(("Message", "Event")) and (
        "content" in value or ("source" in value and "result" in value)
    ):
        return "autogen"
    return None


def _langchain_role(value: Json) -> str | None:
    kind = value["type"]
    if kind == "constructor":
        kind = as_text(dig(value, "id", -1))
    elif "source" in value or (kind == "SystemMessage" and "additional_kwargs" not in value):
        return None  # AutoGen has classes of the same names
    role: str = kind.lower().removesuffix("chunk").removesuffix("message")
    return role if role in _LANGCHAIN_TYPES and "content" in _langchain_fields(value) else None


def _langchain_fields(value: Json) -> Json:
    return as_dict(first(value, "kwargs", "data")) or value


def _langchain(value: Json) -> Message:
    fields = _langchain_fields(value)
    extra = as_dict(fields.get("additional_kwargs"))
    calls = dicts(fields.get("tool_calls")) + dicts(fields.get("invalid_tool_calls"))
    return chat_message(
        {
            **{key: dig(fields, "response_metadata", key) for key in ("model", "model_name", "token_usage")},
            **fields,
            "role": fields.get("role") or _langchain_role(value),
            "tool_calls": calls or first(extra, "tool_calls", "function_call"),
            "reasoning": extra.get("reasoning_content") or dig(extra, "reasoning", "summary"),
            "logprobs": dig(fields, "response_metadata", "logprobs"),
        }
    )


def _autogen(value: Json) -> Message:
    kind, content, source = value.get("type"), value.get("content"), as_name(value.get("source"))
    message = Message("assistant", agent=source, reasoning=as_text(value.get("thought")))
    message.source_id, message.time = as_name(value.get("id")), as_time(value.get("created_at"))
    message.model_call, items = read_model_call(value), dicts(content)
    message.is_fragment = kind == "ModelClientStreamingChunkEvent"
    if items and all("call_id" in item for item in items):
        message.role, message.agent = "tool", None
        message.outputs = [read_output(item, item.get("content")) for item in items]
    elif items and all("arguments" in item for item in items):
        message.calls = [read_call(item) for item in items]
    elif result := as_dict(value.get("result")):
        message.role = "tool"
        message.outputs = [Output(as_text(result.get("output")), exit_code=as_int(result.get("exit_code")))]
    else:
        parts = one_or_many(content)
        message.text = joined(*("[image]" if dig(part, "data") else text_of(part) for part in parts))
        if kind == "SystemMessage":
            message.role = "system"
        elif kind == "UserMessage" or (source or "").lower() in ("user", "user_proxy", "human"):
            message.role = "user"
    return message


def _pydantic_ai(value: Json) -> Message:
    parts = dicts(value["parts"])
    message = Message("assistant" if value["kind"] == "response" else "system")
    texts: list[str] = []
    reasoning, calls, outputs = [], [], []
    for part in parts:
        kind, content = as_text(part.get("part_kind")), part.get("content")
        call_id, tool = as_name(part.get("tool_call_id")), as_name(part.get("tool_name"))
        if kind.endswith("tool-call"):
            calls.append(call(tool, part.get("args"), call_id))
        elif kind.endswith("tool-return") or (kind == "retry-prompt" and tool):
            failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "retried")
            outputs.append(Output(text_of(content), call_id, tool, failed))
        elif kind == "thinking":
            reasoning.append(as_text(content))
        else:
            texts += map(_pydantic_text, one_or_many(content))
            message.role = "user" if kind == "user-prompt" else message.role
    message.text, message.reasoning = joined(*texts), joined(*reasoning)
    message.calls, message.outputs, message.model_call = calls, outputs, read_model_call(value)
    message.time = as_time(value.get("timestamp") or dig(parts, 0, "timestamp"))
    message.logprobs = read_logprobs(dig(first(value, "provider_details", "vendor_details"), "logprobs"))
    return message


def _pydantic_text(part: object) -> str:
    is_binary = dig(part, "kind") == "binary"
    return f"[{as_text(dig(part, 'media_type'))[:40]}]" if is_binary else read_content(part).text


READERS: dict[str, Callable[[Json], Message]] = {
    "langchain": _langchain,
    "autogen": _autogen,
    "pydantic-ai": _pydantic_ai,
}
