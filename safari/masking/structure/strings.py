"""Searching the text inside JSON strings, where a table's lines and a record's quotes are escaped."""

import re
from collections.abc import Callable, Iterable

from safari.masking.colours import spans_without
from safari.masking.values import Span

Rule = Callable[[str], Iterable[Span]]

_BACKSLASHES = re.compile(r'(\\(?<!\\\\)\\*+(?=[\n\r\t"]))')  # those of an escape, at any depth


def also_in_strings(rule: Rule) -> Rule:
    def both(text: str) -> list[Span]:
        found = list(rule(text))
        if "\\n" in text or '\\"' in text:
            found += spans_without(_BACKSLASHES, _with_meanings(text), rule)
        return found

    return both


def _with_meanings(text: str) -> str:
    """Each escape's letter becomes what it stands for, and a string's own quotes become ends of lines."""
    text = text.replace('"', "\n").replace("\\\n", '\\"')
    return text.replace("\\n", "\\\n").replace("\\r", "\\\r").replace("\\t", "\\\t")
