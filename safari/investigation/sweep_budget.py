"""How much a sweep may read, so that nobody gets a surprise bill."""

from collections.abc import Iterable

from safari.errors import UsageError
from safari.llm.client import Client
from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.toolbox.fold import folded_length
from safari.trajectory import Run

RUN_LIMIT, BATCH_LIMIT = 500_000, 5_000_000  # tokens, where no budget is given
_SHARE_OF_BUDGET = 0.7  # the rest is for the loop and the checks
_CHARACTERS_PER_TOKEN = 3.2  # of a folded run, with the question that each piece repeats
_MILLION = 1_000_000


def has_budget(client: Client) -> bool:
    return (client.settings.max_tokens, client.settings.max_cost) != (None, None)


def sweep_allowance(client: Client, spent: Usage) -> float:
    """The tokens that one run's sweep may take. Cached replies count, so a rerun reads the same pieces."""
    if not has_budget(client):
        return RUN_LIMIT
    settings, limits = client.settings, [float("inf")]
    if settings.max_tokens is not None:
        limits.append(settings.max_tokens - spent.nominal_tokens)
    if settings.max_cost is not None and (price := sweep_price(client, _MILLION)):
        limits.append((settings.max_cost - (spent.nominal_cost or 0)) / price * _MILLION)
    return min(limits) * _SHARE_OF_BUDGET


def sweep_price(client: Client, tokens: int) -> float | None:
    """Priced by the call, as a provider may charge more for one long prompt."""
    call = Tokens(input=9500, output=500)
    price = client.price(call)
    return None if price is None else price * tokens / (call.input + call.output)


def tokens_and_price(client: Client, tokens: int) -> str:
    price = sweep_price(client, tokens)
    return f"about {round(tokens, -3) or tokens:,} tokens" + ("" if price is None else f" (${price:,.2f})")


def likely_sweep(run: Run, window: int) -> int:
    """About the tokens of this run's sweep with no budget. 0 if the folded run fits the window."""
    tokens = int(folded_length(run, run.scope) / _CHARACTERS_PER_TOKEN)
    return min(tokens, RUN_LIMIT) if tokens > window else 0


def refuse_large_sweeps(sweeps: Iterable[int], client: Client) -> None:
    """Before any call is made. `sweeps` has each run's `likely_sweep`, and `client` is the sweeping one."""
    needed = [tokens for tokens in sweeps if tokens]
    if sum(needed) > BATCH_LIMIT:
        raise UsageError(
            f"{len(needed):,} runs are too long for the window, and sweeping them would take "
            f"{tokens_and_price(client, sum(needed))}. Nothing was sent. "
            "Give a budget with --max-tokens or --max-cost"
        )
