"""The errors that reach a user, and the exit codes that they stand for."""

from enum import IntEnum
from importlib import import_module
from types import ModuleType


class ExitCode(IntEnum):
    OK = 0
    GATE_TRIPPED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    PROVIDER_FAILED = 4


class SafariError(Exception):
    """A failure whose message is written for the user."""

    kind = "internal"
    exit_code = ExitCode.BAD_INPUT


class UsageError(SafariError):
    """The options are wrong, whatever the input."""

    kind = "usage"


class InputError(SafariError):
    """A file cannot be read as what it should be."""

    kind = "input"


class ProviderError(SafariError):
    """The model's provider failed, and retries did not help."""

    kind = "provider"
    exit_code = ExitCode.PROVIDER_FAILED


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(
            f"this needs the '{extra}' extra ({error}). "
            f"Install it from safari's checkout with: pip install '.[{extra}]'"
        ) from error
