"""Keeping `--max-cost`: before each live call, the most that it can cost is set aside."""

from dataclasses import dataclass

from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.readers.formats.recording_lines import Api, ReplyLine
from safari.readers.scalars import as_int, as_text
from safari.readers.values import Json, as_dict, dig, first
from safari.replaying import costs
from safari.text.excerpts import one_line

# No reply is capped below this. A tight cap would change what the agent does, and some servers ignore one.
_LEAST_CAP = 32_000
_LONGEST_REPLY = 128_000  # tokens, where the table of prices gives no limit
_CAPPED_SHARE = 4  # a capped call leaves room for others that run beside it
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class OverBudget(Exception):
    """Its text says why a call was not made."""


@dataclass(frozen=True, eq=False)
class Hold:
    """Dollars that are set aside for a call under way."""

    body: Json  # as it is to be sent
    dollars: float = 0.0
    cap: int | None = None  # on the reply's tokens, where safari has lowered it


class Budget:
    """Runs on one event loop may share it."""

    def __init__(self, limit: float | None = None, usage: Usage | None = None) -> None:
        self.limit, self.usage = limit, usage or Usage()
        self.shortfall: str | None = None  # why a call was first refused, or its reply cut short
        self._holds: set[Hold] = set()
        self._lost = 0.0  # the most that calls can have cost whose replies were never seen whole
        self._longest_history = 0  # in tokens, for requests that leave the history to the provider

    @property
    def left(self) -> float:
        """Of a limit, in dollars."""
        held = self._lost + sum(each.dollars for each in self._holds)
        return (self.limit or 0.0) - (self.usage.cost or 0.0) - held

    def expect_history(self, tokens: int) -> None:
        self._longest_history = max(self._longest_history, tokens)

    def hold(self, api: Api | None, body: Json) -> Hold:
        """`api` is None for a request of another kind, such as one for embeddings."""
        if self.limit is None:
            return Hold(body)
        facts = costs.dearest_prices(body)
        if not facts.rates or self.usage.cost is None:
            model = one_line(as_text(body.get("model")), 80)
            raise OverBudget(
                f"--max-cost cannot be kept, as the price of {model} is not known: use --max-replays"
            )
        left = self.left
        omits_history = body.get("previous_response_id") or body.get("conversation")
        prompt = costs.prompt_size(body) + (self._longest_history if omits_history else 0)
        replies = as_int(body.get("n") or dig(body, "generationConfig", "candidateCount")) or 1
        asked = first(body, *_LIMITS) or dig(body, "generationConfig", "maxOutputTokens")
        longest = as_int(asked) or facts.max_output or _LONGEST_REPLY
        cap, most = None, facts.highest_price(prompt, longest * replies)
        if most > left and api not in (None, "compact"):
            for_prompt = facts.highest_price(prompt, 0)
            affordable = int(longest * (left - for_prompt) / ((most - for_prompt) or 1))
            thinking = as_int(dig(body, "thinking", "budget_tokens")) or 0
            cap = min(longest, max(affordable // _CAPPED_SHARE, _LEAST_CAP + thinking))
            most = facts.highest_price(prompt, cap * replies)
        if most > left:
            raise OverBudget(
                f"the next call could cost ${most:.2f} with a long reply, "
                f"and ${max(left, 0):.2f} of --max-cost is left"
            )
        self._holds.add(hold := Hold(_capped(api, body, cap) if cap else body, most, cap))
        return hold

    def settle(self, hold: Hold, reply: ReplyLine | None) -> Tokens:
        """With no reply, as when the agent was stopped, the provider may still charge for all of it."""
        self._holds.discard(hold)
        if reply is None:
            self._lost += hold.dollars
            return Tokens()
        before = self.usage.cost or 0.0
        tokens = costs.add_call(self.usage, hold.body, reply)
        if tokens.estimated and reply.error:
            self._lost += max(0.0, hold.dollars - ((self.usage.cost or 0.0) - before))
        self.expect_history(tokens.input + tokens.output)
        return tokens


def _capped(api: Api | None, body: Json, cap: int) -> Json:
    if api == "gemini":
        return body | {"generationConfig": as_dict(body.get("generationConfig")) | {"maxOutputTokens": cap}}
    usual = {"chat": "max_completion_tokens", "messages": "max_tokens"}.get(api or "", "max_output_tokens")
    return body | {next((key for key in _LIMITS if body.get(key)), usual): cap}
