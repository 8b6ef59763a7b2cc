"""Finding a request to a model and its response in one record, wherever the logger has put them."""

import re
from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.discovery import find_conversations
from safari.readers.label_fields import LABEL_KEYS
from safari.readers.messages.building import Message
from safari.readers.messages.dialects import is_message, read_message
from safari.readers.messages.payloads import read_reply, read_response
from safari.readers.messages.stream_events import as_whole_response
from safari.readers.scalars import as_text
from safari.readers.values import Json, as_dict, as_list, dig, first

_REQUESTS = ("request", "request_body", "responses_create_params", "body", "kwargs", "proxy_server_request",
             "requestBody", "raw_request", "req", "inputs", "input")  # fmt: skip
_RESPONSES = ("response", "response_body", "completion", "response_obj", "responseBody", "raw_response",
              "original_response")  # fmt: skip
_GRADERS = re.compile(r"(?i)expect|gold|ideal|reference|truth|target|judge|grad|eval")  # not the agent
_SNIFFED = 200


def request_in(document: Json) -> tuple[Json, list[Any]]:
    """The request, and the messages that it sent."""
    holders = [_opened(document[key]) for key in _REQUESTS if key in document]
    holders = [holder for holder in holders if holder]
    for request in (*holders, document):
        sent = first(request, "messages", "input", "contents")
        if sent is None and isinstance(request.get("prompt"), list):
            sent = request["prompt"]
        if isinstance(sent, str):
            is_request = "model" in request or request is not document
            is_request |= "type" in as_dict(dig(document, "output", 0))
            sent = _listed(embedded(sent)) or ([{"role": "user", "content": sent}] if is_request else [])
        if _listed(sent):
            return request, sent
    return next(iter(holders), document), []


def _opened(value: Any) -> Json:
    """A request or a response, which may be JSON in a string, or the `body` of an HTTP message."""
    holder = as_dict(as_whole_response(value))
    return as_dict(as_whole_response(holder.get("body"))) or holder


def _listed(sent: Any) -> list[Any]:
    return sent if isinstance(sent, list) and any(map(is_message, sent[:_SNIFFED])) else []


def history_in(document: Json, response: Json) -> list[Any]:
    """What a response answers, where that is under none of the usual keys."""
    answers = (*_RESPONSES, "choices", "candidates", "output", "outputs")
    rest = {key: value for key, value in document.items() if key not in answers and value is not response}
    if len(found := find_conversations(rest)) == 1:
        return found[0][2]
    prompt = first(_opened(first(document, *_REQUESTS)) or document, "prompt", "question", "query")
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) and prompt else []


def response_in(document: Json, sent: list[Any]) -> tuple[Json, list[Message]]:
    """The response, and what the model said in it."""
    given = first(document, *_RESPONSES)
    response = _opened(given) if given else {}
    if isinstance(given, str) and not (is_response(response) or is_message(response)):
        response = {}  # the model's own answer in JSON
    if given is None and not is_response(document):
        others = ((key, value) for key, value in document.items() if type(value) is dict)
        response = next(
            (value for key, value in others if is_response(value) and not _GRADERS.search(key)), {}
        )
    response = response or ({} if "role" in document else document)
    if "choices" in response and not isinstance(dig(response, "choices", 0, "message"), dict):
        return {}, []  # a multiple-choice question, say
    replies = read_reply(response)
    if response.get("error") and (response is not document or response.get("object") == "response"):
        return response, [*replies, Message("system", as_text(response["error"]), is_error=True)]
    if replies or not sent:
        return response, replies
    if not given and "output" not in document:
        return response, []
    last = read_message(sent[-1])
    if given:
        replies = read_response(given) if not isinstance(given, str) else [Message("assistant", given)]
        is_listed = last.role == "assistant" and all(each.text.strip() in last.text for each in replies)
        return response, [] if is_listed else replies
    answer = None if last.role == "assistant" else document.get("output")
    if isinstance(answer, str) and answer:
        return response, [Message("assistant", answer)]
    entries = [answer] if isinstance(answer, dict) else as_list(answer)
    return response, [read_message(entry) for entry in entries if is_message(entry)]


def is_response(value: Any) -> bool:
    """Whether this is a provider's whole response."""
    if not isinstance(value, dict) or value.keys().isdisjoint(("choices", "candidates", "object", "type")):
        return False
    said = dig(value, "choices", 0, "message") or dig(value, "candidates", 0, "content")
    is_anthropic = value.get("type") == "message" and "stop_reason" in value
    return isinstance(said, dict) or value.get("object") == "response" or is_anthropic


def is_exchange(value: Any) -> bool:
    """Whether a record holds both the messages that were sent and a response."""
    if not isinstance(value, dict) or value.keys().isdisjoint(_RESPONSES):
        return False
    return bool(request_in(value)[1])


def exchanges_in(value: Any, depth: int = 3) -> Iterator[Json]:
    """The exchanges that a logger has wrapped in other objects, or listed under a key."""
    if is_exchange(value):
        yield value
    elif depth and isinstance(value, dict) and "messages" not in value:
        for key, inner in value.items():
            if isinstance(inner, dict) and key not in LABEL_KEYS:
                yield from (value | each for each in exchanges_in(inner, depth - 1))
            elif is_exchange(dig(inner, 0)) and key not in LABEL_KEYS:
                yield from inner
