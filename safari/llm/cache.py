"""Replies kept on disk by request: one file each, replaced atomically, so no lock spans processes."""

import hashlib
import json
import logging
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from safari.errors import UsageError
from safari.llm.messages import Reply, Request, Tokens, ToolRequest
from safari.storage import replacing

FORMAT_VERSION = 1

_turns: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
_turns_lock = threading.Lock()


def default_folder() -> Path:
    if chosen := os.environ.get("SAFARI_CACHE_DIR"):
        return Path(chosen)
    if base := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(base) / "safari"
    # On macOS, plain "safari" would be the browser's folder.
    return Path("~/Library/Caches/safari-cli" if sys.platform == "darwin" else "~/.cache/safari")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=vars).encode()).hexdigest()


class ReplyCache:
    def __init__(self, folder: Path, model: str, server: str | None) -> None:
        # os.path's version leaves "~" alone where the user has no home.
        self._folder = Path(os.path.expanduser(folder)).absolute() / "replies"  # noqa: PTH111
        self._source = (model, server)
        self._has_warned = False

    def entry(self, request: Request) -> Path:
        key = _digest((self._source, request))
        return self._folder / key[:2] / f"{key}.json"

    def turn(self, entry: Path) -> threading.Lock:
        """Held while a reply is fetched, so that threads with the same request pay once."""
        with _turns_lock:
            return _turns.setdefault(entry, threading.Lock())

    def read(self, entry: Path) -> Reply | None:
        """None where the entry is missing or damaged."""
        try:
            stored = json.loads(entry.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UsageError(
                    f"the cache in {self._folder.parent} was written by a newer safari: "
                    "upgrade, or use --cache-dir or --no-cache"
                )
            reply = stored["reply"]
            if stored["sha256"] != _digest(reply):
                return None
            calls = tuple(ToolRequest(**call) for call in reply["calls"])
            return Reply(**reply | {"calls": calls, "tokens": Tokens(**reply["tokens"])})
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

    def write(self, entry: Path, reply: Reply) -> None:
        fields = asdict(reply)
        stored = {"safari": "cache", "format_version": FORMAT_VERSION, "sha256": _digest(fields)}
        try:
            for folder in (self._folder.parent, self._folder, entry.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(entry) as file:
                Path(file.name).chmod(0o600)
                file.write(json.dumps(stored | {"reply": fields}))
        except (OSError, UsageError) as error:
            with _turns_lock:
                is_first, self._has_warned = not self._has_warned, True
            if is_first:
                logging.getLogger("safari").warning("replies are not being cached: %s", error)
