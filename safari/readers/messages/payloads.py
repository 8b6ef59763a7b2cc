"""What was sent to a model and what it answered, in whatever shape a logger or a tracer kept them."""

from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.messages.building import Message, Output
from safari.readers.messages.content import is_block, read_logprobs, text_of
from safari.readers.messages.dialects import is_message, read_message
from safari.readers.messages.model_calls import ModelCall, read_model_call
from safari.readers.messages.providers import chat_message
from safari.readers.scalars import as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, one_or_many

_TASK_KEYS = ("task", "input", "question", "query", "prompt", "user_prompt", "message")


def system_prompt(request: Json) -> str:
    """The system prompt that a request keeps beside its messages."""
    prompt = first(
        request, "system", "instructions", "system_prompt", "system_instruction", "systemInstruction"
    )
    prompt = prompt or dig(request, "config", "system_instruction")
    return text_of(dig(prompt, "parts") or prompt) if prompt else ""


def read_request(payload: Any) -> list[Message]:
    payload = embedded(payload)
    messages = []
    if isinstance(payload, dict) and not is_message(payload):
        if prompt := system_prompt(payload):
            messages.append(Message("system", prompt))
        payload = embedded(first(payload, "messages", "input", "contents", "prompt", "prompts") or payload)
    entries = one_or_many(payload)
    if len(entries) == 1 and isinstance(entries[0], list):  # LangChain sends a batch of one
        entries = entries[0]
    for entry in entries:
        if entry and not _is_tool_definition(entry):
            message = read_message(entry)
            message.role = "user" if message.role == "unknown" else message.role
            messages.append(message)
    return messages


def request_settings(payload: Any) -> ModelCall:
    """The model and the tools that a request names."""
    listed = [entry["content"] for entry in as_list(payload) if _is_tool_definition(entry)]
    settings = read_model_call(payload) | read_model_call(dig(payload, "config"))
    return settings | read_model_call({"tools": listed}) if listed else settings


def _is_tool_definition(entry: Any) -> bool:
    """Langfuse lists the tools on offer among the messages."""
    if not isinstance(entry, dict) or entry.get("role") != "tool" or "tool_call_id" in entry:
        return False
    content = as_dict(entry.get("content"))
    return "function" in content or "input_schema" in content or {"name", "parameters"} <= content.keys()


def read_reply(response: Any) -> list[Message]:
    """What a model said, from a provider's whole response. Empty if this is no response."""
    response = as_dict(response)
    if choice := as_dict(dig(response, "choices", 0)):
        said = as_dict(choice.get("message")) or {"content": choice.get("text")}
        replies = (
            [chat_message({"role": "assistant", **said})] if "message" in choice or "text" in choice else []
        )
        for reply in replies:
            reply.logprobs = reply.logprobs or read_logprobs(choice.get("logprobs"))
    elif isinstance(dig(candidate := dig(response, "candidates", 0) or response, "content", "parts"), list):
        replies = [chat_message({"role": "assistant", **candidate["content"]})]
    elif is_message(response):
        replies = [read_message(response)]
    else:
        replies = [read_message(item) for item in dicts(response.get("output")) if is_message(item)]
    for reply in replies:
        reply.time = reply.time or as_time(first(response, "created", "created_at"))
        reply.source_id = reply.source_id or as_name(response.get("id"))
    if replies:
        replies[-1].model_call |= read_model_call(response)
    return replies


def read_response(payload: Any) -> list[Message]:
    """A model span's output: a whole response, messages, content blocks or bare text."""
    parsed = embedded(payload)
    if generations := as_list(dig(parsed, "generations")):
        generation = as_dict(dig(generations, 0, 0) or generations[0])
        parsed = generation.get("message") or generation.get("text")
    elif isinstance(dig(parsed, "messages"), list):
        parsed = parsed["messages"][-1:]
    if replies := read_reply(parsed):
        return replies
    entries = dicts(parsed)
    if entries and all(map(is_message, entries)):
        return [read_message(entry) for entry in entries]
    if entries and all(map(is_block, entries)):
        return [chat_message({"role": "assistant", "content": entries})]
    if isinstance(parsed, dict) and (parsed.get("tool_calls") or "content" in parsed):
        return [chat_message({**parsed, "role": "assistant"})]
    return [Message("assistant", as_text(parsed))] if parsed else []


def one_reply(replies: list[Message]) -> Message:
    """The items of one response as a single message."""
    merged = replies[0] if replies else Message("assistant")
    for reply in replies[1:]:
        merge(merged, reply)
    return merged


def merge(message: Message, more: Message) -> None:
    """Add a later piece of one reply. Some writers repeat in it all that came before."""
    message.text = _extended(message.text, more.text)
    message.reasoning = _extended(message.reasoning, more.reasoning)
    calls = [made for made in more.calls if made.id is None or made not in message.calls]
    message.calls, message.outputs = [*message.calls, *calls], [*message.outputs, *more.outputs]
    message.is_raw |= more.is_raw
    message.logprobs = (*(message.logprobs or ()), *(more.logprobs or ())) or None
    message.model_call = more.model_call | message.model_call  # a later piece repeats the usage so far


def _extended(text: str, more: str) -> str:
    return more if more.startswith(text) else joined(text, more)


def read_tool_output(payload: Any) -> Output:
    """A tool span's output: bare, or wrapped in a tool message, an MCP result or `{output}`."""
    parsed = embedded(payload)
    if isinstance(parsed, dict) and len(parsed) == 1 and "output" in parsed:
        parsed = payload = parsed["output"]
    if isinstance(parsed, dict):
        if is_message(parsed) and (outputs := read_message(parsed).outputs):
            return outputs[0]
        blocks = dicts(parsed.get("content"))
        if blocks and all(map(is_block, blocks)):
            return Output(text_of(blocks), is_error=parsed.get("isError") is True)
    return Output(payload if isinstance(payload, str) and not isinstance(parsed, str) else text_of(parsed))


def task_in(payload: Any) -> str:
    """The user's request within the input of a whole agent or chain, if it has one of the usual keys."""
    parsed = embedded(payload)
    if isinstance(parsed, dict) and not is_message(parsed):
        parsed = first(parsed, "messages", *_TASK_KEYS)
    if isinstance(parsed, str):
        return parsed
    entries = one_or_many(parsed)
    return next((said.text for said in map(read_message, entries) if said.role == "user" and said.text), "")


def answer_in(payload: Any) -> str:
    """The final answer within the output of a whole agent or chain, if it is plain text."""
    parsed = embedded(payload)
    if isinstance(parsed, dict):
        parsed = first(parsed, "output", "answer", "result", "final_output")
    return parsed if isinstance(parsed, str) else ""
