"""Every model call goes through here: the window check, cache, budget and retries, in that order."""

from collections.abc import Callable
from dataclasses import replace

from safari.errors import UsageError
from safari.llm import budget
from safari.llm.budget import Amount, Ledger, LocalLedger
from safari.llm.cache import ReplyCache, default_folder
from safari.llm.catalog import look_up
from safari.llm.messages import Adapter, ContextOverflow, Reply, Request, Tokens
from safari.llm.providers.anthropic_messages import MessagesAdapter
from safari.llm.providers.chat import ChatAdapter
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.failures import Refused
from safari.llm.providers.litellm_chat import LitellmAdapter
from safari.llm.providers.openai_responses import ResponsesAdapter
from safari.llm.retries import with_retries
from safari.llm.settings import ModelSettings
from safari.llm.sizing import Sizer
from safari.llm.usage import Usage


class Client:
    """Thread-safe and picklable. All calls through one client share one budget, kept in `ledger`."""

    def __init__(self, settings: ModelSettings, adapter: Adapter, ledger: Ledger | None = None) -> None:
        self.settings = settings
        self.adapter = adapter
        self.ledger = ledger or LocalLedger()
        self._facts = look_up(settings.model)
        self._sizer = Sizer(settings.model)
        self.window = settings.context_window or self._facts.window
        if settings.max_cost is not None and not self._facts.rates:
            raise UsageError(
                f"--max-cost needs a price, and that of {settings.model} is not known: use --max-tokens"
            )
        self._cache = None
        if settings.cache:
            server = adapter.endpoint.server if hasattr(adapter, "endpoint") else settings.base_url
            self._cache = ReplyCache(settings.cache_dir or default_folder(), settings.model, server)

    def count(self, text: str) -> int:
        """The tokens that `text` adds to `size`."""
        return self._sizer.text(text)

    def size(self, request: Request) -> int:
        """The prompt's tokens, with tools, reasoning and framing, on the safe side."""
        return self._sizer.request(request)

    def price(self, tokens: Tokens) -> float | None:
        return self._facts.price(tokens)

    def complete(
        self, request: Request, usage: Usage, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        """Raises ContextOverflow, BudgetSpent or ProviderError. `keep` says if a reply is fit to cache."""
        if not self._facts.rates:
            usage.mark_price_unknown()
        size = self.size(request)
        if size + request.max_output_tokens > self.window:
            raise ContextOverflow(
                f"a prompt of {size:,} tokens and a reply of {request.max_output_tokens:,} "
                f"do not fit the window of {self.window:,} (--context-window)",
                self.window,
            )
        if self._cache is None:
            return self._pay_for(request, size, usage)
        entry = self._cache.entry(request)
        with self._cache.lock(entry):
            if (reply := self._cache.read(entry)) and keep(reply):
                usage.record(reply.tokens, self.price(reply.tokens), cached=True)
                return reply
            reply = self._pay_for(request, size, usage)
            if reply.stop != "refusal" and (reply.calls or reply.text.strip()) and keep(reply):
                self._cache.write(entry, reply)
            return reply

    def _pay_for(self, request: Request, size: int, usage: Usage) -> Reply:
        if self._facts.max_output and request.max_output_tokens > self._facts.max_output:
            request = replace(request, max_output_tokens=self._facts.max_output)
        # Should the server count more than we do, believe it.
        reported = (
            turn.tokens.input + turn.tokens.output for turn in request.messages if isinstance(turn, Reply)
        )
        prompt, output = max((size, *reported)), request.max_output_tokens
        worst = Amount(prompt + output, self._facts.highest_price(prompt, output))
        budget.reserve(self.ledger, worst, self.settings)
        billed = None
        try:
            reply = self._ask(request, size)
            billed = reply.tokens
            return reply
        except ContextOverflow as overflow:
            billed = overflow.tokens
            raise
        finally:
            used = Amount()
            if billed:
                usage.record(billed, self.price(billed))
                used = Amount(billed.input + billed.output, self.price(billed) or 0.0)
            self.ledger.settle(worst, used)

    def _ask(self, request: Request, size: int) -> Reply:
        try:
            reply = with_retries(
                lambda: self.adapter.complete(request), self.settings.model, self.settings.timeout
            )
        except Refused as refusal:
            return Reply(str(refusal), stop="refusal")
        tokens = reply.tokens
        written = reply.text + "".join(call.name + call.arguments for call in reply.calls)
        if tokens.input and (tokens.output or not written):
            return reply
        output = tokens.output or min(self.count(written), request.max_output_tokens)
        return replace(
            reply, tokens=replace(tokens, input=tokens.input or size, output=output, estimated=True)
        )


def connect(settings: ModelSettings, ledger: Ledger | None = None) -> Client:
    """Needs no key and imports no SDK: both wait for the first reply that is not in the cache."""
    endpoint = Endpoint.of(settings)
    adapter: Adapter
    if endpoint.provider == "anthropic":
        adapter = MessagesAdapter(endpoint)
    elif endpoint.provider == "openai":
        adapter = ChatAdapter(endpoint) if endpoint.base_url else ResponsesAdapter(endpoint)
    else:
        adapter = LitellmAdapter(endpoint)
    return Client(settings, adapter, ledger)
