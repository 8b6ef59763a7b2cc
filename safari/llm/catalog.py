"""A model's window and prices, from the table that litellm ships."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import orjson

from safari.llm import agents
from safari.llm.messages import Tokens
from safari.llm.settings import ModelSettings
from safari.llm.tokens import litellm_file

TABLE_FILE = "model_prices_and_context_window_backup.json"
CAUTIOUS_WINDOW = 32_000
# What litellm lets stand between a provider and a model's name to choose an API, as in bedrock/converse/….
_ROUTE = re.compile(r"(?:converse(?:_like)?|invoke|responses|chat|o_series|gpt5_series|openai|gemini)/")
_SAME_TABLE = {"ollama_chat": "ollama", "vertex_ai_beta": "vertex_ai"}
_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True)
class Rates:
    """Dollars a token, for prompts of more than `above` tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True)
class ModelFacts:
    window: int = CAUTIOUS_WINDOW
    max_output: int | None = None
    rates: tuple[Rates, ...] = ()  # by rising `above`; none if the price is unknown
    is_text_only: bool = False  # as far as the table says
    takes_breakpoints: bool = False  # OpenAI's marks for its prompt cache
    is_agent: bool = False  # a coding agent's client, which adds to a prompt and may send it more than once

    def price(self, tokens: Tokens) -> float | None:
        if not self.rates:
            return None
        rates = self._reached(tokens.input)[-1]
        fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
        return (
            fresh * rates.input
            + tokens.cache_read * rates.cache_read
            + tokens.cache_write * rates.cache_write
            + tokens.output * rates.output
        )

    def highest_price(self, prompt: int, output: int) -> float:
        """The most that a call can cost: writing to the provider's cache may be dearer than not."""
        prices = (prompt * max(r.input, r.cache_write) + output * r.output for r in self._reached(prompt))
        return max(prices, default=0.0)

    def _reached(self, prompt: int) -> list[Rates]:
        return [*self.rates[:1], *(rates for rates in self.rates[1:] if prompt > rates.above)]


@cache
def look_up(model: str) -> ModelFacts:
    if model.startswith(f"{agents.PROVIDER}/"):
        return ModelFacts(agents.WINDOW, is_agent=True)
    entry = _entry(model)
    window, max_output = entry.get("max_input_tokens"), entry.get("max_output_tokens")
    limits = int(window or CAUTIOUS_WINDOW), int(max_output) if max_output else None
    return ModelFacts(
        *limits,
        _rates(entry),
        is_text_only=entry.get("supports_vision") is False,
        takes_breakpoints=bool(entry.get("supports_prompt_cache_breakpoint")),
    )


@cache
def rates_for(model: str, terms: tuple[str, ...]) -> tuple[Rates, ...]:
    """On terms that the table names within its keys, such as "priority". Others change nothing."""
    entry = _entry(model)
    for mark in (f"_{term}" for term in terms if term):
        entry = entry | {key.replace(mark, ""): rate for key, rate in entry.items() if mark in key}
    return _rates(entry)


def facts_of(settings: ModelSettings) -> ModelFacts:
    """The table's facts, but for those that the user gives."""
    facts = look_up(settings.model)
    if settings.price is not None:
        fresh, output = (dollars / 1e6 for dollars in settings.price)
        facts = replace(facts, rates=(Rates(0, fresh, output, fresh, fresh),))
    return replace(facts, window=settings.context_window or facts.window)


@cache
def _table() -> dict[str, dict[str, Any]]:
    try:
        table: dict[str, dict[str, Any]] = orjson.loads(litellm_file(TABLE_FILE).read_bytes())
    except (OSError, ValueError):
        return {}
    return table


def _entry(model: str) -> dict[str, Any]:
    provider, _, name = model.partition("/")
    provider = _SAME_TABLE.get(provider, provider)
    if entry := _table().get(model) or _table().get(f"{provider}/{name}"):
        return entry
    entry = _table().get(name, {})
    if str(entry.get("litellm_provider")).startswith(provider):  # at another provider it has another price
        return entry
    route = _ROUTE.match(name)
    return _entry(f"{provider}/{name[route.end() :]}") if route else {}


def _rates(entry: dict[str, Any]) -> tuple[Rates, ...]:
    tiers = {0: entry} | {int(tier["range"][0]): tier for tier in _listed_tiers(entry)}
    for match in filter(None, map(_LONG_PROMPT_RATE.fullmatch, entry)):
        dearer = {key.removesuffix(match[1]): rate for key, rate in entry.items() if key.endswith(match[1])}
        tiers[int(match[2]) * 1000] = {"output_cost_per_token": entry.get("output_cost_per_token")} | dearer
    found = []
    for above, tier in sorted(tiers.items()):
        fresh, output = tier.get("input_cost_per_token"), tier.get("output_cost_per_token")
        if fresh is None or output is None:
            return ()
        read, write = tier.get("cache_read_input_token_cost"), tier.get("cache_creation_input_token_cost")
        found.append(Rates(above, fresh, output, fresh if read is None else read, write or fresh))
    return tuple(found)


def _listed_tiers(entry: dict[str, Any]) -> list[dict[str, Any]]:
    return [tier for tier in entry.get("tiered_pricing") or () if "range" in tier]
