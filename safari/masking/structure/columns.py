"""Secrets in a table, under a heading such as "Password": CSV, Markdown, or what a database prints."""

import re
from collections.abc import Iterator

from safari.masking.structure.labels import NAME, NEW_LINE, hits, is_secret_name, is_secret_under, unwrapped
from safari.masking.values import Span

_NEXT_HEADING = r"""[ *`]*(?:[|│][^|]|\t|\\t)|  +[A-Za-z]|(?:\\*")?[,;](?:\\*")?[A-Za-z]"""
_END_OF_CELL = r"""[,;|][^\s\\]|,\\+"|\t|\\t|  | \|"""
_FIRST_CELL = rf""" *(?:---|(?:\\*")?[\w.@:/-]+(?: [\w.@:/-]+)?(?:\\*")?(?:{_END_OF_CELL}))"""
# A heading is followed by the next one or, if it is the last, by the first cell of a row.
TRIGGER = rf"""{NAME}(?:{_NEXT_HEADING}|(?:\\*")? *{NEW_LINE}{_FIRST_CELL})"""

_LONGEST_LINE = 2000  # of headings
_LINE = re.compile(r"[^\n]*\n?")
_HEADING = re.compile(r"(?:[^\W\d][\w ()/#%.-]{0,40}|#)?")
_RULE = re.compile(r"[ |+:│├]*+[-=─][-=─ |+:│┼┤]*+\s*")  # the line under the headings
_DELIMITERS = "|│\t,;"
_ALIGNED_CELL = re.compile(r"\S+(?: \S+)*")


def spans(text: str) -> Iterator[Span]:
    done = 0
    for start in hits(TRIGGER, text):
        if start >= done:
            found, done = _table_at(text, text.rfind("\n", 0, start) + 1)
            yield from found


def _table_at(text: str, start: int) -> tuple[list[Span], int]:
    """The secrets of the table whose headings are the line at `start`, and where that table ends."""
    lines = _LINE.finditer(text, start)
    first = next(lines)
    if len(first[0]) > _LONGEST_LINE:
        return [], first.end()
    delimiter = next((each for each in _DELIMITERS if each in first[0]), None)
    headings = _cells(first, delimiter)
    labels = [text[left:right] for left, right in headings]
    secret_columns = [column for column, label in enumerate(labels) if is_secret_name(label)]
    if not secret_columns or not all(map(_HEADING.fullmatch, labels)):
        return [], first.end()
    found, end = [], first.end()
    for line in lines:
        if _RULE.fullmatch(line[0]):
            continue
        cells = _cells(line, delimiter)
        if not cells or (delimiter and len(cells) != len(headings)):
            break
        end = line.end()
        for column in secret_columns:
            below = [cells[column]] if delimiter else _below(headings[column], line.start() - start, cells)
            found += [cell for cell in below if is_secret_under(labels[column], text[cell[0] : cell[1]])]
    return found, end


def _cells(line: re.Match[str], delimiter: str | None) -> list[Span]:
    """With no delimiter, cells are parted by two spaces or more."""
    text, start, end = line.string, line.start(), line.start() + len(line[0].rstrip("\n"))
    if delimiter is None:
        return [unwrapped(text, *cell.span()) for cell in _ALIGNED_CELL.finditer(text, start, end)]
    cell = re.compile(rf'(?: *+"[^"]*+")?[^{delimiter}]*')  # inside quotes, a delimiter parts nothing
    cells = []
    while start <= end and (match := cell.match(text, start, end)):
        cells.append(unwrapped(text, *match.span()))
        start = match.end() + 1
    return cells


def _below(heading: Span, distance: int, cells: list[Span]) -> list[Span]:
    """The cells that overlap the heading's place, in a line that starts `distance` characters later."""
    left, right = heading[0] + distance, heading[1] + distance
    return [(start, end) for start, end in cells if start < right and end > left]
