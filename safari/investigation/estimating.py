"""`--dry-run`: what an investigation would take, from one accepted turn to every turn with a full window."""

from typing import Any

from safari.investigation.attribution import MOST_CLAIMS
from safari.investigation.result import Estimate
from safari.investigation.sweep import Plan
from safari.investigation.sweep_budget import sweep_price
from safari.llm.client import Client
from safari.llm.messages import Tokens
from safari.loop.loop import Loop
from safari.loop.window import affordable

_USUAL_REPLY, _USUAL_TURNS = 400, 3
_USUAL_CHECKS = Tokens(input=3000, output=200)  # of one claim, and of the suspects
_LARGEST_CHECKS = MOST_CLAIMS * 4000 + 5000  # tokens


def estimate_of(
    loop: Loop[Any], plan: Plan, sweeper: Client, *, before: int, samples: int, run_tokens: int
) -> Estimate:
    """`before` is the tokens of the calls that come before the sweep."""
    client, window, max_turns = loop.client, loop.window, loop.conversation.max_turns
    first = min(
        client.size(loop.first_request()) + (window.first_memory if plan.chosen else 0), window.prompt
    )

    def needs(turns: int, result: int, reply: int, checks: Tokens) -> tuple[int, float | None]:
        prompts = (min(first + turn * (result + reply), window.prompt) for turn in range(turns))
        calls = [*(Tokens(prompt, reply) for prompt in prompts), checks] * samples + [Tokens(input=before)]
        prices = [*map(client.price, calls), sweep_price(sweeper, plan.tokens)]
        tokens = plan.tokens + sum(call.input + call.output for call in calls)
        return tokens, None if None in prices else sum(filter(None, prices))

    least = needs(1, 0, _USUAL_REPLY, _USUAL_CHECKS)
    usual = needs(min(_USUAL_TURNS, max_turns), window.one_result // 2, _USUAL_REPLY, _USUAL_CHECKS)
    most_tokens, most_cost = needs(
        max_turns, window.one_result, window.reply, Tokens(_LARGEST_CHECKS, window.reply)
    )
    if client.settings.max_cost is not None:
        most_cost = min(most_cost or 0.0, client.settings.max_cost)
    most_tokens = int(min(most_tokens, affordable(client, Tokens(input=1_000_000)) + plan.tokens))
    shows = loop.conversation.shows
    return Estimate(
        model=client.settings.model,
        context_window=client.window,
        run_tokens=run_tokens,
        fits_window=shows == "whole",
        shown="swept" if shows == "part" else shows,
        min_tokens=least[0],
        min_cost=least[1],
        usual_tokens=usual[0],
        usual_cost=usual[1],
        max_tokens=min(most_tokens, client.settings.max_tokens or most_tokens),
        max_cost=most_cost,
        sweep_tokens=plan.tokens,
        unswept_tokens=plan.tokens_left,
    )
