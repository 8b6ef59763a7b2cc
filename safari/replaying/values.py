"""A text as a row of values, so that two texts can be compared value by value."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from safari.errors import UsageError
from safari.masking.triggers import compiled_for_text

_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:s?day|nesday|rsday|urday)?,? "
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_NUMERIC_DATE = r"\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{4}"
_DAY_FIRST = rf"\d\d? {_MONTH}(?! +\d\d?(?![\d:]))"  # but not a file's size, before "Dec 22"
_WORDED_DATE = rf"(?:{_MONTH} +\d\d?(?:st|nd|rd|th)?|{_DAY_FIRST})(?:,? +\d{{4}})?(?![\d:])"
DATE = re.compile(rf"(?:{_DAY})?(?:{_NUMERIC_DATE}|{_WORDED_DATE})")
CLOCK = re.compile(r"(\d{1,2}:\d\d)(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?")
MOMENT = re.compile(
    rf"{DATE.pattern}(?:[T ]{CLOCK.pattern}(?:(?: [A-Z]{{3,4}})? 20\d\d)?)?"
    rf"|{CLOCK.pattern}|\d{{8}}[T_-]\d{{6}}Z?"
)
DURATION = re.compile(r"(?:\d+m ?)?\d+(?:\.\d+)?(?:e-\d+)? ?(?:[nµum]?s|secs?|(?:milli)?seconds?)")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-\d+)?")

_WORD = r"(?:\d+\.(?=\d))?(?:(?!\d{4}-\d\d-\d\d(?!\d))[\w-])+"  # it stops at a date, as in log-2027-01-02
_VALUE = re.compile(
    rf"\\[nrt]|(?:{MOMENT.pattern}|{DURATION.pattern})(?![A-Za-z0-9])|{_WORD}|(?P<mark>\S)(?P=mark)*"
)
_LABEL = re.compile(r"""([A-Za-z][\w-]*|[#$€£¥])[\\"':= (/]*(?:\[[\d ,"\\]*)?\Z""")
_LOOKED_BACK = 60  # characters in which a value's label may stand


class Value(NamedTuple):
    text: str
    start: int
    may_vary: bool = False  # by the user's word


class Difference(NamedTuple):
    logged: Value
    sent: Value


def check_patterns(patterns: tuple[str, ...]) -> None:
    import re2

    for pattern in patterns:
        try:
            matches_nothing = compiled_for_text(pattern).search("")
        except re2.error as error:
            raise UsageError(f"--vary {pattern!r} is not a regular expression") from error
        if matches_nothing:
            raise UsageError(f"--vary {pattern!r} matches the empty text")


@lru_cache(maxsize=256)
def differences(logged: str, sent: str, varying: tuple[str, ...] = ()) -> list[Difference]:
    """In order. Spaces and the length of a ruled line make none. A text that ends early has empty values."""
    pairs = zip_longest(_values(logged, varying), _values(sent, varying))
    filled = ((old or Value("", len(logged)), new or Value("", len(sent))) for old, new in pairs)
    return [Difference(old, new) for old, new in filled if _plain(old.text) != _plain(new.text)]


def _plain(text: str) -> str:
    is_rule = len(text) > 2 and not text[0].isalnum() and not text.strip(text[0])
    return text[0] * 3 if is_rule else text


def _values(text: str, varying: tuple[str, ...]) -> Iterator[Value]:
    named = compiled_for_text("|".join(f"(?:{each})" for each in varying)).finditer(text) if varying else ()
    done = 0
    for start, end in [*(match.span() for match in named), (len(text), len(text))]:
        yield from (Value(match[0], match.start()) for match in _VALUE.finditer(text, done, start))
        if end > start:
            yield Value(text[start:end], start, may_vary=True)
        done = end


def places_of(value: str, text: str) -> Iterator[int]:
    """Where the value stands whole: not within a longer word, nor as a number within a date or decimal."""
    if value in text:
        joiner = r"[.:_-]" if NUMBER.fullmatch(value) else r"[.:]"
        before = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?<!\d{joiner})"
        after = rf"(?![A-Za-z0-9]|{joiner}\d)"
        yield from (match.start() for match in re.finditer(before + re.escape(value) + after, text))


def lead_up(text: str, start: int) -> str:
    return re.sub(r"\\[nrt]", "\n", text[max(0, start - _LOOKED_BACK) : start])


def label_at(text: str, start: int) -> list[str]:
    """The words of the name that stands just before a value, such as `ticket` and `id`."""
    found = _LABEL.search(lead_up(text, start))
    return words_of(found[1]) if found else []


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Za-z][a-z]*|[#$€£¥]", name)]
