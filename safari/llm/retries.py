"""Trying a call again, within a deadline, and saying so."""

import logging
import random
from collections.abc import Callable
from time import monotonic, sleep

from safari.llm.messages import BudgetSpent, Reply, Unavailable

FIRST_WAIT = 0.5
LONGEST_WAIT = 90.0
_jitter = random.Random()  # our own, so that waiting never moves a seeded sequence


class TransientError(Exception):
    """A failure that may pass. `wait` is what the server asks for."""

    def __init__(
        self, message: str, attempts: int = 5, wait: float | None = None, may_be_billed: bool = False
    ) -> None:
        super().__init__(message)
        self.attempts = attempts
        self.wait = wait
        self.may_be_billed = may_be_billed  # the model may have written a reply that never arrived


def longest_call(timeout: float) -> float:
    """The seconds that all attempts at one call may take. The last begins one time-out before the end."""
    return 3 * timeout + 120


def with_retries(call: Callable[[], Reply], model: str, timeout: float) -> Reply:
    deadline = monotonic() + longest_call(timeout) - timeout
    attempt, failure = 0, ""
    while True:
        attempt += 1
        try:
            return call()
        except BudgetSpent as spent:
            if not failure:
                raise
            raise Unavailable(
                f"{model}: {failure} (gave up, as failed attempts may be billed and {spent})"
            ) from None
        except TransientError as error:
            failure = str(error)
            wait = max(error.wait or 0, FIRST_WAIT * 2 ** (attempt - 1) * _jitter.uniform(1, 1.25))
            if wait > LONGEST_WAIT:
                raise Unavailable(f"{model}: {error} (it asks for a wait of {wait:,.0f} s)") from None
            if attempt >= error.attempts or monotonic() + wait > deadline:
                raise Unavailable(f"{model}: {error} (gave up after attempt {attempt})") from None
            logging.getLogger("safari").warning(
                "%s: %s; attempt %d of %d in %.1f s", model, error, attempt + 1, error.attempts, wait
            )
        sleep(wait)
