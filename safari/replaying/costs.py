"""What the agent's live calls cost, and the most that one can cost."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from safari.llm.catalog import ModelFacts, look_up, rates_for
from safari.llm.messages import Tokens
from safari.llm.sizing import Sizer
from safari.llm.usage import Usage
from safari.readers.formats.recording_lines import ReplyLine
from safari.readers.messages.model_calls import read_tokens
from safari.readers.scalars import as_int, as_text
from safari.readers.values import Json, as_dict, dig, first

CHARACTERS_PER_TOKEN = 4
_LONG_CACHE = "above_1hr"  # as the table of prices calls it
_HIDDEN_PROMPT = 600  # tokens in which a server explains tools to the model
_PICTURE_URL = re.compile(r"data:image/[\w.+-]+;base64,")
_CACHE_MARK = "1h"  # the `ttl` that asks for it
_MOST_PIXELS = 2048 * 2048


def prices(model: str | None, *terms: str) -> ModelFacts:
    """Of a model as an agent names it, which is without its provider. `terms` are such as "priority"."""
    for name in (model, f"openai/{model}", f"anthropic/{model}", f"gemini/{model}") if model else ():
        if (facts := look_up(name)).rates:
            return replace(facts, rates=rates_for(name, terms))
    return ModelFacts()


def dearest_prices(body: Json) -> ModelFacts:
    """On the terms that a request asks for."""
    long_cache = [_LONG_CACHE] if any(text == _CACHE_MARK for text in _texts(body)) else []
    return prices(as_text(body.get("model")), as_text(body.get("service_tier")), *long_cache)


def add_call(usage: Usage, body: Json, reply: ReplyLine) -> Tokens:
    if reply.status >= 300:
        return Tokens()
    stated = as_dict(first(reply.response, "usage", "usageMetadata"))
    tokens, model = _tokens(stated, body, reply.response), as_text(body.get("model"))
    tier = as_text(
        reply.response.get("service_tier") or stated.get("service_tier") or body.get("service_tier")
    )
    cost = prices(model, tier).price(tokens)
    if cost is not None and (kept_long := as_int(dig(stated, "cache_creation", "ephemeral_1h_input_tokens"))):
        written = replace(tokens, cache_write=kept_long)
        dearer, usual = prices(model, tier, _LONG_CACHE).price(written), prices(model, tier).price(written)
        cost += (dearer or 0.0) - (usual or 0.0)
    usage.record(tokens, cost)
    return tokens


def _tokens(stated: Json, body: Json, response: Json) -> Tokens:
    if (counts := read_tokens(stated)) is None:  # Chat Completions streams state none unless asked
        return Tokens(_rough_size(body), _rough_size(response), estimated=True)
    details = first(stated, "prompt_tokens_details", "input_tokens_details")
    read = first(stated, "cache_read_input_tokens", "cachedContentTokenCount") or dig(
        details, "cached_tokens"
    )
    written = stated.get("cache_creation_input_tokens") or dig(details, "cache_write_tokens")
    return Tokens(counts.input, counts.output, as_int(read) or 0, as_int(written) or 0)


def _rough_size(body: Json) -> int:
    model = as_text(body.get("model"))
    return sum(
        len(each) // CHARACTERS_PER_TOKEN + 1 if isinstance(each, str) else Sizer(model).picture(each)
        for each in _texts(body)
    )


def prompt_size(body: Json) -> int:
    """In tokens, on the high side."""
    model = as_text(body.get("model"))
    return _HIDDEN_PROMPT + sum(
        _text_size(each, model) + 1 if isinstance(each, str) else Sizer(model).picture(each)
        for each in _texts(body)
    )


@lru_cache(maxsize=2**14)  # each request repeats the earlier texts
def _text_size(text: str, model: str) -> int:
    return Sizer(model).text(text)


def _texts(value: Any) -> Iterator[str | int]:
    """Each key and value as text, and each picture as its number of pixels."""
    if isinstance(value, dict):
        is_picture = as_text(first(value, "media_type", "mimeType", "mime_type")).startswith("image/")
        for key, each in value.items():
            yield key
            yield from [_pixels(as_text(each))] if is_picture and key == "data" else _texts(each)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str) and (opening := _PICTURE_URL.match(value)):
        yield _pixels(value[opening.end() :])
    else:
        yield str(value)


def _pixels(encoded: str) -> int:
    """From a PNG's header. Other pictures are taken to be as large as providers let one be."""
    with suppress(ValueError):
        if (head := base64.b64decode(encoded[:32])).startswith(b"\x89PNG"):
            return min(int.from_bytes(head[16:20]) * int.from_bytes(head[20:24]), _MOST_PIXELS)
    return _MOST_PIXELS
