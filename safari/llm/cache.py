"""Replies kept on disk by request: one file each, replaced atomically, so that reading takes no lock."""

import hashlib
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from safari.errors import UsageError
from safari.llm.messages import (
    CutReply,
    ImageTurn,
    Reply,
    Request,
    Tokens,
    ToolAnswer,
    ToolRequest,
    ToolSpec,
    UserTurn,
)
from safari.storage import write_atomically

FORMAT_VERSION = 1

# What a key and a stored reply are made of, in this order. Any change here orphans users' entries: a new
# field that alters the model's answer may join a key only where it differs from its default.
_FIELDS: dict[type, tuple[str, ...]] = {
    Request: ("system", "messages", "tools", "max_output_tokens", "sample"),
    UserTurn: ("text", "answers"),
    ImageTurn: ("text", "answers", "png"),
    Reply: ("text", "calls", "stop", "tokens", "native"),
    CutReply: ("text", "calls", "stop", "tokens", "native"),
    ToolSpec: ("name", "description", "parameters"),
    ToolRequest: ("id", "name", "arguments"),
    ToolAnswer: ("call_id", "content", "is_error"),
    Tokens: ("input", "output", "cache_read", "cache_write", "estimated"),
}

_locks: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
_guard = threading.Lock()


def default_folder() -> Path:
    if chosen := os.environ.get("SAFARI_CACHE_DIR"):
        return Path(chosen)
    if base := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(base) / "safari"
    # On macOS, plain "safari" would be the browser's folder.
    return Path("~/Library/Caches/safari-cli" if sys.platform == "darwin" else "~/.cache/safari")


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda part: {name: getattr(part, name) for name in _FIELDS[type(part)]})


def _digest(value: Any) -> str:
    return hashlib.sha256(_json(value).encode()).hexdigest()


class ReplyCache:
    def __init__(self, folder: Path, model: str, server: str | None) -> None:
        # os.path's version leaves "~" alone where the user has no home.
        self._folder = Path(os.path.expanduser(folder)).absolute() / "replies"  # noqa: PTH111
        self._source = (model, server)
        self._has_warned = False

    def entry(self, request: Request) -> Path:
        key = _digest((self._source, request))
        return self._folder / key[:2] / f"{key}.json"

    @contextmanager
    def lock(self, entry: Path, patience: float) -> Iterator[None]:
        """Held while a reply is fetched, so that threads and processes with the same request pay once.

        The system frees the lock of a process that dies. One that hangs is waited for `patience` seconds.
        """
        from filelock import FileLock

        with _guard:
            in_this_process = _locks.setdefault(entry, threading.Lock())
        with in_this_process, ExitStack() as held:
            with suppress(OSError):  # a time-out, or a folder that `write` will warn about
                self._make_folders(entry)
                held.enter_context(FileLock(entry.with_suffix(".lock"), timeout=patience, mode=0o600))
            yield

    def _make_folders(self, entry: Path) -> None:
        for folder in (self._folder.parent, self._folder, entry.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def read(self, entry: Path) -> Reply | None:
        """None where the entry is missing or damaged."""
        try:
            stored = json.loads(entry.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UsageError(
                    f"the cache in {self._folder.parent} was written by a newer safari: "
                    "upgrade, or use --cache-dir or --no-cache"
                )
            is_intact = stored["sha256"] == _digest(stored["reply"])
            return msgspec.convert(stored["reply"], Reply) if is_intact else None
        except (OSError, ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError):
            return None

    def write(self, entry: Path, reply: Reply) -> None:
        stored = {"safari": "cache", "format_version": FORMAT_VERSION, "sha256": _digest(reply)}
        try:
            self._make_folders(entry)
            write_atomically(entry, _json(stored | {"reply": reply}), private=True)
        except (OSError, UsageError) as error:
            with _guard:
                is_first, self._has_warned = not self._has_warned, True
            if is_first:
                logging.getLogger("safari").warning("replies are not being cached: %s", error)
