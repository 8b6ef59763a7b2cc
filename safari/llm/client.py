"""Every model call goes through here: the window check, cache, output cap, retries and budget."""

import logging
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from safari.errors import ProviderError, UsageError
from safari.llm import agents, budget, dropped_input, output_cap
from safari.llm.agents.adapter import AgentAdapter
from safari.llm.breaker import Breaker
from safari.llm.budget import Amount, Ledger, LocalLedger
from safari.llm.cache import ReplyCache, default_folder
from safari.llm.catalog import facts_of, look_up
from safari.llm.messages import (
    Adapter,
    BudgetSpent,
    ContextOverflow,
    DroppedInput,
    NoImages,
    Reply,
    Request,
    Tokens,
)
from safari.llm.openings import first_goes_alone
from safari.llm.providers.anthropic_messages import MessagesAdapter
from safari.llm.providers.chat import ChatAdapter
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.failures import Refused, takes_no_images
from safari.llm.providers.litellm_chat import LitellmAdapter
from safari.llm.providers.openai_responses import ResponsesAdapter
from safari.llm.retries import TransientError, longest_call, with_retries
from safari.llm.settings import ModelSettings, wait_for_reply
from safari.llm.sizing import Sizer
from safari.llm.text_calls import with_text_calls
from safari.llm.usage import Usage

Keep = Callable[[Reply], bool]
_ABOUT_THE_CAP = re.compile(r"max(?:imum)?[_ ]?(?:output|completion|new)?[_ ]?tokens", re.IGNORECASE)


