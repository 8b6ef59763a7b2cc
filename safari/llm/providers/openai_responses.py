"""OpenAI's Responses API, with nothing stored at OpenAI."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from safari.errors import ProviderError
from safari.llm.catalog import look_up
from safari.llm.messages import ImageTurn, Reply, Request, Tokens, ToolRequest, UserTurn
from safari.llm.providers import failures
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.wire import NOTHING, Json, call_sdk, marked_parts, number, string

_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


@dataclass
class ResponsesAdapter:
    endpoint: Endpoint
    can_reason: bool = True  # until the model turns down the request for its sealed reasoning

    def complete(self, request: Request) -> Reply:
        marks = look_up(self.endpoint.model).takes_breakpoints  # older models find a shared opening unaided
        items: list[Json] = []
        for message in request.messages:
            items += _user_items(message, marks) if isinstance(message, UserTurn) else _reply_items(message)
        prefix = ascii((request.system, request.opening or items[:1]))
        body: Json = {
            "model": self.endpoint.name,
            "input": items,
            "max_output_tokens": request.max_output_tokens,
            "store": False,
            "include": ["reasoning.encrypted_content"] if self.can_reason else [],
            # Sends requests that begin alike to the machine that has their prefix.
            "prompt_cache_key": hashlib.sha256(prefix.encode()).hexdigest()[:32],
        }
        if marks and request.opening and not request.is_worth_caching_whole:
            body["extra_body"] = {"prompt_cache_options": {"mode": "explicit"}}
        if request.system:
            body["instructions"] = request.system
        if request.tools:
            # Strict mode is the default here, and would make every optional argument required.
            body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
        try:
            return call_sdk(self.endpoint.timed_for(request), "responses", body, _reply)
        except ProviderError as error:
            if not body["include"] or not failures.cannot_reason(error):
                raise
        self.can_reason = False
        return self.complete(request)


def _user_items(turn: UserTurn, marks: bool) -> list[Json]:
    items: list[Json] = [
        {"type": "function_call_output", "call_id": answer.call_id, "output": answer.content or NOTHING}
        for answer in turn.answers
    ]
    if isinstance(turn, ImageTurn):
        image = {"type": "input_image", "image_url": turn.url, "detail": "auto"}
        text = {"type": "input_text", "text": turn.text or NOTHING}
        items.append({"role": "user", "content": [image, text]})
    elif turn.shared and marks:
        items.append({"role": "user", "content": marked_parts(turn, "input_text", _BREAKPOINT)})
    elif turn.text or not items:
        items.append({"role": "user", "content": turn.text or NOTHING})
    return items


def _reply_items(reply: Reply) -> list[Json]:
    if isinstance(reply.native, list):
        items = list(reply.native)
        while items and items[-1]["type"] == "reasoning":  # rejected without the item that it led to
            items.pop()
    else:
        items = [{"role": "assistant", "content": reply.text}] if reply.text else []
        items += [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            for call in reply.calls
        ]
    return items or [{"role": "assistant", "content": NOTHING}]


def _reply(payload: Json) -> Reply:
    items, usage = payload["output"], payload.get("usage")
    if not isinstance(items, list) or payload.get("status") not in ("completed", "incomplete", None):
        raise TypeError("not a finished response")
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = tuple(
        ToolRequest(string(item["call_id"]), string(item["name"]), string(item.get("arguments") or "{}"))
        for item in items
        if item["type"] == "function_call"
    )
    reason = (payload.get("incomplete_details") or {}).get("reason")
    stop: Literal["end", "length", "refusal"] = "length" if payload.get("status") == "incomplete" else "end"
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        stop = "refusal"
    tokens = Tokens(
        input=number(usage, "input_tokens"),
        output=number(usage, "output_tokens"),
        cache_read=number(usage, "input_tokens_details", "cached_tokens"),
        cache_write=number(usage, "input_tokens_details", "cache_write_tokens"),
    )
    text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
    return Reply(text, calls, stop, tokens, items)
