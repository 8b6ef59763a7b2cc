"""Telling a figure that was worked out from one that was miscopied, mislabelled or miscalculated."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, combinations, islice
from math import isclose

from safari.text.amounts import amounts_in, values_of
from safari.text.excerpts import Span
from safari.text.numbers import NUMBER

_CHANCE = 0.015  # how often a near miss may be a coincidence
_UNITS = (60, 100, 1000, 3600)  # minutes, cents, metres and hours
_TERM = rf"[$€£]?{NUMBER}"
_EQUATION = re.compile(
    rf"(?<![\w.,/^%)-])(?P<left>{_TERM}(?: ?[-+*×] ?{_TERM}){{1,40}}) ?= ?\**[$€£]?(?P<right>{NUMBER})"
    r"(?![\w%/^]|[.,]\d|\)? ?[-+*×/] ?[$€£\d(])",
    re.ASCII,
)
_CONTINUES_A_TERM = re.compile(r"(?:[-+*×/÷^−–x]|\d)[ *]*$")  # as in "3 x 40 + 5 = 125"
_FIELD = re.compile(
    rf"([A-Za-z][A-Za-z_ ]{{2,30}}+)\\?[\"']? ?[:=] ?\\?[\"']?[$€£]?({NUMBER})(?![\w-]|[.,]\d)"
)
_MOST_FIELDS = 12
# "The new total is 50" speaks of a result, and not of the field `total`.
_OF_A_RESULT = re.compile("total|new|difference|running|grand|remaining|combined|far|now|after")
_WORD = re.compile(r"[a-z]+")


def digits_of(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def is_distinctive(value: float) -> bool:
    """Small numbers, years, round hundreds and powers of ten turn up anywhere."""
    digits = digits_of(value).replace(".", "").lstrip("0")
    if not 2 < len(digits) < 16 or (value.is_integer() and 1900 <= value <= 2099):
        return False
    return len(digits.rstrip("0")) > 1 or (len(digits) > 3 and digits.rstrip("0") != "1")


def is_worked_out(value: float, operands: Sequence[float]) -> bool:
    """Whether it is an operand rounded or in another unit, one operation on two, or a sum of several."""
    slack = 0.51 * 10 ** -len(digits_of(value).partition(".")[2])
    known = [operand for operand in operands if operand != value][-200:]
    distinct = list(dict.fromkeys(reversed(known)))
    converted = [value * unit**power for unit in _UNITS for power in (1, -1)]
    if any(isclose(other, each) for each in distinct for other in converted):
        return True
    results = list(known)
    for a, b in combinations(distinct[:24], 2):
        results += [a + b, abs(a - b), a * b, a * b / 100, a * (1 + b / 100), a * (1 - b / 100)]
        results += [b * (1 + a / 100), b * (1 - a / 100)]
        if a and b:
            results += [a / b, b / a, 100 * a / b, 100 * b / a]
    for a, b, c in combinations(distinct[:10], 3):
        results += [a + b + c, a + b - c, a + c - b, b + c - a, abs(a - b - c)]
    for series in (known, [operand for operand in known if operand % 1]):
        for start in range(min(len(series), 12)):
            results += accumulate(series[start:])
    return any(abs(result - value) <= slack for result in results)


def _slips(value: float) -> Iterator[set[float]]:
    """What it may have been meant as: two digits swapped, the point moved, a digit added, one changed."""
    key = digits_of(value)
    places = [index for index, letter in enumerate(key) if letter != "."]
    pairs = [(i, j) for i, j in combinations(places, 2) if j - i <= 2]
    yield {float(key[:i] + key[j] + key[i + 1 : j] + key[i] + key[j + 1 :]) for i, j in pairs}
    yield {round(value * scale, 6) for scale in (10, 0.1)}
    yield {float(key[:i] + key[i + 1 :]) for i in places} if len(places) > 4 else set()
    yield {float(f"{key[:i]}{digit}{key[i + 1 :]}") for i in places for digit in range(10)}


def near_miss(value: float, seen: Collection[float]) -> float | None:
    """The value in `seen` that one slip turns into `value`, unless chance would explain that."""
    size = len(digits_of(value))
    rivals = max(1, sum(len(digits_of(other)) == size for other in seen))
    for slips in _slips(value):
        if len(slips) * rivals > _CHANCE * 10 ** len(digits_of(value).replace(".", "")):
            return None
        if found := [slip for slip in slips if slip != value and slip in seen and is_distinctive(slip)]:
            return min(found)
    return None


def _total(left: str, reading: int) -> float:
    total = 0.0
    for sign, term in re.findall(r"([-+]?)([^-+]+)", left):
        product = 1.0
        for amount in amounts_in(term):
            product *= amount.values[min(reading, len(amount.values) - 1)]
        total += -product if sign == "-" else product
    return abs(total)


def _holds(left: str, stated: str, reading: int) -> bool:
    """`reading` 0 takes "1.200" for 1.2, and 1 for 1200. Rounding in the last written digit is allowed."""
    values = next(amounts_in(stated)).values or (0.0,)
    value, total = values[min(reading, len(values) - 1)], _total(left, reading)
    is_whole = value == float(re.sub(r"\D", "", stated))
    slack = 0.5 if is_whole else 1.01 * 10 ** -len(re.split("[.,]", stated)[-1])
    return abs(total - value) <= max(slack, value * 1e-4 * ("." in left))


def wrong_sum(text: str) -> tuple[Span, Span, float] | None:
    """The two sides of the first equation that holds in no locale, and what its left side comes to."""
    for match in _EQUATION.finditer(text) if "=" in text else ():
        left, stated = match["left"], match["right"]
        is_range = "-" in left and " - " not in left
        if is_range or _CONTINUES_A_TERM.search(text, max(0, match.start() - 4), match.start()):
            continue
        if not (_holds(left, stated, 0) or _holds(left, stated, 1)):
            return match.span("left"), match.span("right"), _total(left, 0)
    return None


def _name(field: re.Match[str]) -> list[str]:
    return _WORD.findall(field[1].lower())


def named_field(statement: str, at: Span, source: str) -> Span | None:
    """The one field of `source` that the words before a figure name, if its own figure goes unmentioned."""
    lead = re.split(r"[\n\d,;.]", statement[max(0, at[0] - 50) : at[0]])[-1]
    called = set(_WORD.findall(lead.lower())[-5:])
    if not called or at[1] > len(statement):
        return None
    fields = list(islice(_FIELD.finditer(source), _MOST_FIELDS + 1))
    named = [field for field in fields if called.issuperset(_name(field)) and _name(field)[-1] != "id"]
    if len(named) != 1 or len(fields) > _MOST_FIELDS:
        return None
    if any(map(_OF_A_RESULT.fullmatch, called - set(_name(named[0])))):
        return None
    return None if max(values_of(named[0][2])) in values_of(statement) else named[0].span()


def wrong_field(statement: str, at: Span, value: float, source: str) -> tuple[Span, Span] | None:
    """Where a figure is given another field's name: in `source`, the field it came from and the one named."""
    named = named_field(statement, at, source)
    taken = [field for field in _FIELD.finditer(source) if value == max(values_of(field[2]))] if named else []
    if not named or len(taken) != 1 or set(_WORD.findall(statement.lower())).issuperset(_name(taken[0])):
        return None
    return taken[0].span(), named
