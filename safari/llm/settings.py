"""Which model to call, and within what limits."""

from dataclasses import dataclass
from pathlib import Path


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
