"""What the agent's live calls cost."""

from safari.llm.catalog import ModelFacts, look_up
from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.readers.formats.recording_lines import ReplyLine, RequestLine
from safari.readers.messages.model_calls import read_tokens
from safari.readers.scalars import as_int, as_text
from safari.readers.values import Json, as_dict, dig, first
from safari.replaying.recording import encoded

CHARACTERS_PER_TOKEN = 4
_USUAL_REPLY = 1000  # tokens, where a request sets no limit


def prices(model: str | None) -> ModelFacts:
    """Of a model as an agent names it, which is without its provider."""
    names = (model, f"openai/{model}", f"anthropic/{model}") if model else ()
    return next((facts for facts in map(look_up, names) if facts.rates), ModelFacts())


def expected_cost(body: Json) -> float | None:
    """Before a call: its prompt, and a reply as long as the request allows."""
    limit = as_int(first(body, "max_tokens", "max_completion_tokens", "max_output_tokens"))
    return prices(as_text(body.get("model"))).price(Tokens(_size(body), limit or _USUAL_REPLY))


def add_call(usage: Usage, request: RequestLine, reply: ReplyLine) -> None:
    if reply.status < 300:
        tokens = _tokens(request, reply)
        usage.record(tokens, prices(as_text(request.body.get("model"))).price(tokens))


def _tokens(request: RequestLine, reply: ReplyLine) -> Tokens:
    stated = as_dict(reply.response.get("usage"))
    if (counts := read_tokens(stated)) is None:  # Chat Completions streams state none unless asked
        return Tokens(_size(request.body), _size(reply.response), estimated=True)
    details = first(stated, "prompt_tokens_details", "input_tokens_details")
    read = stated.get("cache_read_input_tokens") or dig(details, "cached_tokens")
    written = stated.get("cache_creation_input_tokens")
    return Tokens(counts.input, counts.output, as_int(read) or 0, as_int(written) or 0)


def _size(body: Json) -> int:
    return len(encoded(body)) // CHARACTERS_PER_TOKEN
