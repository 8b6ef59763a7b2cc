"""Values in parsed JSON and in text: walking them, and finding one that stands whole."""

import re
from collections.abc import Iterator
from typing import Any

Scalar = str | int | float | bool

_UNSPACED = r"\u2e80-\ud7af"  # Chinese and the like use no spaces, so each character is a word
_LETTER = rf"[^\W{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+(?:[-.@]{_LETTER}+)*|[{_UNSPACED}]")
# What continues a value: visa-1 is not in visa-12 or old-visa-1, nor 12 in 12.50.
_GOES_ON_BEFORE = re.compile(rf"(?<={_LETTER})|(?<=\w[-.@])|(?<=\d,)(?=\d{{3}}\b)")
_GOES_ON_AFTER = re.compile(rf"{_LETTER}|[-.@]\w|(?<=\d),\d{{3}}\b")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?")
_WRITTEN_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?![-.]?\w)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")


def scalars(value: Any, *, with_keys: bool = False) -> Iterator[Scalar]:
    """The strings, numbers and booleans in parsed JSON."""
    waiting = [value]
    while waiting:
        match each := waiting.pop():
            case dict():
                waiting += reversed([*each, *each.values()] if with_keys else each.values())
            case list() | tuple():
                waiting += reversed(each)
            case str() | int() | float():
                yield each


def dig(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def whole_words(text: str) -> list[str]:
    """In which visa-12 and ann@shop.example are one word each."""
    return _WORD.findall(text)


def find_whole(text: str, words: str, start: int = 0, end: int | None = None) -> int | None:
    at = text.find(words, start, end)
    while at >= 0 and words:
        goes_on_before = words[0].isalnum() and _GOES_ON_BEFORE.match(text, at)
        goes_on_after = words[-1].isalnum() and _GOES_ON_AFTER.match(text, at + len(words))
        if not goes_on_before and not goes_on_after:
            return at
        at = text.find(words, at + 1, end)
    return None


def as_number(text: str) -> float | None:
    if not _PLAIN_NUMBER.fullmatch(text):
        return None
    return float(text) if "." in text else int(text)  # a long id would lose digits as a float


def numbers_in(text: str) -> set[float]:
    """So that 12.5 is found in "$12.50", and 1200 in "1,200"."""
    numbers = (as_number(written.replace(",", "")) for written in _WRITTEN_NUMBER.findall(text))
    return {number for number in numbers if number is not None}


def is_small(value: Scalar) -> bool:
    """Any result may hold a 2, so it says little where one came from."""
    return not isinstance(value, str) and abs(value) < 10


def is_date(value: Any) -> bool:
    return isinstance(value, str) and _DATE.fullmatch(value) is not None


def is_identifier(value: Any) -> bool:
    """Such as visa-5521 or an email address: a value that has to be copied from somewhere."""
    if not isinstance(value, str) or " " in value or is_date(value):
        return False
    return re.search(r"[\d@]", value) is not None
