"""Turning a command's options classes into typer's parameters, and the values given back into objects."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, CallbackParam, Context, Option

from safari.commands.declaring import Flag, Options, PathLike, flags_of


@dataclass(frozen=True)
class _Field:
    name: str
    kind: Any
    default: Any
    flag: Flag
    section: str

    @property
    def is_negated(self) -> bool:
        """Whether the flag turns the field off, as --no-cache does."""
        return self.default is True and "/" not in "".join(self.flag.names)

    @property
    def parameter(self) -> inspect.Parameter:
        flag = self.flag
        kind = flag.typed_as or (Path if self.kind in (PathLike, PathLike | None) else self.kind)
        default = False if self.is_negated else self.default
        if default == () or default is None:
            kind, default = kind | None, None
        if flag.is_argument:
            declared = Argument(metavar=flag.metavar, help=flag.help)
        else:
            names = flag.names or ["--" + self.name.replace("_", "-")]
            guard = _only_if_typed if flag.only_typed else None
            declared = Option(
                *names, metavar=flag.metavar, help=flag.help, envvar=flag.envvar, callback=guard
            )
        return inspect.Parameter(
            self.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, declared]
        )

    def value(self, given: Any) -> Any:
        if self.is_negated:
            return not given
        if given is None or given == []:
            return self.default
        return self.flag.parse(given) if self.flag.parse else given


def _only_if_typed(context: Context, parameter: CallbackParam, value: Any) -> Any:
    """A cloned repository's `[tool.safari]` must not run a command, steer the agent or redirect its key."""
    source = context.get_parameter_source(str(parameter.name))
    if source is None or source.name != "DEFAULT_MAP":
        return value
    logging.getLogger("safari").warning("[tool.safari]: %s is ignored there; type it", parameter.name)
    return None


def _fields(options: Any) -> list[_Field]:
    """A command's own fields first, and then those that it inherits, class by class."""
    defaults = {name: each.default for name, each in inspect.signature(options).parameters.items()}
    flags = {name: (kind, flag) for name, kind, flag in flags_of(options)}
    found = []
    for owner in options.__mro__:
        section = vars(owner).get("section", "Options")
        for name in inspect.get_annotations(owner):
            if name in flags:
                kind, flag = flags.pop(name)
                found.append(_Field(name, kind, defaults[name], flag, section))
    return found


def _is_options(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Options)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the flags of each options class that `command` takes, and hand the command the objects."""
    own = inspect.signature(command).parameters
    groups = {name: _fields(each.annotation) for name, each in own.items() if _is_options(each.annotation)}

    @wraps(command)
    def regrouped(**values: Any) -> None:
        built = {}
        for name, fields in groups.items():
            given = {field.name: field.value(values.pop(field.name)) for field in fields}
            built[name] = own[name].annotation(**given)
        command(**values, **built)

    parameters: list[inspect.Parameter] = []
    for name, each in own.items():
        if name in groups:
            parameters += [field.parameter for field in groups[name]]
        else:
            parameters.append(each.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    sections = {field.name: field.section for fields in groups.values() for field in fields}
    vars(regrouped).update(__signature__=inspect.Signature(parameters), section_of=sections)
    regrouped.__annotations__ = {each.name: each.annotation for each in parameters}
    return regrouped
