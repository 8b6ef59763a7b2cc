"""Letting one request fill the provider's cache before the others with the same opening are sent."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from safari.llm.messages import Request
from safari.llm.tokens import estimate

_SHORTEST_CACHED = 1024  # tokens: few providers cache less, so waiting would gain nothing
_guard = threading.Lock()


@dataclass
class _Opening:
    is_taken: bool = False
    is_cached: threading.Event = field(default_factory=threading.Event)


@lru_cache(maxsize=256)
def _opening(key: int) -> _Opening:
    return _Opening()


@contextmanager
def first_goes_alone(model: str, request: Request) -> Iterator[None]:
    """Requests that are sent together would all miss the cache, and each would pay to write to it."""
    if not request.opening or estimate(request.system + request.opening) < _SHORTEST_CACHED:
        yield
        return
    with _guard:
        opening = _opening(hash((model, request.system, request.opening)))
        is_first, opening.is_taken = not opening.is_taken, True
    if not is_first:
        opening.is_cached.wait()
    try:
        yield
    finally:
        opening.is_cached.set()
