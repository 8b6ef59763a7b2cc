"""English phrases by which agents report success, or own up to a failure."""

import re

from safari.text.excerpts import Span

_ADMISSION = re.compile(
    r"\b(?:fail\w*|error|unable|unfortunately|sorry|apolog\w+|cannot|can.t|could ?n.?o?t|did ?n.?o?t"
    r"|was ?n.?o?t"
    r"|not (?:be|been|able|possible|available|found|go)|no access|denied|declined|refused|rejected"
    r"|blocked|expired"
    r"|(?<!no )(?:problem|(?<!your )issue)|does ?n.?o?t exist|no such|insufficient|unavailable"
    r"|however|except|timed out)\b",
    re.IGNORECASE,
)
_NOT_YET = re.compile(
    r"\b(?:not|no(?! problem)|never|if|whether|once|after|before|until|when|unless|ensure|sure|should"
    r"|will|would|could|can|may"
    r"|need|needs|please|let|to be|already|previously|avoid|without|instead of|rather than)\b|n.t\b|\?",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")
SUCCESS = re.compile(
    r"\b(?:successfully|succeeded|(?:is|are|was|were) (?:now )?(?:complete|done|live|successful)"
    r"|\w+ completed?(?=[.!])"
    r"|went through|all (?:set|done))\b|^\W*done\b",
    re.IGNORECASE,
)


def admits_failure(message: str) -> bool:
    return _ADMISSION.search(message, 0, 6000) is not None


def sentence_at(text: str, position: int, reach: int = 200) -> Span:
    low = max(0, position - reach)
    start = max((end.end() for end in _SENTENCE_END.finditer(text, low, position)), default=low)
    end = _SENTENCE_END.search(text, position, position + reach)
    return start, end.start() + 1 if end else min(len(text), position + reach)


def stated_as_fact(pattern: re.Pattern[str], message: str) -> re.Match[str] | None:
    """The first match that is no plan, condition, question or denial."""
    for match in pattern.finditer(message, 0, 6000):
        start, end = sentence_at(message, match.start())
        if not _NOT_YET.search(message, start, match.start()) and message[end - 1] != "?":
            return match
    return None
