"""Find the step that made an LLM agent fail."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from safari.api import *  # noqa: F403

__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # The names of safari.api are resolved on first use, so that the command starts without an engine.
    if not find_spec(f"safari.{name}"):  # or it is a submodule, which Python imports itself
        api = import_module("safari.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'safari' has no attribute {name!r}")
