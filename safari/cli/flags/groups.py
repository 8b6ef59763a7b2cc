"""Options declared once, as a dataclass, and shared between commands."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and hand the command the dataclass."""
    flat: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, list[str]]] = {}
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            fields = inspect.signature(parameter.annotation).parameters
            groups[parameter.name] = (parameter.annotation, list(fields))
            flat += fields.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def regrouped(**values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in fields})
            for name, (group, fields) in groups.items()
        }
        command(**values, **built)

    signature = inspect.Signature([p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in flat])
    titles = {
        field: group.__name__.replace("Options", " options")
        for group, fields in groups.values()
        for field in fields
    }
    titles |= getattr(command, "section_of", {})
    vars(regrouped).update(__signature__=signature, section_of=titles)
    regrouped.__annotations__ = {p.name: p.annotation for p in flat}
    return regrouped
