"""The APIs as a server reads them: which one a path belongs to, and how a request in each is changed."""

import re
import time
from itertools import takewhile

from safari.readers.formats.recording_lines import Api, ReplyLine
from safari.readers.values import Json, as_list, dig

_PATHS: dict[str, Api] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/responses/compact": "compact",
    "/v1/messages": "messages",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}
_LOGPROBS = "message.output_text.logprobs"
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)")


def api_of(path: str) -> Api | None:
    """None for what is no call to a model, such as /models or /v1/messages/count_tokens."""
    return next((api for ending, api in _PATHS.items() if path.rstrip("/").endswith(ending)), None)


def settings_in(path: str) -> Json:
    """What Gemini and Azure say in the path, and the others in the body."""
    settings: Json = {"model": model[1]} if (model := _MODEL_IN_PATH.search(path)) else {}
    return settings | {"stream": True} if path.endswith(":streamGenerateContent") else settings


def input_items(body: Json) -> list[Json]:
    """The input of a request to the Responses API, which may be one bare text."""
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)


def with_advice(api: Api, body: Json, advice: str) -> Json:
    """The request, with the advice as the last thing that the user said."""
    if api == "gemini":
        said = {"role": "user", "parts": [{"text": advice}]}
        return body | {"contents": [*as_list(body.get("contents")), said]}
    if api in ("responses", "compact"):
        return body | {"input": [*input_items(body), {"role": "user", "content": advice}]}
    messages = as_list(body.get("messages"))
    if api == "messages" and dig(messages, -1, "role") == "user":  # there, the roles take turns
        content = messages[-1].get("content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else as_list(content)
        advised = messages[-1] | {"content": [*blocks, {"type": "text", "text": advice}]}
        return body | {"messages": [*messages[:-1], advised]}
    return body | {"messages": [*messages, {"role": "user", "content": advice}]}


def with_logprobs(api: Api, body: Json) -> Json:
    """The request, asking for the probability of each token of its reply. Only OpenAI's APIs are asked."""
    if api == "chat" and not body.get("logprobs"):
        return body | {"logprobs": True}
    if api == "responses" and _LOGPROBS not in (included := as_list(body.get("include"))):
        return body | {"include": [*included, _LOGPROBS]}
    return body


def with_instructions(api: Api, body: Json, lines: str) -> Json:
    """The request, with these lines at the end of its system prompt."""
    if api == "gemini":
        key = "system_instruction" if "system_instruction" in body else "systemInstruction"
        return body | {key: {"parts": [*as_list(dig(body, key, "parts")), {"text": lines}]}}
    if api != "chat":
        key = "system" if api == "messages" else "instructions"
        return body | {key: _followed_by(body.get(key), lines)}
    messages = as_list(body.get("messages"))
    opening = list(takewhile(lambda each: dig(each, "role") in ("system", "developer"), messages))
    last = opening[-1] if opening else {"role": "system"}
    longer = last | {"content": _followed_by(last.get("content"), lines)}
    return body | {"messages": [*opening[:-1], longer, *messages[len(opening) :]]}


def _followed_by(content: object, lines: str) -> object:
    if isinstance(content, list):
        return [*content, {"type": "text", "text": lines}]
    return f"{content}\n{lines}" if content else lines


def refusal(call: int, reason: str) -> ReplyLine:
    """An error that no SDK retries."""
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": f"safari: {reason}"}}
    return ReplyLine(call, time.time(), 400, body)
