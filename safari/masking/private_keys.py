"""The lines of a private key, also behind line numbers, grep's prefixes, a diff's signs or quotes."""

import re
from collections.abc import Iterator

from safari.masking.values import LONG_RUN, Span

TRIGGER = r"PRIVATE KEY(?: BLOCK)?-----"
_EDGE = re.compile(rf"(BEGIN|END) [A-Z ]{{0,30}}{TRIGGER}")
_LINE_BREAK = re.compile(r"\r?\n|(?:\\{1,8}[rn])+")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/=]|\\/)+")
_LETTER_CASES = re.compile(r"[a-z][^A-Z]*[A-Z]|[A-Z][^a-z]*[a-z]")
_LONGEST_KEY = 30_000  # characters, with whatever stands before each line
_MOST_LINES_WITHOUT = 4  # headers such as Proc-Type, a blank line, or the quotes between two lines


def spans(text: str) -> Iterator[Span]:
    edges = list(_EDGE.finditer(text))
    for number, edge in enumerate(edges):
        before, after = (
            edges[number - 1] if number else None,
            next(iter(edges[number + 1 : number + 2]), None),
        )
        if edge[1] == "BEGIN":  # a key that was cut short has no closing line
            end = min(after.start() if after else len(text), edge.end() + _LONGEST_KEY)
            yield from _key_lines(text, _lines(text, edge.end(), end), bool(after and after[1] == "END"))
        elif not before or before[1] == "END":  # only its end is shown, as by `tail`
            start = max(before.end() if before else 0, edge.start() - _LONGEST_KEY)
            yield from _key_lines(text, _lines(text, start, edge.start())[::-1], False)


def _lines(text: str, start: int, end: int) -> list[Span]:
    breaks = list(_LINE_BREAK.finditer(text, start, end))
    starts, ends = [start, *(one.end() for one in breaks)], [*(one.start() for one in breaks), end]
    return list(zip(starts, ends, strict=True))


def _key_lines(text: str, lines: list[Span], is_closed: bool) -> list[Span]:
    found: list[Span] = []
    passed_over: list[Span] = []  # the last word of each line since the last full one
    for line in lines:
        words = list(_BASE64.finditer(text, *line))
        full = [word.span() for word in words if _is_key_text(word[0])]
        if full:
            rest = [word.span() for word in words if word.start() > full[-1][0]]  # spaces for line breaks
            found += full + (rest[:1] if len(full) > 1 else [])
            passed_over = []
        elif len(passed_over) == _MOST_LINES_WITHOUT:
            break
        else:
            passed_over.append(words[-1].span() if words else (line[0], line[0]))
    # The last line of a key is short, so only its place or its padding shows what it is.
    last_lines = [(start, end) for start, end in passed_over if end - start >= 4 and found]
    before_closing = last_lines[:1] if is_closed else []
    padded = [(start, end) for start, end in last_lines if "=" in (text[start], text[end - 1])]
    return found + [(s, e) for s, e in before_closing + padded if not text[s:e].isdigit()]


def _is_key_text(word: str) -> bool:
    is_mixed = len(word) >= 20 and bool(_LETTER_CASES.search(word[:100]))
    return is_mixed and (len(word) >= 60 or bool(LONG_RUN.search(word)))
