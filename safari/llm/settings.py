"""Which model to call, and within what limits."""

import math
from dataclasses import dataclass
from pathlib import Path

from safari.errors import UsageError

PRICE_FORM = "--price takes the US dollars for a million input and a million output tokens, such as 1.25,10"
# At the default time-out this is 28 tokens a second. Anthropic's SDK plans for 36.
TOKENS_PER_TIMEOUT = 5000


@dataclass(frozen=True)
class ModelSettings:
    model: str
    base_url: str | None = None
    context_window: int | None = None
    timeout: float = 180.0
    max_tokens: int | None = None
    max_cost: float | None = None
    cache: bool = True
    cache_dir: Path | None = None
    max_output_tokens: int | None = None  # for each reply, reasoning included
    price: tuple[float, float] | None = None  # US dollars for a million input and output tokens

    def __post_init__(self) -> None:
        if self.max_output_tokens is not None and self.max_output_tokens < 1:
            raise UsageError("--max-output-tokens must be at least 1")
        if self.price is not None and not _is_price(self.price):
            raise UsageError(PRICE_FORM)


def wait_for_reply(timeout: float, cap: int) -> float:
    """The seconds to wait for a reply of up to `cap` tokens: a model that thinks long is not stuck."""
    return timeout * max(1, cap / TOKENS_PER_TIMEOUT)


def _is_price(price: object) -> bool:
    if not isinstance(price, tuple | list) or len(price) != 2:
        return False
    return all(isinstance(dollars, int | float) and 0 <= dollars < math.inf for dollars in price)
