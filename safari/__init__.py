"""Find the step that made an LLM agent fail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from safari.api import investigate, judge, load, score
    from safari.errors import InputError, ProviderError, SafariError, UsageError
    from safari.trajectory import Run, Step, ToolCall

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "ProviderError",
    "Run",
    "SafariError",
    "Step",
    "ToolCall",
    "UsageError",
    "investigate",
    "judge",
    "load",
    "score",
]


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the command starts without importing an engine.
    if name in __all__:
        for module in ("errors", "trajectory", "readers", "api"):
            if found := getattr(import_module(f"safari.{module}"), name, None):
                return found
    raise AttributeError(f"module 'safari' has no attribute {name!r}")
