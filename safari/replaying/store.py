"""The tries of an unfinished replay, kept so that the same command goes on from them."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from safari.llm.cache import default_folder
from safari.replaying.edits import Edits
from safari.replaying.settings import ReplaySettings
from safari.replaying.upstream import Upstream
from safari.storage import StoredFormat, check_writable
from safari.trajectory import Run


@dataclass(frozen=True)
class CountedTry:
    start: int
    passed: bool
    advised: bool = False
    testing: int | None = None  # the step that it is a fresh sample for
    death: str | None = None  # the error, which the log lacks, that the agent failed by


@dataclass
class _Stored:
    tries: list[CountedTry]
    environment: str | None = None  # a hash of the variables; version 1 has none


_FORMAT = StoredFormat("tries", 2, _Stored, private=True)
# These differ between two terminals, or are renewed, while the agent stays the same.
_NOT_THE_AGENTS = re.compile(
    r"^(?:_|SHLVL|OLDPWD|COLUMNS|LINES|DISPLAY|STY|PS\d)$|^(?:TERM|SSH_|XDG_|TMUX|VSCODE_|ITERM_|SAFARI_|GPG_)"
    r"|SESSION|WINDOW|COLOR|KEY|TOKEN|SECRET|PASSWORD"
)


class TryStore:
    """The file holds outcomes only. The command is in its name as a hash, and is never read back."""

    def __init__(self, run: Run, command: list[str], upstream: Upstream, settings: ReplaySettings) -> None:
        folder = (settings.cache_dir or default_folder()).expanduser()
        self.tries: list[CountedTry] = []
        shell_lines = [settings.check or "", settings.reset or ""]
        self.edits = Edits(command, shell_lines, [folder, settings.output], settings.folder)
        self.why_not_resumed: str | None = None
        self._environment = _hash(
            sorted(each for each in os.environ.items() if not _NOT_THE_AGENTS.search(each[0]))
        )
        self._path = None
        if settings.cache and settings.edit is None:
            log = [(step.role, step.text) for step in run.steps]
            agent = [command, str(settings.folder or Path.cwd()), upstream.bases]
            asked = [settings.start, settings.advice, repr(settings.repair), settings.vary, settings.paced]
            around = [settings.check, settings.reset, settings.variables]
            self._path = folder / "tries" / f"{_hash([log, agent, asked, around])}.json"
            check_writable(self._path)
            if self._path.exists():
                self._resume(self._path)

    def _resume(self, path: Path) -> None:
        stored = _FORMAT.load(path)
        if edited := self.edits.since(path.stat().st_mtime_ns):
            self.why_not_resumed = f"{os.path.relpath(edited)} has changed"
        elif stored.environment not in (None, self._environment):
            self.why_not_resumed = "the environment's variables have changed"
        else:
            self.tries = stored.tries

    def save(self) -> None:
        """Also after a try that does not count, or what the agent wrote in it would look like an edit."""
        if self._path and self.tries:
            _FORMAT.save(self._path, _Stored(self.tries, self._environment))
        else:
            self.forget()

    def forget(self) -> None:
        """After an answer, the same command must try the agent anew: it may have been mended since."""
        if self._path:
            self._path.unlink(missing_ok=True)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
