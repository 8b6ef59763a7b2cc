"""A circuit breaker: once calls cannot succeed, the other runs of a batch make none."""

import secrets
from collections.abc import Callable
from functools import lru_cache

from safari.errors import ProviderError
from safari.llm.messages import NoAccess, Reply, Unavailable

MOST_FAILED_CALLS = 3  # in a row, each after all its attempts


class Breaker:
    """Its pickled copies in one process, such as a Dask worker, are one object."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name or secrets.token_hex(8)
        self._failed_calls = 0
        self.cause: str | None = None

    def __reduce__(self) -> tuple[Callable[[str], "Breaker"], tuple[str]]:
        return _copy_in_this_process, (self._name,)

    def call(self, ask: Callable[[], Reply]) -> Reply:
        if self.cause:
            raise ProviderError(f"not asked, as {self.cause}")
        try:
            reply = ask()
        except NoAccess as error:
            self.cause = f"an earlier call failed: {error}"
            raise
        except Unavailable as error:
            self._failed_calls += 1
            if self._failed_calls >= MOST_FAILED_CALLS:
                self.cause = f"{MOST_FAILED_CALLS} calls in a row failed: {error}"
            raise
        self._failed_calls = 0
        return reply


@lru_cache(maxsize=64)
def _copy_in_this_process(name: str) -> Breaker:
    return Breaker(name)
