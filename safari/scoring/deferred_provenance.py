"""Tracing values only once a call's arguments are checked, which never happens in most coding runs."""

from collections import deque
from collections.abc import Callable
from typing import Any

from safari.signals.provenance import NoProvenance, Provenance


class DeferredProvenance(NoProvenance):
    """Gives the same unsupported arguments as `traced`, but no step's values."""

    def __init__(self, traced: Provenance) -> None:
        super().__init__()
        self._traced = traced
        self._supply, self._state = traced.supply, traced.state  # bound once, to save memory on each step
        self._unread: deque[tuple[Callable[[int, str], object], int, str]] = deque()

    def supply(self, step: int, text: str) -> None:
        self._unread.append((self._supply, step, text))

    def state(self, step: int, text: str) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
        self._unread.append((self._state, step, text))
        return (), ()

    def unsupported_arguments(self, arguments: Any) -> list[str]:
        while self._unread:
            read, step, text = self._unread.popleft()
            read(step, text)
        return self._traced.unsupported_arguments(arguments)
