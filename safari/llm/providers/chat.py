"""Plain, unstreamed Chat Completions: vLLM, Ollama, llama.cpp and most gateways."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from safari.errors import ProviderError
from safari.llm.messages import ImageTurn, Reply, Request, Tokens, ToolRequest, UserTurn, made_up_call_id
from safari.llm.providers import failures
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.openai_responses import ResponsesAdapter
from safari.llm.providers.wire import NOTHING, Json, arguments_object, call_sdk, marked_parts, number, string

_STOPS: dict[str, Literal["end", "length", "refusal"]] = {
    "length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}
_LITELLM_WRAPPER = "provider_specific_fields"  # where it moves the fields of a message that it does not know


@dataclass
class ChatAdapter:
    endpoint: Endpoint
    # Every local server honours the older name, and Ollama silently ignores the newer.
    output_cap: str = "max_tokens"
    responses: ResponsesAdapter | None = None  # once the server has said that the model needs that API

    def complete(self, request: Request) -> Reply:
        if self.responses:
            return self.responses.complete(request)
        cap, endpoint = self.output_cap, self.endpoint.timed_for(request)
        body = {"model": endpoint.name, **chat_body(request), cap: request.max_output_tokens}
        try:
            return call_sdk(endpoint, "chat.completions", body, lambda got: chat_reply(got, request))
        except ProviderError as error:
            if cap == "max_tokens" and failures.wants_newer_cap_name(error):
                self.output_cap = "max_completion_tokens"
            elif failures.wants_responses(error):
                self.responses = ResponsesAdapter(self.endpoint)
            else:
                raise
        return self.complete(request)


def chat_body(request: Request, mark: Json | None = None) -> Json:
    """`mark` goes on a shared opening, for a model that caches only what is marked."""
    messages = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        messages += _user_messages(message, mark) if isinstance(message, UserTurn) else [_assistant(message)]
    tools = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    return {"messages": messages, **({"tools": tools} if tools else {})}


def _user_messages(turn: UserTurn, mark: Json | None) -> list[Json]:
    messages: list[Json] = [
        {"role": "tool", "tool_call_id": answer.call_id, "content": answer.content or NOTHING}
        for answer in turn.answers
    ]
    if isinstance(turn, ImageTurn):
        image = {"type": "image_url", "image_url": {"url": turn.url}}
        messages.append({"role": "user", "content": [image, {"type": "text", "text": turn.text or NOTHING}]})
    elif turn.shared and mark:
        messages.append({"role": "user", "content": marked_parts(turn, "text", mark)})
    elif turn.text or not messages:
        messages.append({"role": "user", "content": turn.text or NOTHING})
    return messages


def _assistant(reply: Reply) -> Json:
    """The server's own message, mended only where it would reject its own words."""
    native: Json = reply.native if isinstance(reply.native, dict) else {"content": reply.text}
    message = {key: value for key, value in native.items() if value not in (None, [], {})}
    if details := message.get(_LITELLM_WRAPPER, {}).get("reasoning_details"):
        # OpenRouter wants its reasoning back where it gave it. Gemini's stays wrapped, for litellm to read.
        del message[_LITELLM_WRAPPER]
        message["reasoning_details"] = details
    content = message.get("content") or ""
    message |= {"role": "assistant", "content": content if reply.calls or reply.text.strip() else NOTHING}
    if reply.calls:
        originals = native.get("tool_calls") or [{}] * len(reply.calls)
        message["tool_calls"] = [_call(*pair) for pair in zip(reply.calls, originals, strict=False)]
    return message


def _call(call: ToolRequest, original: Json) -> Json:
    # Chat templates parse the arguments of earlier calls, and fail the request on broken ones.
    arguments = call.arguments if arguments_object(call.arguments) is not None else "{}"
    function = {"name": call.name or "unnamed", "arguments": arguments}
    return original | {"id": call.id, "type": "function", "function": function}


def chat_reply(payload: Json, request: Request) -> Reply:
    choice, usage = payload["choices"][0], payload.get("usage")
    message = choice["message"]
    if choice.get("finish_reason") == "error":
        raise LookupError("the server gave up while writing")
    stop = _STOPS.get("refusal" if message.get("refusal") else choice.get("finish_reason"), "end")
    prompt = number(usage, "prompt_tokens")
    written = number(usage, "total_tokens") - prompt if prompt else 0  # xAI has its reasoning only in this
    tokens = Tokens(
        input=prompt,
        output=max(number(usage, "completion_tokens"), written),
        cache_read=number(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write=number(usage, "cache_creation_input_tokens")
        or number(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
    text = _text(message.get("content") or message.get("refusal") or "")
    return Reply(text, _calls(message.get("tool_calls") or [], request), stop, tokens, message)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return string(content)


def _calls(originals: list[Json], request: Request) -> tuple[ToolRequest, ...]:
    calls: dict[str, ToolRequest] = {}
    for position, original in enumerate(originals):
        call_id, function = str(original.get("id") or ""), original["function"]
        if not call_id or call_id in calls:
            call_id = made_up_call_id(request, position)
        arguments = function.get("arguments") or "{}"
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        calls[call_id] = ToolRequest(call_id, string(function.get("name") or ""), written)
    return tuple(calls.values())
