"""Finding the newest log that Claude Code, Codex or Gemini CLI has kept for a project."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from safari.errors import InputError
from safari.readers.bytes.parsing import NOT_EXACT, parse_one
from safari.readers.values import dig

_OPENING_LINES = 30  # Claude Code writes summaries and queue entries before a line that names the folder

Belongs = Callable[[Path, list[str]], bool]  # whether a log is of a session started in one of the folders


def newest_log(folder: str | os.PathLike[str] = ".") -> Path:
    """Of the sessions started in `folder`, or above it in its repository. Subagents' logs do not count."""
    folders = _project_folders(Path(folder).resolve())
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"
    codex = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "sessions"
    gemini = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini" / "tmp"
    logs = [*_dated(codex, "**/rollout-*.jsonl", _is_codex), *_dated(gemini, "*/chats/session-*", _is_gemini)]
    for each in folders:
        logs += _dated(claude / re.sub("[^A-Za-z0-9]", "-", each), "*.jsonl", _is_claude_code)
    for _, path, belongs in sorted(logs, key=lambda log: log[:2], reverse=True):
        with suppress(OSError):
            if belongs(path, folders):
                return path
    raise InputError(
        f"no Claude Code, Codex or Gemini CLI log belongs to {folders[0]} "
        f"(looked in {claude}, {codex} and {gemini}): run it in the project's folder, or name the log"
    )


def _project_folders(folder: Path) -> list[str]:
    upward = [folder, *folder.parents]
    root = next((depth for depth, each in enumerate(upward) if (each / ".git").exists()), 0)
    return list(map(str, upward[: root + 1]))


def _dated(root: Path, pattern: str, belongs: Belongs) -> Iterator[tuple[float, Path, Belongs]]:
    for path in root.glob(pattern):
        if path.is_file() and (status := path.stat()).st_size:
            yield status.st_mtime, path, belongs


def _opening_records(path: Path, lines: int) -> Iterator[object]:
    with path.open("rb") as file:
        for line in islice(file, lines):
            with suppress(*NOT_EXACT):
                yield parse_one(line)


def _is_claude_code(path: Path, folders: list[str]) -> bool:
    """~/my-app and ~/my/app share a folder of logs, so the log's own word decides."""
    records = list(_opening_records(path, _OPENING_LINES))
    named = next(filter(None, (dig(record, "cwd") for record in records)), None)
    is_empty = len(records) < _OPENING_LINES and not any(dig(record, "message") for record in records)
    return not path.name.startswith("agent-") and not is_empty and (named is None or named in folders)


def _is_codex(path: Path, folders: list[str]) -> bool:
    session = dig(next(_opening_records(path, 1), None), "payload")
    return dig(session, "cwd") in folders and dig(session, "source", "subagent") is None


def _is_gemini(path: Path, folders: list[str]) -> bool:
    """A project is known by the SHA-256 of its path, in the log's header or as the name of its folder."""
    with path.open("rb") as file:
        header = file.read(1000)
    hashes = (hashlib.sha256(os.fsencode(each)).hexdigest() for each in folders)
    is_subagent = re.search(rb'"kind":\s*"subagent"', header)
    return not is_subagent and any(one == path.parts[-3] or one.encode() in header for one in hashes)
