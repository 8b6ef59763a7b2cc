"""Anthropic's Messages API, with prompt caching."""

import json
from dataclasses import dataclass
from typing import Literal

from safari.llm.messages import ContextOverflow, ImageTurn, Reply, Request, Tokens, ToolRequest, UserTurn
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.wire import (
    CACHE_UP_TO_HERE,
    NOTHING,
    Json,
    arguments_object,
    call_sdk,
    marked_parts,
    number,
    string,
)

_STOPS: dict[str, Literal["length", "refusal"]] = {"max_tokens": "length", "refusal": "refusal"}


@dataclass(frozen=True)
class MessagesAdapter:
    endpoint: Endpoint

    def complete(self, request: Request) -> Reply:
        body: Json = {
            "model": self.endpoint.name,
            "max_tokens": request.max_output_tokens,
            "messages": [
                {"role": "user", "content": _user_blocks(message)}
                if isinstance(message, UserTurn)
                else {"role": "assistant", "content": _reply_blocks(message)}
                for message in request.messages
            ],
        }
        if request.system:
            body["system"] = [_text_block(request.system) | CACHE_UP_TO_HERE]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        if request.is_worth_caching_whole:
            # At the top level the mark follows the last block by itself, and earlier messages never change.
            body |= CACHE_UP_TO_HERE
        return call_sdk(self.endpoint.timed_for(request), "messages", body, self._reply)

    def _reply(self, payload: Json) -> Reply:
        blocks, tokens = payload["content"], tokens_in(payload.get("usage"))
        if not isinstance(blocks, list):
            raise TypeError("not a message")
        if payload.get("stop_reason") == "model_context_window_exceeded":
            raise ContextOverflow(f"{self.endpoint.model}: the window filled during the reply", tokens=tokens)
        calls = tuple(
            ToolRequest(
                string(block["id"]), string(block["name"]), json.dumps(block["input"], ensure_ascii=False)
            )
            for block in blocks
            if block["type"] == "tool_use"
        )
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        return Reply(text, calls, _STOPS.get(payload.get("stop_reason") or "", "end"), tokens, blocks)


def tokens_in(usage: Json | None) -> Tokens:
    read, written = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
    prompt = number(usage, "input_tokens") + read + written
    return Tokens(prompt, number(usage, "output_tokens"), read, written)


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text if text.strip() else NOTHING}


def _user_blocks(turn: UserTurn) -> list[Json]:
    blocks: list[Json] = [
        {"type": "tool_result", "tool_use_id": answer.call_id, "content": answer.content or NOTHING}
        | ({"is_error": True} if answer.is_error else {})
        for answer in turn.answers
    ]
    if isinstance(turn, ImageTurn):
        source = {"type": "base64", "media_type": "image/png", "data": turn.png}
        blocks.append({"type": "image", "source": source})
    if turn.shared:
        return [*blocks, *marked_parts(turn, "text", CACHE_UP_TO_HERE)]
    return [*blocks, _text_block(turn.text)] if turn.text.strip() or not blocks else blocks


def _reply_blocks(reply: Reply) -> list[Json]:
    blocks = reply.native if isinstance(reply.native, list) else _rebuilt(reply)
    # The API can write blank text or end on thinking, but accepts neither back.
    blocks = [_mended(block) for block in blocks if block["type"] != "text" or block["text"].strip()]
    if not blocks or blocks[-1]["type"] in ("thinking", "redacted_thinking"):
        blocks.append(_text_block(""))
    return blocks


def _mended(block: Json) -> Json:
    is_broken = block["type"] == "tool_use" and not isinstance(block["input"], dict)
    return block | {"input": {}} if is_broken else block


def _rebuilt(reply: Reply) -> list[Json]:
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call.arguments)}
        for call in reply.calls
    ]
    return [{"type": "text", "text": reply.text}, *calls]
