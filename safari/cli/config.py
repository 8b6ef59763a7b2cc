"""Defaults from `[tool.safari]` in the nearest pyproject.toml that has it."""

import logging
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

from safari.errors import UsageError

Commands = Callable[[], dict[str, Any]]  # gives every command by name, which takes a while

# A cloned repository must not be able to send logs somewhere, unmask them, fetch a model or run an agent.
_NEVER = frozenset({"model", "base-url", "upstream", "scheduler", "redact", "no-redact", "yes"})
MODEL_LIMITS = frozenset({"max-cost", "max-tokens", "price", "cache-dir", "no-cache"})
_PATHS_AS_TEXT = frozenset({"against", "examples", "log"})
_log = logging.getLogger("safari")


def defaults_for(
    name: str, command: Any, every_command: Commands, only: frozenset[str] | None = None
) -> dict[str, Any]:
    """The command's defaults by parameter name. `[tool.safari.NAME]` overrides the shared table."""
    found = _nearest_table()
    if found is None:
        return {}
    file, table = found
    parameters = _parameters(command)
    has_gate = name == "check" or any(flag.startswith("fail-") for flag in parameters)
    for mistake in _unknown_keys(table, name, parameters, every_command):
        if has_gate:  # it may be a misspelt gate, and one that is ignored lets every run pass
            raise UsageError(f"{file}: {mistake}")
        _log.warning("%s: %s", file, mistake)

    own = table.get(name)
    defaults = {}
    for key, value in (table | (own if isinstance(own, dict) else {})).items():
        flag = _flag(key)
        if _is_never(flag):
            _log.warning("%s: %s is ignored there, so that a repository cannot redirect logs", file, key)
        elif flag in parameters and not isinstance(value, dict) and (only is None or flag in only):
            defaults[parameters[flag].name] = _default(file, key, value, parameters[flag], command)
    return defaults


def _nearest_table() -> tuple[Path, dict[str, Any]] | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        file = folder / "pyproject.toml"
        try:
            text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
            # Another project's broken file is not safari's business.
            table = tomllib.loads(text).get("tool", {}).get("safari") if "safari" in text else None
        except (OSError, ValueError, AttributeError) as error:
            raise UsageError(f"{file}: cannot read [tool.safari]: {error}") from error
        if table and not isinstance(table, dict):
            raise UsageError(f"{file}: [tool.safari] must be one table")
        if table:
            return file, table
    return None


def _unknown_keys(
    table: dict[str, Any], name: str, parameters: dict[str, Any], every_command: Commands
) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            if key != name and key not in every_command():
                yield f"[tool.safari.{key}] is the table of no command"
                continue
            flags = parameters if key == name else _parameters(every_command()[key])
            for inner, setting in value.items():
                if isinstance(setting, dict) or not (_flag(inner) in flags or _is_never(_flag(inner))):
                    yield f"[tool.safari.{key}] has no setting {inner}"
        elif _flag(key) in parameters or _is_never(_flag(key)):
            continue
        elif not any(_flag(key) in _parameters(other) for other in every_command().values()):
            yield f"[tool.safari] has no setting {key}"


def _default(file: Path, key: str, value: Any, parameter: Any, command: Any) -> Any:
    annotation = command.callback.__annotations__[parameter.name]
    if isinstance(value, bool) and not _holds(annotation, bool):  # or `true` would be read as 1
        raise UsageError(f"{file}: {key} takes a value, not {str(value).lower()}")
    if _flag(key) in _PATHS_AS_TEXT or _holds(annotation, Path):
        value = _inside_project(file, key, value)
    return [value] if parameter.multiple and not isinstance(value, list) else value


def _flag(key: str) -> str:
    return key.replace("_", "-")


def _is_never(flag: str) -> bool:
    return flag in _NEVER or flag.endswith(("-model", "-base-url"))


def _parameters(command: Any) -> dict[str, Any]:
    """By flag, without its dashes. A group has those of all its commands."""
    members = getattr(command, "commands", {}).values() or [command]
    flags = (
        (flag, parameter) for member in members for parameter in member.params for flag in parameter.opts
    )
    return {flag.removeprefix("--"): parameter for flag, parameter in flags if flag.startswith("--")}


def _holds(annotation: Any, kind: type) -> bool:
    return annotation is kind or any(_holds(inner, kind) for inner in get_args(annotation))


def _inside_project(file: Path, key: str, value: Any) -> str:
    path = (file.parent / str(value)).resolve()
    project = file.parent.resolve()
    if not path.is_relative_to(project):
        raise UsageError(f"{file}: {key} must lie inside the project; give other paths on the command line")
    if not key.endswith("dir") and any(part.startswith(".") for part in path.relative_to(project).parts):
        raise UsageError(f"{file}: {key} must not be hidden, as .git is; give it on the command line")
    return str(path)
