"""Finding the logs that coding agents have kept of a project's sessions."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from safari.errors import InputError
from safari.readers.bytes.parsing import NOT_EXACT, parse_one
from safari.readers.scalars import as_time
from safari.readers.values import dig, first

_OPENING_LINES = 30  # Claude Code writes summaries and queue entries before a line that names the folder
_TAIL = 2**16  # bytes, in which a log's last time is looked for
_TIME = re.compile(rb'(?<!\\)"timestamp": ?"([^"]{10,40})"')
_CLIENTS = "Claude Code, Codex, Gemini CLI, OpenCode, pi or Copilot CLI"

Belongs = Callable[[Path, list[str]], bool]  # whether a log is of a session started in one of the folders


def newest_log(folder: str | os.PathLike[str] = ".") -> Path:
    """Of the sessions started in `folder`, or above it in its repository. Subagents' logs do not count."""
    if found := next(logs_of_project(folder), None):
        return found[1]
    raise _no_log(folder)


def project_sessions(since: float | None = None, folder: str | os.PathLike[str] = ".") -> list[Path]:
    """The newest first. `since` is a time, and leaves out those that ended before it."""
    if not (logs := list(logs_of_project(folder))):
        raise _no_log(folder)
    recent = [path for changed, path in logs if since is None or (changed >= since and _goes_on(path, since))]
    if not recent:
        raise InputError(f"this project's {len(logs):,} sessions are all older than --since: go further back")
    return recent


def _goes_on(path: Path, since: float) -> bool:
    """A file's own time is renewed when it is copied, or when the client only looks at it."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL, 0))
        times = [as_time(found.decode(errors="replace")) for found in _TIME.findall(file.read())]
        return max(filter(None, times), default=since) >= since
    return True


def _no_log(folder: str | os.PathLike[str]) -> InputError:
    return InputError(
        f"no {_CLIENTS} log belongs to {Path(folder).resolve()} "
        f"(looked in {', '.join(map(str, _homes()))}): run it in the project's folder, or name the log"
    )


def logs_of_project(folder: str | os.PathLike[str] = ".") -> Iterator[tuple[float, Path]]:
    """Each session's log with the time that it last changed, the newest first. OpenCode's are `FILE#ID`."""
    folders = _project_folders(Path(folder).resolve())
    claude, codex, gemini, opencode, pi, copilot = _homes()
    logs = [
        *_dated(codex, "**/rollout-*.jsonl", _is_codex),
        *_dated(gemini, "*/chats/session-*", _is_gemini),
        *_dated(pi, "**/*.jsonl", _is_pi),
        *_dated(copilot, "*/events.jsonl", _is_copilot),
        *_opencode_sessions(opencode, folders),
    ]
    for each in folders:
        logs += _dated(claude / re.sub("[^A-Za-z0-9]", "-", each), "*.jsonl", _is_claude_code)
    for changed, path, belongs in sorted(logs, key=lambda log: log[:2], reverse=True):
        with suppress(OSError):
            if belongs(path, folders):
                yield changed, path


def _homes() -> tuple[Path, ...]:
    def named(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default)

    home = Path.home()
    return (
        named("CLAUDE_CONFIG_DIR", home / ".claude") / "projects",
        named("CODEX_HOME", home / ".codex") / "sessions",
        named("GEMINI_CLI_HOME", home) / ".gemini" / "tmp",
        named("XDG_DATA_HOME", home / ".local" / "share") / "opencode",
        named(
            "PI_CODING_AGENT_SESSION_DIR", named("PI_CODING_AGENT_DIR", home / ".pi" / "agent") / "sessions"
        ),
        named("COPILOT_HOME", home / ".copilot") / "session-state",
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
    if dig(session, "cwd") not in folders or dig(session, "source", "subagent") is not None:
        return False
    return len(list(_opening_records(path, 2))) > 1  # a session that was closed at once has only its header


def _is_gemini(path: Path, folders: list[str]) -> bool:
    """A project is known by the SHA-256 of its path, in the log's header or as the name of its folder."""
    with path.open("rb") as file:
        header = file.read(1000)
    hashes = (hashlib.sha256(os.fsencode(each)).hexdigest() for each in folders)
    is_subagent = re.search(rb'"kind":\s*"subagent"', header)
    return not is_subagent and any(one == path.parts[-3] or one.encode() in header for one in hashes)


def _is_pi(path: Path, folders: list[str]) -> bool:
    header = next(_opening_records(path, 1), None)
    return dig(header, "type") == "session" and dig(header, "cwd") in folders


def _is_copilot(path: Path, folders: list[str]) -> bool:
    records = list(_opening_records(path, _OPENING_LINES))
    is_empty = len(records) < _OPENING_LINES and all(dig(each, "type") != "user.message" for each in records)
    return not is_empty and dig(records[0], "data", "context", "cwd") in folders


def _opencode_sessions(home: Path, folders: list[str]) -> Iterator[tuple[float, Path, Belongs]]:
    """One database holds every project's. One that cannot be read is an error: the newest may be in it."""
    for path in sorted(home.glob("opencode*.db")):
        import sqlite3

        from safari.readers.formats.coding.opencode_stores import sessions_in

        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
                rows = sessions_in(database)
        except sqlite3.Error as error:
            raise InputError(f"{path}: the database cannot be read ({error}): name the log") from error
        for row in rows:
            if row.get("directory") in folders:
                changed = as_time(first(row, "time_updated", "time_created")) or 0
                yield changed, Path(f"{path}#{row['id']}"), lambda *_: True
