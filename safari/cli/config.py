"""Defaults from `[tool.safari]` in the nearest pyproject.toml that has it."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from safari.errors import UsageError

# A cloned repository must not be able to send logs somewhere, unmask them, or fetch a model.
_NEVER = frozenset({"model", "base-url", "scheduler", "redact", "no-redact"})
MODEL_LIMITS = frozenset({"max-cost", "max-tokens", "price", "cache-dir", "no-cache"})
_PATHS_AS_TEXT = frozenset({"against", "log"})
_log = logging.getLogger("safari")


def defaults_for(
    name: str, command: Any, is_known: Callable[[str], bool], only: frozenset[str] | None = None
) -> dict[str, Any]:
    """The command's defaults by parameter name. `[tool.safari.NAME]` overrides the shared table."""
    parameters = {flag: p for flag, p in _parameters(command).items() if only is None or flag in only}
    for folder in (Path.cwd(), *Path.cwd().parents):
        file = folder / "pyproject.toml"
        if file.is_file() and (table := _table(file, name, parameters)):
            break
    else:
        return {}
    own = table.get(name)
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


def _parameters(command: Any) -> dict[str, Any]:
    return {flag[2:]: p for p in command.params for flag in p.opts if flag.startswith("--")}


def _table(file: Path, name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """The file's [tool.safari]. A mistake in a gate stops any command that has one."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        if not re.search("safari|fail[-_](?:above|on)|fail-under", text, re.IGNORECASE):
            return {}
        import tomllib

        document = tomllib.loads(text)
        table = document.get("tool", {}).get("safari", {})
    except (OSError, ValueError, AttributeError) as error:
        raise UsageError(f"{file}: cannot read [tool.safari]: {error}") from error
    from safari.cli.config_gates import mistakes

    def takes(command: str | None, flag: str) -> bool:
        return (command in (name, None) and flag in parameters) or _another_takes(command, flag)

    for mistake in mistakes(document, takes):
        if any(flag.startswith("fail-") for flag in parameters):
            raise UsageError(f"{file}: {mistake}")
        _log.warning("%s: %s", file, mistake)
    return table if isinstance(table, dict) else {}


def _another_takes(name: str | None, flag: str) -> bool:
    from safari.cli.app import build

    commands = build(name).commands
    return any(flag in _parameters(command) for key, command in commands.items() if name in (key, None))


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
