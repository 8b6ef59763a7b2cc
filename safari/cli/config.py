"""Defaults from `[tool.safari]` in the nearest pyproject.toml."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from safari.errors import UsageError

# A cloned repository must not be able to send logs somewhere, unmask them, or fetch a model.
_NEVER = frozenset({"model", "base-url", "scheduler", "redact", "no-redact"})
_PATHS_AS_TEXT = frozenset({"against", "log"})
_log = logging.getLogger("safari")


def defaults_for(name: str, command: Any, is_known: Callable[[str], bool]) -> dict[str, Any]:
    """The command's defaults by parameter name. `[tool.safari.NAME]` overrides the shared table."""
    file = next((f for d in (Path.cwd(), *Path.cwd().parents) if (f := d / "pyproject.toml").is_file()), None)
    table = _table(file) if file else {}
    if not file or not table:
        return {}
    own = table.get(name)
    parameters = {flag[2:]: p for p in command.params for flag in p.opts if flag.startswith("--")}
    defaults = {}
    for key, value in (table | (own if isinstance(own, dict) else {})).items():
        flag = key.replace("_", "-")
        if flag in _NEVER or flag.endswith("-model"):
            _log.warning("%s: %s is ignored there, so that a repository cannot redirect logs", file, key)
        elif flag in parameters and not isinstance(value, dict):
            parameter = parameters[flag]
            if flag in _PATHS_AS_TEXT or _holds_path(command.callback.__annotations__[parameter.name]):
                value = _inside_project(file, key, value)
            defaults[parameter.name] = (
                [value] if parameter.multiple and not isinstance(value, list) else value
            )
        elif not is_known(flag):
            _log.warning("%s: [tool.safari] has no setting %s", file, key)
    return defaults


def _table(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        if "safari" not in text:
            return {}
        import tomllib

        table = tomllib.loads(text).get("tool", {}).get("safari", {})
    except (OSError, ValueError, AttributeError) as error:
        raise UsageError(f"{file}: cannot read [tool.safari]: {error}") from error
    return table if isinstance(table, dict) else {}


def _holds_path(annotation: Any) -> bool:
    return annotation is Path or any(map(_holds_path, get_args(annotation)))


def _inside_project(file: Path, key: str, value: Any) -> str:
    path = (file.parent / str(value)).resolve()
    project = file.parent.resolve()
    if not path.is_relative_to(project):
        raise UsageError(f"{file}: {key} must lie inside the project; give other paths on the command line")
    if not key.endswith("dir") and any(part.startswith(".") for part in path.relative_to(project).parts):
        raise UsageError(f"{file}: {key} must not be hidden, as .git is; give it on the command line")
    return str(path)
