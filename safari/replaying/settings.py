"""What a replay is asked to do, and within what limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from safari.masking import Mask
    from safari.readers.messages.message import Message
    from safari.replaying.live import Edit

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
    folder: Path | None = None  # in which the commands run; None for the working folder
    output: Path | None = None
    cache: bool = True
    cache_dir: Path | None = None
    vary: tuple[str, ...] = ()  # patterns of what may differ from the log, besides ids and times
    paced: bool = False  # serve each logged reply as slowly as it came; a search does so to confirm a step
    edit: "Edit | None" = None  # made to each live request; tries with one are not stored
    repair: "Message | None" = None  # served in place of the reply at the step just before `start`
    variables: tuple[tuple[str, str], ...] = ()  # for the environment of the agent, `reset` and `check`

    @property
    def tries_from_start(self) -> int:
        return (self.samples or SAMPLES) * (2 if self.advice else 1)
