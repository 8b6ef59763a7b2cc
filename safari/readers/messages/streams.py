"""From the server-sent events of a streamed reply to the response that an unstreamed call gives."""

from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.scalars import as_text
from safari.readers.values import Json, as_dict, dicts, dig

_APPENDED = frozenset({"content", "refusal", "reasoning", "reasoning_content", "arguments"})


def whole_response(stream: str) -> Json:
    return response_of(list(_events(stream)), is_done=stream.rstrip().endswith("[DONE]"))


def response_of(events: list[Json], is_done: bool = False) -> Json:
    """For the APIs of OpenAI, Anthropic and Gemini. A stream that failed or stops early has an `error`."""
    kinds = {as_text(event.get("type")) for event in events}
    if "message_start" in kinds:
        response, is_whole = _message(events)
    elif any(kind.startswith("response.") for kind in kinds):
        response, is_whole = _response(events)
    elif any("candidates" in event for event in events):
        response, is_whole = _candidate(events)
    else:
        response, is_whole = _completion(events)
        is_whole = is_whole or is_done
    for event in events:
        if event.get("error") or event.get("type") == "error":
            return response | {"error": event.get("error") or event}
    return response if is_whole else response | {"error": {"message": "the stream ended before the reply"}}


def _events(stream: str) -> Iterator[Json]:
    for event in stream.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join([line[5:] for line in event.split("\n") if line.startswith("data:")])
        if isinstance(value := embedded(data.strip()), dict):  # and not "[DONE]", a comment or a cut event
            yield value


def _completion(chunks: list[Json]) -> tuple[Json, bool]:
    response: Json = {}
    message: Json = {"role": "assistant"}
    calls: dict[str, Json] = {}
    logprobs: list[Json] = []
    finish_reason = None
    for chunk in chunks:
        response |= {key: chunk[key] for key in ("id", "model", "created", "usage") if chunk.get(key)}
        for choice in (each for each in dicts(chunk.get("choices")) if not each.get("index")):
            delta = as_dict(choice.get("delta"))
            for piece in dicts(delta.pop("tool_calls", None)):
                _extend(calls.setdefault(str(piece.pop("index", piece.get("id"))), {}), piece)
            _extend(message, delta)
            logprobs += dicts(as_dict(choice.get("logprobs")).get("content"))
            finish_reason = choice.get("finish_reason") or finish_reason
    if calls:
        message["tool_calls"] = list(calls.values())
    whole = {"message": message, "finish_reason": finish_reason, "logprobs": {"content": logprobs}}
    return response | {"choices": [whole]}, finish_reason is not None


def _extend(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            whole[key] = as_dict(whole.get(key))
            _extend(whole[key], value)
        elif value:
            whole[key] = as_text(whole.get(key)) + as_text(value) if key in _APPENDED else value


def _response(events: list[Json]) -> tuple[Json, bool]:
    items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    last = next((event for event in reversed(events) if "response" in event), {})
    response = as_dict(last.get("response"))
    is_whole = last.get("type") in ("response.completed", "response.incomplete", "response.failed")
    return response | {"output": response.get("output") or items}, is_whole


def _candidate(chunks: list[Json]) -> tuple[Json, bool]:
    response: Json = {}
    candidate: Json = {}
    parts: list[Json] = []
    for chunk in chunks:
        response |= chunk
        candidate |= (piece := as_dict(dig(chunk, "candidates", 0)))
        for part in dicts(dig(piece, "content", "parts")):
            if (
                parts
                and "text" in part
                and "text" in parts[-1]
                and part.get("thought") == parts[-1].get("thought")
            ):
                parts[-1] = parts[-1] | part | {"text": as_text(parts[-1]["text"]) + as_text(part["text"])}
            else:
                parts.append(part)
    whole = candidate | {"content": {"role": "model", "parts": parts}}
    return response | {"candidates": [whole]}, bool(candidate.get("finishReason"))


def _message(events: list[Json]) -> tuple[Json, bool]:
    message: Json = {}
    blocks: dict[Any, Json] = {}
    for event in events:
        delta, index = as_dict(event.get("delta")), str(event.get("index"))
        match event.get("type"):
            case "message_start":
                message = as_dict(event.get("message"))
            case "content_block_start":
                blocks[index] = as_dict(event.get("content_block"))
            case "content_block_delta" if index in blocks:
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    blocks[index][key] = as_text(blocks[index].get(key)) + as_text(delta[key])
            case "message_delta":
                counts = {key: count for key, count in as_dict(event.get("usage")).items() if count}
                message |= delta | {"usage": as_dict(message.get("usage")) | counts}
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = arguments  # as text, which the readers parse
    return message | {"role": "assistant", "content": list(blocks.values())}, bool(message.get("stop_reason"))
