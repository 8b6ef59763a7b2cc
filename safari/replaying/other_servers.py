"""Servers that an agent names in its own files, which the variables that safari sets would displace."""

import io
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_DOTENV_WORDS = {"env", "envrc", "dotenv"}  # as in .env.local, prod.env or env.txt
_NEVER_LOADED = {"example", "sample", "template", "py", "js", "ts", "md"}


def dotenv_files(command: Sequence[str], start: Path | None = None) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each file in which the agent could find its variables, with those that it sets."""
    from dotenv import dotenv_values

    logging.getLogger("dotenv").setLevel(logging.ERROR)  # a line that it cannot read is the agent's affair
    named = paths_in(command, start)
    places = [start or Path.cwd(), *named, *(path.resolve() for path in named)]
    folders = (folder for place in places for folder in (place, *place.parents))
    files = [file for folder in dict.fromkeys(folders) for file in sorted(folder.glob("*env*"))]
    for file in filter(_is_dotenv, files):
        values = dotenv_values(stream=io.StringIO(_text_of(file)))
        yield file, {name: value for name, value in values.items() if value}


def _is_dotenv(file: Path) -> bool:
    words = set(re.split(r"[._-]", file.name))
    return bool(words & _DOTENV_WORDS) and not words & _NEVER_LOADED


def anthropic_profile(environment: Mapping[str, str]) -> tuple[Path, str | None]:
    """The file of the profile that Anthropic's SDK would take, and the server that it names."""
    usual_folder = os.path.expanduser("~/.config/anthropic")  # noqa: PTH111 - a user may have no home
    folder = Path(environment.get("ANTHROPIC_CONFIG_DIR") or usual_folder)
    name = environment.get("ANTHROPIC_PROFILE") or _text_of(folder / "active_config").strip() or "default"
    file = folder / "configs" / f"{name}.json"
    try:
        server = json.loads(_text_of(file))["base_url"]
    except (ValueError, LookupError, TypeError):
        return file, None
    return file, str(server) if server else None


def claude_settings() -> Iterator[tuple[Path, dict[str, str]]]:
    """Claude Code's files of settings, with the variables that each sets. These win over the shell's."""
    own = Path(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))  # noqa: PTH111
    for file in (own / "settings.json", Path(".claude/settings.json"), Path(".claude/settings.local.json")):
        with suppress(ValueError, LookupError, TypeError):
            yield file, dict(json.loads(_text_of(file))["env"])


def paths_in(command: Sequence[str], start: Path | None = None) -> list[Path]:
    """The files and folders that a command names, also inside `sh -c "..."` and as `python -m a.b`."""
    words = [*command, *re.split(r"""[\s=;&"']+""", " ".join(command))]
    packages = [word.rpartition(".")[0].replace(".", "/") for word in words]
    modules = [word.replace(".", "/") for word in words]
    names = [*words, *(name for name in packages + modules if not name.startswith("/"))]
    paths = ((start or Path.cwd()) / name for name in names if name)
    return [path for path in paths if os.path.exists(path)]  # noqa: PTH110 - never raises


def _text_of(file: Path) -> str:
    """Empty where there is no such file, or the agent could not read it either."""
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
