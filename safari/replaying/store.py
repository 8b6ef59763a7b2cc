"""The tries of an unfinished replay, kept so that the same command goes on from them."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from safari.llm.cache import default_folder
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


@dataclass
class _Stored:
    tries: list[CountedTry]


_FORMAT = StoredFormat("tries", 1, _Stored)


class TryStore:
    """The file holds outcomes only. The command is in its name as a hash, and is never read back."""

    def __init__(self, run: Run, command: list[str], upstream: Upstream, settings: ReplaySettings) -> None:
        self.tries: list[CountedTry] = []
        self._path = None
        if settings.cache:
            log = [(step.role, step.text) for step in run.steps]
            agent = [command, [_changed_at(word) for word in command], str(Path.cwd()), upstream.bases]
            asked = [settings.start, settings.advice, settings.check, settings.reset]
            asked += [repr(each) for each in (settings.repair, settings.variables) if each]
            name = hashlib.sha256(json.dumps([log, agent, asked]).encode()).hexdigest()
            self._path = (settings.cache_dir or default_folder()).expanduser() / "tries" / f"{name}.json"
            check_writable(self._path)
            if self._path.exists():
                self.tries = _FORMAT.load(self._path).tries

    def add(self, counted: CountedTry) -> None:
        self.tries.append(counted)
        if self._path:
            _FORMAT.save(self._path, _Stored(self.tries))

    def forget(self) -> None:
        """After an answer, the same command must try the agent anew: it may have been mended since."""
        if self._path:
            self._path.unlink(missing_ok=True)


def _changed_at(word: str) -> int | None:
    """When a script in the command was last edited. Other files may be the agent's own output."""
    is_script = word.endswith((".py", ".js", ".mjs", ".ts", ".sh", ".rb")) and os.path.isfile(word)  # noqa: PTH113
    return Path(word).stat().st_mtime_ns if is_script else None
