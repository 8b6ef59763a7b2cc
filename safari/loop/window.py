"""How the context window and the budget are shared out, in tokens, so that a new conversation has room."""

from safari.errors import UsageError
from safari.llm.client import Client
from safari.llm.messages import Request, Tokens
from safari.llm.usage import Usage

SMALLEST_RESULT = 220
_SMALLEST_ROOM = 800
_LARGEST_REPLY = 8192
_LARGEST_RESULT = 12_000
_NOTICES = 160  # the fixed words around the memory and the carried results


class Window:
    def __init__(self, size: int, fixed: int, largest_reply: int) -> None:
        """`fixed` is what the system prompt and the tool list take."""
        self.size, self._fixed, self._largest_reply = size, fixed, largest_reply
        self.reply = min(size // 7, largest_reply)
        self.prompt = size - self.reply
        self.room = self.prompt - fixed - _NOTICES
        self.opening = min(max(self.room // 3, 380), 10_000)
        self.memory = min(self.room // 4, 6000)
        self.results = self.room - self.opening - self.memory  # a turn's, which a restart must carry
        self.first_memory = self.memory + min(self.results // 3, 2000)  # before there are results to carry
        self.one_result = min(self.results, max(self.room // 6, 3000), _LARGEST_RESULT)
        self.is_usable = self.room >= _SMALLEST_ROOM
        self.smallest_usable = (fixed + _NOTICES + _SMALLEST_ROOM) * 7 // 6 + 1

    @classmethod
    def of(cls, client: Client, blank: Request) -> "Window":
        window = cls(client.window, client.size(blank), largest_reply(client))
        if not window.is_usable:
            raise UsageError(
                f"a context window of {client.window:,} tokens is too small for the instructions and "
                f"tools: give --context-window {window.smallest_usable} or more"
            )
        return window

    def after_overflow(self, tried: int, limit: int | None) -> "Window":
        """The provider refused `tried` tokens. Take the `limit` that it named, or else a quarter less."""
        tried = min(self.size, tried)
        size = limit if limit and limit < tried else int(tried * 0.75)
        if size < self.smallest_usable < self.size and not limit:
            size = self.smallest_usable
        return Window(size, self._fixed, self._largest_reply)


def side_call_room(client: Client, blank: Request, size: int | None = None) -> tuple[int, int]:
    """For a call with one message: the tokens that this message may take, and those of the reply."""
    window = Window(size or client.window, client.size(blank), largest_reply(client))
    return window.room, window.reply


def spare_tokens(client: Client, blank: Request) -> int:
    """How much the system prompt could grow before the window became unusable."""
    return Window.of(client, blank).room - _SMALLEST_ROOM


def affordable(client: Client, per_million: Tokens) -> float:
    """How many tokens of one kind the whole budget would pay for."""
    limits = [float("inf") if client.settings.max_tokens is None else client.settings.max_tokens]
    if client.settings.max_cost is not None and (price := client.price(per_million)):
        limits.append(client.settings.max_cost / price * 1e6)
    return min(limits)


def largest_reply(client: Client) -> int:
    """Each call reserves its longest reply, which must not use up a small budget by itself."""
    return int(min(max(affordable(client, Tokens(output=1_000_000)) / 8, 1024), _LARGEST_REPLY))


def turns_in_budget(client: Client, usage: Usage, call: Tokens) -> float:
    """Cached replies count as paid here, so that a rerun is warned at the same turn and stays free."""
    settings, turns = client.settings, [float("inf")]
    if settings.max_tokens is not None:
        turns.append((settings.max_tokens - usage.nominal_tokens) / (call.input + call.output) - 1)
    if settings.max_cost is not None and (price := client.price(call)):
        turns.append((settings.max_cost - (usage.nominal_cost or 0)) / price - 1)
    return min(turns)
