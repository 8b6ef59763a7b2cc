"""Telling a run that could not be read from a stray file or record, such as a config or a summary."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from safari.readers.scalars import as_name, error_text
from safari.readers.values import Json, as_dict, first

_IDS = ("instance_id", "run_id", "id", "conversation_id", "session_id", "thread_id", "custom_id", "task_id")
_CONVERSATIONS = ("messages", "chat_history", "history", "traj", "trajectory", "conversation")
_ERRORS = ("error", "exception", "traceback")
_DEEPEST = 3
_MESSAGES = re.compile(
    rb'\A\s*[\[{].*?(?:"role"\s*:\s*"(?:user|assistant|tool)"|"(?:messages|traj|trajectory)"\s*:\s*\[\s*[{\]])'
    rb"|\A\W*(?:user|human|assistant)\W*[:\]]",
    re.IGNORECASE | re.DOTALL,
)
_OPENING_ID = re.compile(
    rf'\s*\{{[^\[{{]*?"(?:{"|".join(_IDS)})"\s*:\s*(?:"([^"\\]{{1,200}})"|(\d{{1,18}})\s*,)'
)
_TRACE_ID = re.compile(r'"trace_?id"\s*:\s*"([^"\\]+)"', re.IGNORECASE)


def id_of(record: Any) -> str:
    return as_name(first(as_dict(record), *_IDS)) or ""


def id_in_damaged(text: str) -> str:
    """The id at the start of a line such as `{"id": "b", "messages": [{"ro`."""
    found = _OPENING_ID.match(text)
    return found[1] or found[2] if found else ""


def traces_in_damaged(text: str) -> set[str]:
    return set(_TRACE_ID.findall(text))


def stated_error(record: Any) -> str:
    return " ".join(error_text(first(as_dict(record), *_ERRORS) or None).split())[:200]


def is_crashed_run(record: Any) -> bool:
    """Whether it is a run with no messages, even in a file that holds no other run."""
    fields = as_dict(record)
    is_bare = any(key in fields and not fields[key] for key in _CONVERSATIONS if key != "history")
    return is_bare or bool(stated_error(fields) and (id_of(fields) or len(fields) <= 2))


def is_stub(record: Json) -> bool:
    """Whether it is little more than an id, as a harness writes before the agent starts."""
    return bool(id_of(record)) and len(record) <= 4


def may_be_a_run(record: Any) -> bool:
    """For a record among runs. Only an object with other keys, such as `{"total": 3}`, is not one."""
    return not as_dict(record) or not record.keys().isdisjoint((*_IDS, *_CONVERSATIONS, *_ERRORS, "reward"))


def holds_messages(head: bytes) -> bool:
    """Whether the start of a file looks like a conversation."""
    return _MESSAGES.match(head) is not None


def is_blank(head: bytes) -> bool:
    """Whether nothing was written, or the file was filled with zeros, as after a power cut."""
    return head.strip(b"\0 \t\r\n") in (b"", b"[]", b"{}", b"null")


def misspells_a_pair(names: Iterable[str]) -> bool:
    """Whether the columns or keys come close to `input` and `output`, as `input,ouput` does."""
    lowered = [name.strip().lower() for name in names]
    given, output = (get_close_matches(wanted, lowered, 1, 0.8) for wanted in ("input", "output"))
    return bool(given and output) and given != output


def runs_left_out(document: Any, conversations: list[list[Any]], depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The neighbours of a document's runs that have no messages, as in `{"runs": [{...}, {"id": "b"}]}`."""
    found = set(map(id, conversations))
    if depth > _DEEPEST or id(document) in found or not isinstance(document, dict | list):
        return
    members = list(document.items() if isinstance(document, dict) else enumerate(document))
    keys = {key for _, each in members for key, value in as_dict(each).items() if id(value) in found}
    are_all_chats = len(found) > 1 and all(id(each) in found or each == [] for _, each in members)
    for name, each in members:
        if any(id(value) in found for value in as_dict(each).values()) or id(each) in found:
            continue
        if are_all_chats or (keys and _is_like_its_neighbours(each, keys, isinstance(document, list))):
            yield str(name), each
        elif not keys and found.isdisjoint(id(other) for _, other in members[:50]):
            yield from runs_left_out(each, conversations, depth + 1)


def _is_like_its_neighbours(record: Json, keys: set[str], is_listed: bool) -> bool:
    return (
        may_be_a_run(record) if is_listed else not keys.isdisjoint(as_dict(record)) or is_crashed_run(record)
    )
