"""A message as a server's reply, in each of the APIs."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from safari.readers.bytes.parsing import embedded
from safari.readers.formats.recording_lines import ReplyLine, RequestLine
from safari.readers.messages.building import Message
from safari.readers.scalars import as_text
from safari.readers.values import Json, as_dict
from safari.replaying.events import event_text


class _Call(NamedTuple):
    id: str
    name: str
    arguments: str


def rebuilt(request: RequestLine, message: Message, step: int) -> ReplyLine:
    """The message as a reply in the request's API. Reasoning is left out: a log lacks its signature."""
    calls = [
        _Call(made.id or f"call_{step}_{number}", made.name, as_text(made.arguments))
        for number, made in enumerate(message.calls)
    ]
    whole, events = _WRITERS[request.api]
    response = {"model": request.body.get("model")} | whole(f"replayed_{step}", message.text, calls)
    if not request.body.get("stream"):
        return ReplyLine(request.call, time.time(), 200, response)
    stream = "".join(map(event_text, events(response))) + (
        "data: [DONE]\n\n" if request.api == "chat" else ""
    )
    return ReplyLine(request.call, time.time(), 200, stream=stream)


def _completion(name: str, text: str, calls: list[_Call]) -> Json:
    message: Json = {"role": "assistant", "content": text or (None if calls else "")}
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in calls
        ]
    return {
        "id": f"chatcmpl-{name}",
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def _completion_events(response: Json) -> Iterator[Json]:
    (choice,) = response["choices"]
    chunk, delta = response | {"object": "chat.completion.chunk"}, dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": index} | call for index, call in enumerate(delta["tool_calls"])]
    yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}


def _response(name: str, text: str, calls: list[_Call]) -> Json:
    part = {"type": "output_text", "text": text, "annotations": []}
    said: Json = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": [part]}
    items: list[Json] = [
        {"type": "function_call", "id": f"fc_{name}_{number}", "call_id": call.id}
        | {"name": call.name, "arguments": call.arguments}
        for number, call in enumerate(calls)
    ]
    return {
        "id": f"resp_{name}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "output": [item | {"status": "completed"} for item in ([said] if text or not calls else []) + items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 0,
        },
    }


def _response_events(response: Json) -> Iterable[Json]:
    opening: Json = response | {"status": "in_progress", "output": [], "usage": None}
    events: list[tuple[str, Json]] = [("created", {"response": opening})]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            (part,) = item["content"]
            within = at | {"content_index": 0, "logprobs": []}
            events += [
                ("output_item.added", at | {"item": item | {"content": []}}),
                ("content_part.added", within | {"part": part | {"text": ""}}),
                ("output_text.delta", within | {"delta": part["text"]}),
                ("output_text.done", within | {"text": part["text"]}),
                ("content_part.done", within | {"part": part}),
            ]
        else:
            events += [
                ("output_item.added", at | {"item": item | {"arguments": ""}}),
                ("function_call_arguments.delta", at | {"delta": item["arguments"]}),
                ("function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}),
            ]
        events.append(("output_item.done", at | {"item": item}))
    events.append(("completed", {"response": response}))
    return (
        {"type": f"response.{kind}", "sequence_number": n} | data for n, (kind, data) in enumerate(events)
    )


def _message(name: str, text: str, calls: list[_Call]) -> Json:
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    for call in calls:
        arguments = as_dict(embedded(call.arguments))
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _message_events(response: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": response | {"content": [], "stop_reason": None}}
    for index, block in enumerate(response["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": response["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}}
    yield {"type": "message_stop"}


def _candidate(name: str, text: str, calls: list[_Call]) -> Json:
    parts: list[Json] = [{"text": text}] if text or not calls else []
    parts += [
        {"functionCall": {"name": call.name, "args": as_dict(embedded(call.arguments))}} for call in calls
    ]
    return {
        "responseId": name,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
    }


def _candidate_events(response: Json) -> Iterator[Json]:
    yield response


_WRITERS = {
    "gemini": (_candidate, _candidate_events),
    "compact": (_response, _response_events),
    "chat": (_completion, _completion_events),
    "responses": (_response, _response_events),
    "messages": (_message, _message_events),
}
