"""Declaring an option once, as a dataclass field that is both a flag and a keyword."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar, Literal, ParamSpec, TypeVar, get_args, get_origin, overload

from safari.errors import UsageError

PathLike = str | os.PathLike[str]
P = ParamSpec("P")
OptionsT = TypeVar("OptionsT")
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Flag:
    """How a field appears on the command line. A field without one is for Python alone."""

    help: str
    metavar: str | None = None
    names: tuple[str, ...] = ()  # by default the field's name, with dashes
    least: float | None = None
    most: float | None = None
    envvar: str | None = None  # which only the command line reads
    typed_as: Any = None  # the type on the command line, where Python takes more
    parse: Callable[[Any], Any] | None = None  # from a given value of that type to the field's
    is_argument: bool = False
    only_typed: bool = False  # never taken from `[tool.safari]`


@dataclass(frozen=True)
class Options:
    """The base of every command's options. Limits and choices hold however the options were given."""

    section: ClassVar[str] = "Options"  # the heading in `--help` of the fields that a class declares

    def __post_init__(self) -> None:
        for name, kind, flag in flags_of(type(self)):
            if (value := getattr(self, name)) is not None:
                _check(name, value, kind, flag)


def flags_of(options: Any) -> Iterator[tuple[str, Any, Flag]]:
    """Each field that has a flag, with its name and its type."""
    for field in fields(options):
        kind, *notes = get_args(field.type) or [field.type]
        yield from ((field.name, kind, note) for note in notes if isinstance(note, Flag))


def _check(name: str, value: Any, kind: Any, flag: Flag) -> None:
    option = flag.names[-1] if flag.names else "--" + name.replace("_", "-")
    if flag.least is not None and not value >= flag.least:  # written so that NaN fails too
        raise UsageError(f"{option} must be {flag.least:g} or more, not {value:g}")
    if flag.most is not None and not value <= flag.most:
        raise UsageError(f"{option} must be {flag.most:g} or less, not {value:g}")
    literals = [each for each in (kind, *get_args(kind)) if get_origin(each) is Literal]
    if literals and value not in (choices := get_args(literals[0])):
        raise UsageError(f"{option} is {' or '.join(map(repr, choices))}, not {value!r}")


def with_keywords(
    options: Callable[P, OptionsT],
) -> Callable[[Callable[[OptionsT], ResultT]], Callable[P, ResultT]]:
    """Make a function of an options object into one that takes the fields of that class as its arguments."""

    def decorate(function: Callable[[OptionsT], ResultT]) -> Callable[P, ResultT]:
        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> ResultT:
            __tracebackhide__ = True  # pytest then shows the caller's line
            return function(options(*arguments, **keywords))

        returned = inspect.signature(function).return_annotation
        vars(call)["__signature__"] = inspect.signature(options).replace(return_annotation=returned)
        return call

    return decorate


@overload
def as_path(path: PathLike) -> Path: ...
@overload
def as_path(path: None) -> None: ...
def as_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def as_list(given: PathLike | Iterable[PathLike]) -> list[str]:
    """For a repeatable option, of which Python may give a single value as it is."""
    values = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(value) for value in values]
