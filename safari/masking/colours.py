"""Searching terminal output. A colour code may split a secret, or be all that parts it from a word."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate

from safari.masking.values import Span

_PLAIN = re.compile(r"\x1b(?:\[[0-9;]*[mK]|\(B)")  # tput writes the second before a reset
_ESCAPED = re.compile(r"\\\\?(?:u001[bB]|x1[bB]|033|e)(?:\[[0-9;]*[mK]|\(B)")
TRIGGER = f"{_PLAIN.pattern}|{_ESCAPED.pattern}"
_CODE = re.compile(f"({TRIGGER})")


def as_seen(text: str) -> str:
    """Without its colour codes. Two patterns are several times faster than one for both kinds."""
    text = _PLAIN.sub("", text) if "\x1b" in text else text
    return _ESCAPED.sub("", text) if "\\" in text else text


def codes_blanked(text: str) -> str:
    """With as many spaces in place of each colour code."""
    return _CODE.sub(lambda code: " " * len(code[0]), text)


def spans_as_seen(text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """What `find` gives for the text without its colour codes, as offsets into `text`."""
    if len(as_seen(text)) == len(text):
        return list(find(text))
    return spans_without(_CODE, text, find)


def spans_without(left_out: re.Pattern[str], text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """What `find` gives once each match of `left_out`, a pattern that is one group, is taken out."""
    pieces = left_out.split(text)
    found = list(find("".join(pieces[::2])))
    if not found:
        return []
    seen = list(accumulate(map(len, pieces[::2])))  # up to each match
    hidden = [0, *accumulate(map(len, pieces[1::2]))]
    return [
        (start + hidden[bisect_right(seen, start)], end + hidden[bisect_left(seen, end)])
        for start, end in found
        if end > start
    ]
