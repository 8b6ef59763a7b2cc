"""What a replay is asked to do, and within what limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from safari.masking import Mask
    from safari.readers.messages.message import Message

SAMPLES = 10


@dataclass(frozen=True, kw_only=True)
class ReplaySettings:
    mask: "Mask"
    start: int | None = None  # None to search
    advice: str | None = None
    samples: int | None = None
    max_replays: int = 100
    max_cost: float | None = None
    jobs: int = 1
    timeout: float = 1800.0
    upstream: str | None = None
    check: str | None = None
    reset: str | None = None
    output: Path | None = None
    cache: bool = True
    cache_dir: Path | None = None
    repair: "Message | None" = None  # served in place of the reply at the step just before `start`
    variables: tuple[tuple[str, str], ...] = ()  # for the environment of the agent, `reset` and `check`

    @property
    def tries_from_start(self) -> int:
        return (self.samples or SAMPLES) * (2 if self.advice else 1)