class Client:
    """Thread-safe and picklable. All calls through one client share one budget, kept in `ledger`."""

    def __init__(self, settings: ModelSettings, adapter: Adapter, ledger: Ledger | None = None) -> None:
        self.settings = settings
        self.adapter = adapter
        self.ledger = ledger or LocalLedger()
        self._facts = facts_of(settings)
        self._sizer = Sizer(settings.model, believes_server=not self._facts.is_agent)
        self.window = self._facts.window
        if settings.max_cost is not None and not self._facts.rates:
            raise UsageError(
                f"--max-cost needs a price, and that of {settings.model} is not known: "
                "give it as --price IN,OUT, or use --max-tokens"
            )
        self._breaker = Breaker()
        self._raised_cap = 0  # what an earlier reply needed, so that not every turn is cut first
        self._others: dict[str, Client] = {}
        self._cache = None
        if settings.cache:
            server = adapter.endpoint.server if hasattr(adapter, "endpoint") else settings.base_url
            self._cache = ReplyCache(settings.cache_dir or default_folder(), settings.model, server)

    @property
    def stopped(self) -> str | None:
        """Why no more calls are made, such as a refused key. Cached replies are still given."""
        return self._breaker.cause

    def with_model(self, name: str) -> "Client":
        """Another model, with the same settings, server and budget. It keeps its own price, if that is known.

        Ask for it where it is used: a cluster gives this client another ledger when the batch starts.
        """
        if name == self.settings.model:
            return self
        if name not in self._others:
            price = None if look_up(name).rates else self.settings.price
            self._others.setdefault(name, connect(replace(self.settings, model=name, price=price)))
        other = self._others[name]
        other.ledger = self.ledger
        return other

    def count(self, text: str) -> int:
        """The tokens that `text` adds to `size`."""
        return self._sizer.text(text)

    def size(self, request: Request) -> int:
        """The prompt's tokens, with tools, reasoning and framing, on the safe side."""
        return self._sizer.request(request)

    def price(self, tokens: Tokens) -> float | None:
        return self._facts.price(tokens)

    def complete(self, request: Request, usage: Usage, keep: Keep = lambda reply: True) -> Reply:
        """Raises ContextOverflow, BudgetSpent or ProviderError.

        `keep` says if a reply is usable. Only such a one is cached, and one that the output cap spoilt is
        asked for again with a larger cap. Where there is none, the reply is a CutReply, which says why.
        """
        if not self._facts.rates:
            usage.mark_price_unknown()
        if request.has_image and self._facts.is_text_only:  # some servers would answer without the picture
            raise NoImages(f"{self.settings.model} takes no images, according to litellm's table of models")
        size, cap = self.size(request), self._smallest_cap(request)
        if size + cap > self.window:
            raise ContextOverflow(
                f"a prompt of {size:,} tokens and a reply of {cap:,} "
                f"do not fit the window of {self.window:,} (--context-window)",
                self.window,
            )
        if self._cache is None:
            return self._finished_reply(request, size, usage, keep)
        entry = self._cache.entry(request)  # with the cap that was asked for, whichever was sent
        if reply := self._reused(self._cache.read(entry), request, usage, keep):
            return reply
        with self._cache.lock(entry, longest_call(wait_for_reply(self.settings.timeout, cap))):
            if reply := self._reused(self._cache.read(entry), request, usage, keep):
                return reply
            reply = self._finished_reply(request, size, usage, keep)
            if _is_usable(reply, keep):
                self._cache.write(entry, reply)
            return reply

    def _reused(self, reply: Reply | None, request: Request, usage: Usage, keep: Keep) -> Reply | None:
        if reply is None or not keep(reply) or self._dropped_input(request, reply):
            return None
        usage.record(reply.tokens, self.price(reply.tokens), cached=True)
        return reply

    def _finished_reply(self, request: Request, size: int, usage: Usage, keep: Keep) -> Reply:
        wanted = self.settings.max_output_tokens or self._raised_cap
        reply, cap = self._call(request, size, usage, self._smallest_cap(request), wanted)
        while reply.stop == "length" and not _is_usable(reply, keep):
            ceiling = self._ceiling(request, size)
            larger, worthwhile = min(output_cap.raised(cap), ceiling.tokens), int(cap * output_cap.WORTHWHILE)
            if larger <= worthwhile:
                return output_cap.cut_reply(reply, cap, ceiling.reason)
            logging.getLogger("safari").warning(
                "%s: the reply was cut at %s tokens; asking again with up to %s",
                self.settings.model, f"{cap:,}", f"{larger:,}",
            )  # fmt: skip
            before = reply
            try:
                reply, cap = self._call(request, size, usage, worthwhile, larger)
            except BudgetSpent as spent:
                return output_cap.cut_reply(reply, cap, str(spent))
            except ProviderError as error:
                if not _ABOUT_THE_CAP.search(str(error)):
                    raise
                return output_cap.cut_reply(reply, cap, f"the server refused a larger one: {error}")
            self._raised_cap = max(self._raised_cap, cap)
            is_no_longer = not reply.tokens.estimated and reply.tokens.output <= before.tokens.output
            if reply.stop == "length" and is_no_longer and not _is_usable(reply, keep):
                reason = "the server gives no more when asked to: check its own limit and its window"
                return output_cap.cut_reply(reply, reply.tokens.output, reason)
        return reply

    def _smallest_cap(self, request: Request) -> int:
        limits = (request.max_output_tokens, self.settings.max_output_tokens, self._facts.max_output)
        return min(filter(None, limits), default=0)

    def _ceiling(self, request: Request, size: int) -> output_cap.Ceiling:
        affordable = None
        if (self.settings.max_tokens, self.settings.max_cost) != (None, None):
            spent, limit = self.ledger.spent(), budget.limit_of(self.settings)

            def is_too_dear(cap: int) -> bool:
                return not spent.plus(self._worst_case(request, size, cap)).fits(limit)

            affordable = bisect_left(range(1, self.window + 1), True, key=is_too_dear)
        return output_cap.ceiling(self.settings, self._facts, self.window - size, affordable)

    def _worst_case(self, request: Request, size: int, cap: int) -> Amount:
        # Should the server count more than we do, believe it.
        reported = (
            turn.tokens.input + turn.tokens.output for turn in request.messages if isinstance(turn, Reply)
        )
        prompt = max((size + (agents.HIDDEN_PROMPT if self._facts.is_agent else 0), *reported))
        return Amount(prompt + cap, self._facts.highest_price(prompt, cap))

    def _call(self, request: Request, size: int, usage: Usage, least: int, wanted: int) -> tuple[Reply, int]:
        """A reply and the cap that it had: `wanted` as far as the ceiling allows, and `least` in any case."""
        cap = least

        def attempt() -> Reply:
            nonlocal cap
            while True:
                cap = (
                    max(least, min(wanted, self._ceiling(request, size).tokens)) if wanted > least else least
                )
                try:
                    return self._pay_for(replace(request, max_output_tokens=cap), size, usage)
                except BudgetSpent:  # other threads spent it while this one waited
                    if cap == least:
                        raise

        model, timeout = self.settings.model, wait_for_reply(self.settings.timeout, max(least, wanted))
        try:
            with first_goes_alone(model, request):
                reply = self._breaker.call(lambda: with_retries(attempt, model, timeout))
        except Refused as refusal:
            return Reply(str(refusal), stop="refusal"), cap
        if overflow := self._dropped_input(request, reply):
            logging.getLogger("safari").warning("%s", overflow)
            raise overflow
        return with_text_calls(reply, request), cap

    def _pay_for(self, request: Request, size: int, usage: Usage) -> Reply:
        worst = self._worst_case(request, size, request.max_output_tokens)
        budget.reserve(self.ledger, worst, self.settings)
        billed, used = None, Amount()
        try:
            reply = self._with_counts(self._send(request), request, size)
            billed = reply.tokens
            return reply
        except ContextOverflow as overflow:
            billed = overflow.tokens
            raise
        except TransientError as error:
            used = worst if error.may_be_billed else used
            raise
        finally:
            if billed:
                usage.record(billed, self.price(billed))
                used = Amount(billed.input + billed.output, self.price(billed) or 0.0)
            self.ledger.settle(worst, used)

    def _send(self, request: Request) -> Reply:
        try:
            return self.adapter.complete(request)
        except (ProviderError, TransientError) as error:  # llama.cpp turns an image down with HTTP 500
            if request.has_image and takes_no_images(error):
                said = str(error).removeprefix(f"{self.settings.model}: ")
                raise NoImages(f"{self.settings.model} takes no images ({said})") from None
            raise

    def _with_counts(self, reply: Reply, request: Request, size: int) -> Reply:
        """Our own counts stand in for those that the server left out."""
        tokens, cap = reply.tokens, request.max_output_tokens
        written = reply.text + "".join(call.name + call.arguments for call in reply.calls)
        if tokens.input and (tokens.output or not (written or reply.stop == "length")):
            return reply
        output = tokens.output or (cap if reply.stop == "length" else min(self.count(written), cap))
        return replace(
            reply, tokens=replace(tokens, input=tokens.input or size, output=output, estimated=True)
        )

    def _dropped_input(self, request: Request, reply: Reply) -> DroppedInput | None:
        if not (least := dropped_input.least_sent(request, reply, counts_may_fall=self._facts.is_agent)):
            return None
        return DroppedInput(
            f"{self.settings.model} read only {reply.tokens.input:,} of at least {least:,} tokens: "
            "enlarge the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH) and give it as --context-window",
            dropped_input.likely_window(request, reply),
        )


def _is_usable(reply: Reply, keep: Keep) -> bool:
    return reply.stop != "refusal" and bool(reply.calls or reply.text.strip()) and keep(reply)


def connect(settings: ModelSettings, ledger: Ledger | None = None) -> Client:
    """Needs no key and imports no SDK: both wait for the first reply that is not in the cache."""
    endpoint = Endpoint.of(settings)
    adapter: Adapter
    if endpoint.provider == agents.PROVIDER:
        adapter = AgentAdapter(endpoint)
    elif endpoint.provider == "anthropic":
        adapter = MessagesAdapter(endpoint)
    elif endpoint.provider == "openai":
        adapter = ChatAdapter(endpoint) if endpoint.base_url else ResponsesAdapter(endpoint)
    else:
        adapter = LitellmAdapter(endpoint)
    return Client(settings, adapter, ledger)
