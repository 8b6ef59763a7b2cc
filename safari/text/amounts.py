"""The values of a written number, in any common locale: 1,400.50, 1.400,50, 1 400,50 or １，４００."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from safari.text.excerpts import Span

_SCALES = {
    1e3: "k K thousand Tsd mille mil 千",
    1e4: "万 萬 만",
    1e5: "lakh",
    1e6: "M m mn million millions Million Millionen Mio millones milioni",
    1e7: "crore",
    1e8: "億 亿 억",
    1e9: "B bn billion billions Billion Milliarden Mrd milliards",
    1e12: "trillion",
}
_SCALE_OF = {word: scale for scale, words in _SCALES.items() for word in words.split()}
# With `\d\d*` Python skips straight to the next digit. With `\d+` it would try every character.
_NUMBER = re.compile(
    r"(?P<digits>\d\d*(?:[.,，．٫٬'’_]\d+|[ \u00a0\u202f\u2009]\d{3}(?!\d))*)"
    rf"(?:(?= ?(?P<scale>{'|'.join(sorted(_SCALE_OF, key=len, reverse=True))})(?![A-Za-z])))?"
)
_SAME_MARKS = str.maketrans({"٫": ".", "٬": " ", "'": " ", "’": " ", "_": " "})
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?:([., ])(?:\d{2}\1)*\d{3}(?:\1\d{3})*)"
)  # 1,400,000, or 14,00,000 in India
_LONGEST = 30  # characters; anything longer is a row of figures or an identifier


@dataclass(slots=True)
class WrittenNumber:
    span: Span
    values: tuple[float, ...]  # the likeliest first: "1.400" is 1.4 in English and 1400 in German
    cells: tuple[float, ...]  # what it holds if it is no single number, but a row such as 181,375 or a date


def _readings(spelling: str) -> list[float]:
    found = [float(re.sub(r"\D", "", spelling))] if _GROUPED.fullmatch(spelling) else []
    point = max(spelling.rfind("."), spelling.rfind(","))
    whole, fraction = spelling[:point], spelling[point + 1 :]
    is_whole = whole.isdigit() or (_GROUPED.fullmatch(whole) and spelling[point] not in whole)
    if point > 0 and fraction.isdigit() and is_whole:
        decimal = float(re.sub(r"\D", "", whole) + "." + fraction)
        found.insert(0 if spelling[point] == "." else len(found), decimal)
    return found


def _values_and_cells(spelling: str, scale: str | None) -> tuple[tuple[float, ...], tuple[float, ...]]:
    if not spelling.isascii() or "'" in spelling or "_" in spelling:
        marked = unicodedata.normalize("NFKC", spelling).translate(_SAME_MARKS)
        spelling = "".join(str(unicodedata.decimal(letter, letter)) for letter in marked)
    if spelling.isdigit():
        whole, parts = [float(spelling[:_LONGEST])], []
    else:
        whole = _readings(spelling) if len(spelling) <= _LONGEST else []
        cells = re.split("[, ]" if spelling.count(".") < 2 or "," in spelling else "[. ]", spelling)
        parts = [float(cell[:_LONGEST]) for cell in cells if cell.count(".") < 2] if len(cells) > 1 else []
    scaled = [round(value * _SCALE_OF[scale], 6) for value in whole] if scale else []
    return (*whole, *scaled), tuple(parts)


def amounts_in(text: str, start: int = 0, end: int | None = None) -> Iterator[WrittenNumber]:
    for match in _NUMBER.finditer(text, start, len(text) if end is None else end):
        values, cells = _values_and_cells(match["digits"], match["scale"])
        yield WrittenNumber(match.span("digits"), values, cells)


def values_of(text: str) -> set[float]:
    """Every value that the numbers in a text can have."""
    found: set[float] = set()
    for spelling, scale in set(_NUMBER.findall(text)):
        values, cells = _values_and_cells(spelling, scale)
        found.update(values, cells)
    return found
