"""Where OpenCode keeps sessions: its database, in the tables of version 1 or 2, or its `storage` folder."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safari.readers.bytes import unpacking
from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import read_records
from safari.readers.bytes.source import Source
from safari.readers.scalars import as_name, as_text
from safari.readers.values import Json, as_dict, dicts, dig, first

if TYPE_CHECKING:
    from sqlite3 import Connection

TABLES = frozenset({"session", "message", "part"})
TABLES_2 = frozenset({"session_message"})
_DEEPEST = 8  # subagents of subagents


def sessions_in(database: "Connection") -> list[Json]:
    """The rows of the sessions that a user began. An upgrade copies them, and keeps the old table."""
    sessions: dict[str, Json] = {}
    for table in sorted(_tables(database) & {"session", "session_v2"}):
        rows = database.execute(f"SELECT * FROM {table} WHERE parent_id IS NULL ORDER BY rowid")
        names = [column[0] for column in rows.description]
        sessions |= {row[names.index("id")]: dict(zip(names, row, strict=True)) for row in rows}
    return list(sessions.values())


def read_database(database: "Connection", wanted: str | None = None) -> Iterator[Json]:
    """Each session as `opencode export` gives it. If one has the id `wanted`, the others are not read."""
    tables = _tables(database)

    def messages_of(session: str) -> list[Json]:
        new = _new_messages(database, session) if "session_message" in tables else []
        # Version 1 uses the new table only to note a change of model or agent.
        has_moved = any(message["type"] in ("user", "assistant") for message in new)
        return new if has_moved or not tables >= TABLES else _old_messages(database, session)

    sessions = sessions_in(database)
    for row in [each for each in sessions if each["id"] == wanted] or sessions:
        if messages := _with_subagents(row["id"], messages_of):
            yield {"info": {"id": row["id"], "revert": embedded(row.get("revert"))}, "messages": messages}


def _tables(database: "Connection") -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _new_messages(database: "Connection", session: str) -> list[Json]:
    query = "SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY seq"
    return [
        {"time": {"created": created}, **as_dict(embedded(data)), "id": name, "type": kind}
        for name, kind, created, data in database.execute(query, (session,))
    ]


def _old_messages(database: "Connection", session: str) -> list[Json]:
    parts: dict[str, list[Any]] = {}
    query = "SELECT message_id, id, data FROM part WHERE session_id = ? ORDER BY id"
    for message, name, data in database.execute(query, (session,)):
        parts.setdefault(message, []).append({**as_dict(embedded(data)), "id": name})
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    return [
        {"info": {**as_dict(embedded(data)), "id": name}, "parts": parts.get(name, [])}
        for name, data in database.execute(query, (session,))
    ]


def stored_messages(session: Json, source: Source) -> list[Json]:
    """For `storage/session/PROJECT/ID.json`: each message and each part has a file under `storage`."""
    storage = Path(source.name).absolute().parent.parent.parent

    def stored(kind: str, owner: Any) -> Iterator[Json]:
        if source.on_disk and re.fullmatch(
            r"\w{1,100}", as_text(owner)
        ):  # so that a log can name no other folder
            for path in sorted((storage / kind / as_text(owner)).glob("*.json")):
                with unpacking.open_text(str(path), source.options) as file:
                    yield from dicts([value for _, value in read_records(file)])
                source.take_notes_of(file)

    def messages_of(name: str) -> list[Json]:
        return [
            {"info": info, "parts": list(stored("part", info.get("id")))} for info in stored("message", name)
        ]

    if not (messages := _with_subagents(as_text(session["id"]), messages_of)):
        raise source.not_a_log("its messages are not in OpenCode's storage folder. Use `opencode export`")
    return messages


def _with_subagents(session: str, messages_of: Callable[[str], list[Json]]) -> list[Json]:
    """A session's messages, in which each call of a subagent has that job's messages under `messages`."""
    seen = {session}

    def load(name: str, depth: int) -> list[Json]:
        messages = messages_of(name)
        for child, calls in _calls_by_subagent(messages).items():
            if child not in seen and depth < _DEEPEST:
                seen.add(child)
                _share_out(load(child, depth + 1), calls)
        return messages

    return load(session, 0)


def _calls_by_subagent(messages: list[Json]) -> dict[str, list[Json]]:
    calls: dict[str, list[Json]] = {}
    for part in (part for message in messages for part in dicts(first(message, "parts", "content"))):
        details = as_dict(first(as_dict(part.get("state")), "metadata", "structured"))
        if child := as_name(first(details, "sessionId", "sessionID")):
            calls.setdefault(child, []).append(part)
    return calls


def _share_out(messages: list[Json], calls: list[Json]) -> None:
    """A subagent that is called again goes on in the same session, from a further prompt."""
    prompts = 0
    for message in messages:
        prompts += (message.get("type") or dig(message, "info", "role")) == "user"
        calls[min(max(prompts, 1), len(calls)) - 1].setdefault("messages", []).append(message)
