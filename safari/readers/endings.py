"""Errors and limits that end a run, which logs keep outside its messages."""

import re
from typing import Any

from safari.readers.scalars import as_text, error_text
from safari.readers.values import Json, as_dict, dig, first
from safari.trajectory import Run, Step

_ERRORS = ("error", "exception", "error_message", "errorMessage", "error_str", "last_error", "exception_info")
_REASONS = ("stop_reason", "stopReason", "finish_reason", "finishReason", "termination_reason", "exit_status",
            "exit_reason", "end_reason", "done_reason")  # fmt: skip
# `status: failed` and `success: false` are left alone: they may be a grader's verdict.
_CUT_SHORT = re.compile(
    r"max|limit|exceed|too_many|time_?out|timed.out|budget|error|\Alength\Z|content.filter|safety|abort|cancel"
    r"|interrupt|crash|exit_(?:cost|context|format|api|total)",
    re.IGNORECASE,
)
_HOLDERS = ("info", "metadata", "limit", "choices", "candidates", "incomplete_details", "completed")
_KEYS = frozenset((*_ERRORS, *_REASONS, *_HOLDERS))
_NO_ERROR = ("", "none", "null", "false", "0", "{}", "[]")


def ending_in(record: Json) -> str | None:
    """The error or limit that a run's record, or a model's last response, says that it stopped on."""
    if record.keys().isdisjoint(_KEYS):
        return None
    for holder in (record, *(as_dict(record.get(key)) for key in ("info", "metadata"))):
        if error := next(filter(None, (_error(holder[key]) for key in _ERRORS if key in holder)), None):
            return error
    limit = as_dict(record.get("limit"))
    if "type" in limit:  # Inspect
        value = as_text(first(limit, "limit", "value"))
        return f"The run was stopped by its {as_text(limit['type'])} limit{f' of {value}' if value else ''}."
    choice = dig(record, "choices", 0) or dig(record, "candidates", 0)
    for holder in (record, *map(as_dict, (choice, record.get("info"), record.get("metadata")))):
        for key in _REASONS:
            if isinstance(reason := holder.get(key), str) and _CUT_SHORT.search(reason):
                return f"The run was cut short ({key}: {reason})."
    if reason := dig(record, "incomplete_details", "reason"):
        return f"The run was cut short (incomplete: {as_text(reason)})."
    if record.get("completed") is False and "conversations" in record:  # Hermes, when out of iterations
        return "The run was cut short (completed: false)."
    return None


def _error(value: Any) -> str | None:
    if not isinstance(value, str | dict) or (isinstance(value, dict) and not any(value.values())):
        return None
    text = error_text(value)
    return None if text.strip().lower() in _NO_ERROR else text


def add_ending(run: Run, ending: str | None) -> None:
    """Make it the last step, unless one of the last steps has told of it already."""
    if ending:
        run.stop_reason = ending
        if not any(step.is_error and ending in step.text for step in run.steps[-2:]):
            run.steps.append(Step(len(run.steps), "system", "system", ending, is_error=True))
