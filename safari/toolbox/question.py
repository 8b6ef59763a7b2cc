"""Shortening a task. Many open with a framework's preamble, which goes before any of the question does."""

import re

from safari.text.excerpts import Span, head_and_tail

_TAGGED = re.compile(
    r"<(\w*(?:task|question|issue|problem|request|description)\w*)>.+?</\1>", re.DOTALL | re.IGNORECASE
)
_INTRODUCED = re.compile(
    r"(?:^[#* ]{0,6}(?:\w+ ){0,2}|\b(?:here|this) is (?:\w+ ){1,2})"
    r"(?:task|question|issue|problem|request)(?: \w+)?\**(?::|$)",
    re.MULTILINE | re.IGNORECASE,
)
_SHORTEST_QUESTION = 15
_LONGEST_SEARCHED = 100_000


def shortened_task(task: str, width: int) -> str:
    if len(task) <= width:
        return task
    start, end = _question_in(task, width)
    question = head_and_tail(task[start:end], width)
    before, after = task[:start].strip(), task[end:].strip()
    room = max(width - len(question), 0)
    room_after = min(len(after), max(room // 2, room - len(before)))
    parts = _within(before, room - room_after), question, _within(after, room_after)
    return "\n".join(filter(None, parts))


def _question_in(task: str, width: int) -> Span:
    """A tagged block, or what follows the last words that introduce a task, or the paragraph that asks."""
    if len(task) > _LONGEST_SEARCHED:
        return 0, len(task)
    if tagged := _TAGGED.search(task):
        return tagged.span()
    introductions = list(_INTRODUCED.finditer(task, 0, len(task) - _SHORTEST_QUESTION))
    if introductions:
        return introductions[-1].start(), len(task)
    if (mark := task.rfind("?")) < 0:
        return 0, len(task)
    start = max(task.rfind("\n\n", 0, mark), mark - width // 2, 0)
    return start, len(task) if len(task) - start <= width else mark + 1


def _within(text: str, width: int) -> str:
    if not text:
        return ""
    return head_and_tail(text, width - 40) if width > 80 else "[…]"
