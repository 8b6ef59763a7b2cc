"""The prompts and tool descriptions that ship with the package."""

import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any


@cache
def _read(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def prompt(name: str, /, **values: object) -> str:
    """`prompts/NAME.txt` with its $placeholders filled. Values are never expanded in turn."""
    return Template(_read("safari.prompts", f"{name}.txt")).substitute(values).strip()


def tool_definition(name: str) -> dict[str, Any]:
    """`tools/NAME.json`: its `name`, `description` and `parameters`."""
    definition: dict[str, Any] = json.loads(_read("safari.tools", f"{name}.json"))
    return definition
