"""What a replay is asked to do, and within what limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from safari.errors import UsageError
from safari.llm.settings import ModelSettings
from safari.masking import DEFAULT_MASK, Mask

if TYPE_CHECKING:
    from safari.readers.messages.message import Message

SAMPLES = 10


@dataclass(frozen=True)
class ReplayOptions:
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
    mask: Mask = DEFAULT_MASK
    repair: "Message | None" = None  # served in place of the reply at the step just before `start`
    variables: tuple[tuple[str, str], ...] = ()  # for the environment of the agent, `reset` and `check`

    def __post_init__(self) -> None:
        if self.advice is not None and self.start is None:
            raise UsageError("--advice needs --from N, the step at which to give it")
        for flag, text in (("--advice", self.advice), ("--check", self.check)):
            if text is not None and not text.strip():
                raise UsageError(f"{flag} is empty")
        counts = {"--samples": self.samples, "--max-replays": self.max_replays, "--jobs": self.jobs}
        for flag, number in counts.items():
            if number is not None and number < 1:
                raise UsageError(f"{flag} must be 1 or more")
        if not self.timeout > 0 or not (self.max_cost is None or self.max_cost >= 0):
            raise UsageError("--timeout must be above 0, and --max-cost 0 or more")

    def settings_of(self, model: str, base_url: str | None, context_window: int | None) -> ModelSettings:
        """For the model that ranks the suspects, which shares the budget and the cache."""
        return ModelSettings(
            model,
            base_url,
            context_window,
            max_cost=self.max_cost,
            cache=self.cache,
            cache_dir=self.cache_dir,
        )

    @property
    def tries_from_start(self) -> int:
        return (self.samples or SAMPLES) * (2 if self.advice else 1)
