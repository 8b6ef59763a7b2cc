"""Noticing that a server dropped part of the prompt without saying so, as Ollama does past its window.

The only sign is the count of input tokens that it reports.
"""

import json
from functools import lru_cache

from safari.llm import tokens
from safari.llm.messages import Reply, Request, UserTurn

_TIGHTEST = 0.7  # no tokenizer is known to need less than this share of our lower count
_SLACK = 500  # tokens
_SMALLEST_REAL_COUNT = 256  # no window is this small, so a server that reports less does not count at all
_SMALLEST_WINDOW = 4096


def least_sent(request: Request, reply: Reply, *, counts_may_fall: bool = False) -> int | None:
    """How many tokens the prompt had at least, if the server reports clearly fewer. Otherwise None.

    `counts_may_fall` where a count can be the sum of several requests, and so says nothing about the next.
    """
    reported = _reported(reply)
    if reply.tokens.estimated or reported < _SMALLEST_REAL_COUNT:
        return None
    # Servers write tools out in their own, shorter way.
    tools = sum(_lower_count(json.dumps(vars(tool))) for tool in request.tools) // 2
    likely = _lower_count(request.system) + tools + sum(map(_message_count, request.messages))
    least = int(likely * _TIGHTEST)
    earlier = [] if counts_may_fall else _counted_replies(request)
    if earlier and _reported(earlier[-1]) != reported:
        # A conversation only grows, but for the reasoning that some chat templates take out of it.
        kept = _reported(earlier[-1]) - sum(one.tokens.output for one in earlier)
        least = max(least, kept + int(_message_count(request.messages[-1]) * _TIGHTEST))
    if reported + _SLACK < least:
        return least
    fills_window = reported >= 2047 and _round_up(reported) - reported <= 1
    return likely if fills_window and reported < likely else None


def likely_window(request: Request, reply: Reply) -> int:
    """Whole messages are dropped, so the window lies somewhat above the most that the server ever read."""
    return max(_round_up(max(map(_reported, [*_counted_replies(request), reply]))), _SMALLEST_WINDOW)


def _counted_replies(request: Request) -> list[Reply]:
    return [one for one in request.messages if isinstance(one, Reply) and not one.tokens.estimated]


def _reported(reply: Reply) -> int:
    """Some gateways leave the cached part out of the input."""
    cached = reply.tokens.cache_read + reply.tokens.cache_write
    return reply.tokens.input + (cached if cached > reply.tokens.input else 0)


def _round_up(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _message_count(message: UserTurn | Reply) -> int:
    if isinstance(message, Reply):  # its text may hold reasoning, which is not always read back
        return 0
    return _lower_count(message.text) + sum(_lower_count(answer.content) for answer in message.answers)


@lru_cache(maxsize=2048)
def _lower_count(text: str) -> int:
    """Tokenizers differ most outside ASCII and on digits, so neither may raise this count."""
    narrow = text.encode("ascii", "ignore").decode()
    return min(tokens.count(narrow), len(narrow) // 4) + (len(text) - len(narrow)) // 4
