"""Noticing that the agent's files were edited, so that tries of old and new code are never mixed."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from safari.replaying.other_servers import paths_in

_CODE = re.compile(
    r"\.(?:py|[cm]?[jt]sx?|sh|rb|go|rs|java|kt|cs|php|jinja2?|j2)$|(?i:prompt)|^(?:AGENTS|CLAUDE)\.md"
)
_SETTINGS = re.compile(r"\.(?:txt|md|toml|ya?ml|json|ini|cfg|conf|sql|csv|xml|lock|env)$|^\.env|^[^.]+$")
_NOT_THE_AGENTS = re.compile(r"\.(?!claude|codex|gemini|opencode).*|__pycache__|node_modules|site-packages")
_MOST_FILES = 50_000


class Edits:
    """Watches the working folder, those of the scripts that the commands name, and PYTHONPATH."""

    def __init__(
        self,
        command: Sequence[str],
        shell_lines: Sequence[str],
        own_folders: Sequence[Path | None],
        start: Path | None = None,
    ) -> None:
        start = start or Path.cwd()
        named = [path for path in paths_in([*command[1:], *shell_lines], start) if _CODE.search(path.name)]
        named += [*map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(":")))]
        named += [start / command[0]] if "/" in command[0] and _CODE.search(command[0]) else []
        folders = (
            path if path.is_dir() else path.parent for path in named if path.is_dir() or path.is_file()
        )
        roots = {folder.resolve() for folder in (start, *folders) if len(folder.resolve().parts) > 1}
        self._roots = sorted(root for root in roots if not roots.intersection(root.parents))
        program = Path(shutil.which(command[0]) or command[0])
        packages = [
            *program.parent.parent.glob("lib/python*/site-packages"),
            *start.glob(".venv/lib/*/site-packages"),
        ]
        self._installed = [program, *packages, start / "node_modules"]
        self._own = {str(folder.expanduser().resolve()) for folder in own_folders if folder}
        self._code = {path: _changed_at(path) for path in self._files() if _CODE.search(path.name)}
        self._just_changed: set[Path] | None = None  # during the latest tries

    def since(self, moment_ns: int) -> Path | None:
        """A file of code or settings, or a folder of packages, that has changed since then, if any."""
        if installed := next((path for path in self._installed if _changed_at(path) > moment_ns), None):
            return installed
        for number, path in enumerate(self._files(), 1):
            if number == _MOST_FILES:  # too many to tell
                return Path.cwd()
            is_watched = _CODE.search(path.name) or _SETTINGS.search(path.name)
            if is_watched and _changed_at(path) > moment_ns and not _is_our_output(path):
                return path
        return None

    def after_tries(self) -> Path | None:
        """A file of code that was changed during the tries before the latest, and has stayed so.

        One that changes in the first tries, or twice in a row, is taken for the agent's work or the reset's.
        """
        now = {path: _changed_at(path) for path in self._code}
        changed = {path for path in now if now[path] != self._code[path]}
        at_work = changed if self._just_changed is None else changed & self._just_changed
        edited = (self._just_changed or set()) - changed
        self._code = {path: moment for path, moment in now.items() if path not in at_work}
        self._just_changed = changed - at_work
        return min(edited, default=None)

    def _files(self) -> Iterator[Path]:
        return islice((path for root in self._roots for path in self._files_under(root)), _MOST_FILES)

    def _files_under(self, root: Path) -> Iterator[Path]:
        for folder, inner, names in os.walk(root):
            kept = (name for name in inner if not _NOT_THE_AGENTS.fullmatch(name))
            inner[:] = [name for name in kept if f"{folder}/{name}" not in self._own]
            yield from (Path(folder, name) for name in names)


def _changed_at(path: Path) -> int:
    """Also where a copy or a move has kept the older time of the content."""
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0


def _is_our_output(path: Path) -> bool:
    """A saved result, or the file that safari's own output goes to."""
    with suppress(OSError):
        if not path.is_file() or any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2)):
            return True
        with path.open("rb") as file:
            return b'"schema_version"' in file.read(40)
    return False
