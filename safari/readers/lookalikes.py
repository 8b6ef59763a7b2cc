"""Telling a run that could not be read from a stray file or record, such as a config or a summary."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from safari.readers.scalars import as_name, error_text
from safari.readers.values import Json, as_dict, first

_IDS = ("instance_id", "run_id", "id", "conversation_id", "session_id", "thread_id", "custom_id", "task_id")
_CONVERSATIONS = ("messages", "chat_history", "history", "traj", "trajectory", "conversation")
ERROR_KEYS = ("error", "exception", "traceback")
_ABOUT_ALL_RUNS = re.compile(r"summary|total|stat|header|footer|meta|config|info", re.IGNORECASE)
_CRASHED = ("crashed", "error", "errored", "timeout", "timed_out")  # `failed` may be a whole batch's status
_NAMES_A_RUN = re.compile(
    r"(?i:(?:^|[_-])(?:id|uuid|name|index|idx|task|test|case|sample|example|question|input|prompt))$|[a-z]I[dD]$"
)
_ERROR_SHOWN = re.compile(r".{0,200}\S{0,2000}")  # whole words, as a secret that is cut cannot be masked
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
    error = first(as_dict(record), *ERROR_KEYS, "error_message", "errorMessage")
    shown = _ERROR_SHOWN.match(" ".join(error_text(error or None).split()))
    return shown[0] if shown else ""


def names_in(record: Any) -> dict[str, object]:
    """The fields by which a harness may tell its runs apart."""
    return {key: value for key, value in as_dict(record).items() if _names_a_run(key)}


@lru_cache(maxsize=256)
def _names_a_run(key: str) -> bool:
    return bool(_NAMES_A_RUN.search(key))


def note_names(run: Json, seen: dict[str, set[int]]) -> None:
    for key, value in names_in(run).items():
        seen.setdefault(key, set()).add(hash(str(value)))


def is_named_alike(record: Any, seen: dict[str, set[int]]) -> bool:
    """Whether it has a new value for a field that names the runs. A header or a run's score has none."""
    names = {} if is_summary(as_dict(record)) else names_in(record)
    return any(key in seen and hash(str(value)) not in seen[key] for key, value in names.items())


def is_summary(record: Json) -> bool:
    kind = str(first(record, "type", "kind", "event"))
    return "total" in record or "count" in record or bool(_ABOUT_ALL_RUNS.search(kind))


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
    if not as_dict(record) or says_it_crashed(record) or stated_error(record):
        return True
    is_empty = record.get("conversations") == []
    return is_empty or not record.keys().isdisjoint((*_IDS, *_CONVERSATIONS, *ERROR_KEYS, "reward"))


def says_it_crashed(record: Any) -> bool:
    return str(as_dict(record).get("status")).lower() in _CRASHED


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
