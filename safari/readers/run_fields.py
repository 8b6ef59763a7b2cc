"""The id and the error of a run whose messages could not be read."""

import re
from typing import Any

from safari.readers.scalars import as_name, error_text
from safari.readers.values import as_dict, first

_IDS = ("instance_id", "run_id", "id", "conversation_id", "session_id", "thread_id", "custom_id", "task_id")
_ERRORS = ("error", "exception", "traceback", "error_message", "errorMessage")
_ERROR_SHOWN = re.compile(r".{0,200}\S{0,2000}")  # whole words, as a secret that is cut cannot be masked
_OPENING_ID = re.compile(
    rf'\s*\{{[^\[{{]*?"(?:{"|".join(_IDS)})"\s*:\s*(?:"(?P<text>[^"\\]{{1,200}})"|(?P<number>\d{{1,18}})\s*,)'
)


def id_of(record: Any) -> str:
    return as_name(first(as_dict(record), *_IDS)) or ""


def id_in_damaged(text: str) -> str:
    """The id at the start of a line such as `{"id": "b", "messages": [{"ro`."""
    found = _OPENING_ID.match(text)
    if found is None:
        return ""
    return found["text"] or found["number"]


def stated_error(record: Any) -> str:
    error = first(as_dict(record), *_ERRORS)
    return opening_words(error_text(error or None))


def opening_words(error: str) -> str:
    shown = _ERROR_SHOWN.match(" ".join(error.split()))
    return shown[0] if shown else ""
