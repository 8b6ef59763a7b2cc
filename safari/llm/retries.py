"""Trying a call again, within a deadline, and saying so."""

import logging
import random
from collections.abc import Callable
from time import monotonic, sleep

from safari.errors import ProviderError
from safari.llm.messages import Reply

FIRST_WAIT = 0.5
LONGEST_WAIT = 90.0
_jitter = random.Random()  # our own, so that waiting never moves a seeded sequence


class TransientError(Exception):
    """A failure that may pass. `wait` is the server's Retry-After."""

    def __init__(self, message: str, attempts: int = 5, wait: float | None = None) -> None:
        super().__init__(message)
        self.attempts = attempts
        self.wait = wait


def with_retries(call: Callable[[], Reply], model: str, timeout: float) -> Reply:
    deadline = monotonic() + 2 * timeout + 120
    attempt = 0
    while True:
        attempt += 1
        try:
            return call()
        except TransientError as error:
            wait = max(error.wait or 0, FIRST_WAIT * 2 ** (attempt - 1) * _jitter.uniform(1, 1.25))
            if wait > LONGEST_WAIT:
                raise ProviderError(f"{model}: {error} (it asks for a wait of {wait:,.0f} s)") from None
            if attempt >= error.attempts or monotonic() + wait > deadline:
                raise ProviderError(f"{model}: {error} (gave up after attempt {attempt})") from None
            logging.getLogger("safari").warning(
                "%s: %s; attempt %d of %d in %.1f s", model, error, attempt + 1, error.attempts, wait
            )
        sleep(wait)
