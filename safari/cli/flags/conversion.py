"""Passing on the values that need no conversion: defaults, and plain text from the command line.

Typer converts every value with pydantic, whose import is a third of the start-up time. This leaves that to
the numbers, choices and paths that the user gave, and to settings.
"""

from functools import partial
from typing import Any

_TEXT = (str, str | None, list[str], list[str] | None)


def skip_needless_conversions(command: Any) -> None:
    """For a command, or for a group and all that it holds."""
    annotations = getattr(command.callback, "__annotations__", {})
    for parameter in command.get_params(command.context_class(command)):
        is_text = getattr(annotations.get(parameter.name), "__origin__", None) in _TEXT  # inside Annotated
        parameter.process_value = partial(_process, parameter, is_text and not parameter.callback)
    for member in getattr(command, "commands", {}).values():
        skip_needless_conversions(member)


def _process(parameter: Any, is_text: bool, context: Any, value: Any) -> Any:
    source = context.get_parameter_source(parameter.name).name
    if (source == "DEFAULT" and not parameter.required) or (source == "COMMANDLINE" and is_text and value):
        return value
    return type(parameter).process_value(parameter, context, value)
