"""The prompts and tool descriptions that ship with the package."""

import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _read(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


@cache
def _prompts() -> "Environment":
    import jinja2  # here, since commands that call no model do without it

    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _read("safari.prompts", name)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def prompt(name: str, /, **values: object) -> str:
    """`prompts/JOB/NAME.jinja`, filled in. A missing value is an error, and values are never expanded."""
    return _prompts().get_template(f"{name}.jinja").render(values).strip()


def skill() -> str:
    """The SKILL.md that tells a coding agent how to use safari."""
    return _read("safari.prompts", "skill/safari/SKILL.md")


def tool_definition(name: str) -> dict[str, Any]:
    """`tools/NAME.json`: its `name`, `description` and `parameters`."""
    definition: dict[str, Any] = json.loads(_read("safari.tools", f"{name}.json"))
    return definition
