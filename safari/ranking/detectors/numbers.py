"""Telling a figure that was worked out from one that was miscopied, mislabelled or miscalculated."""

import re
from collections.abc import Collection, Iterator
from itertools import combinations, islice

from safari.text.excerpts import Span
from safari.text.numbers import NUMBER

_CHANCE = 0.015  # how often a near miss may be a coincidence
_ANY_FIGURE = re.compile(NUMBER, re.ASCII)
_TERM = rf"[$€£]?{NUMBER}"
_EQUATION = re.compile(
    rf"(?<![\w.,/^%)-])(?P<left>{_TERM}(?: ?[-+*×] ?{_TERM}){{1,40}}) ?= ?\**[$€£]?(?P<right>{NUMBER})"
    r"(?![\w%/^]|[.,]\d| ?[-+*×/] ?[$€£\d(])",
    re.ASCII,
)
_FIELD = re.compile(rf"([A-Za-z][A-Za-z_ ]{{2,30}})\\?[\"']? ?[:=] ?\\?[\"']?[$€£]?({NUMBER})(?![\w-])")
_MOST_FIELDS = 12
_OF_A_RESULT = {
    "total",
    "new",
    "difference",
    "running",
    "grand",
    "remaining",
    "combined",
    "far",
    "now",
    "after",
}
_WORD = re.compile(r"[a-z]+")


def number(spelling: bytes | str) -> float | None:
    try:
        return float((spelling.decode() if isinstance(spelling, bytes) else spelling).replace(",", ""))
    except ValueError:
        return None


def is_distinctive(key: bytes) -> bool:
    """Years, round hundreds and powers of ten turn up anywhere."""
    if len(key) > 24 or number(key) is None or (len(key) == 4 and b"1900" <= key <= b"2099"):
        return False
    significant = key.replace(b".", b"").strip(b"0")
    return len(significant) > 1 or (len(key) > 3 and key.isdigit() and significant not in (b"", b"1"))


def figures(text: str) -> list[float]:
    return [float(spelling.replace(",", "")) for spelling in _ANY_FIGURE.findall(text)]


def is_worked_out(key: bytes, operands: Collection[float]) -> bool:
    """Whether the value is an operand rounded, the sum of several in a row, or one operation on two."""
    value = number(key) or 0.0
    slack = 0.51 * 10 ** -len(key.partition(b".")[2])
    known = [operand for operand in operands if operand != value]
    results = list(known)
    for a, b in combinations(list(dict.fromkeys(known))[-16:], 2):
        results += [a + b, abs(a - b), a * b, a * b / 100]
        if a and b:
            results += [a / b, b / a, 100 * a / b, 100 * b / a]
    for series in (known[-200:], [operand for operand in known[-200:] if operand % 1]):
        for start in range(min(len(series), 12)):
            total = 0.0
            for operand in series[start:]:
                total += operand
                results.append(total)
    return any(abs(result - value) <= slack for result in results)


def _slips(key: bytes) -> Iterator[set[bytes]]:
    """What the value may have been meant as, likeliest slips first."""
    places = [index for index, code in enumerate(key) if code != ord(".")]
    swapped = set()
    for i, j in combinations(places, 2):
        if j - i <= 2:
            swapped.add(key[:i] + key[j : j + 1] + key[i + 1 : j] + key[i : i + 1] + key[j + 1 :])
    yield swapped
    value = number(key) or 0.0
    yield {
        (b"%.6f" % (value * scale)).rstrip(b"0").rstrip(b".") for scale in (10, 100, 1000, 0.1, 0.01, 0.001)
    }
    yield {key[:i] + key[i + 1 :] for i in places} if len(places) > 4 else set()
    yield {key[:i] + b"%d" % digit + key[i + 1 :] for i in places for digit in range(10)}


def near_miss(key: bytes, seen: Collection[bytes], *, swaps_only: bool = False) -> bytes | None:
    """The value in `seen` that one slip of the pen turns into `key`, unless chance would explain that."""
    digits = len(key.replace(b".", b""))
    rivals = len(seen) if len(seen) > 500 else sum(len(other) == len(key) for other in seen)
    for slips in islice(_slips(key), 1 if swaps_only else None):
        if len(slips) * max(rivals, 1) > _CHANCE * 10**digits:
            return None
        if found := [slip for slip in slips if slip != key and slip in seen]:
            return min(found)
    return None


def wrong_sum(text: str) -> tuple[Span, Span] | None:
    """The two sides of the first equation that does not hold."""
    for match in _EQUATION.finditer(text) if "=" in text else ():
        if text[: match.start()].rstrip(" ")[-1:] in tuple("+-*×/÷^"):
            continue
        total = 0.0
        for sign, term in re.findall(r"([-+]?)([^-+]+)", match["left"]):
            product = 1.0
            for factor in figures(term):
                product *= factor
            total += -product if sign == "-" else product
        stated = match["right"]
        is_range = "-" in match["left"] and " - " not in match["left"]
        slack = 1.01 * 10 ** -len(stated.partition(".")[2]) if "." in match[0] else 0.5
        if not is_range and abs(abs(total) - (number(stated) or 0.0)) > slack:
            return match.span("left"), match.span("right")
    return None


def _name(field: re.Match[str]) -> list[str]:
    return _WORD.findall(field[1].lower())


def named_field(statement: str, at: Span, source: str) -> Span | None:
    """The one field of `source` that the words before a figure name, if its own figure goes unmentioned."""
    fields = list(islice(_FIELD.finditer(source), _MOST_FIELDS + 1))
    lead = re.split(r"[\n\d,;.]", statement[max(0, at[0] - 50) : at[0]])[-1]
    called = set(_WORD.findall(lead.lower())[-5:])
    named = [field for field in fields if called.issuperset(_name(field)) and _name(field)[-1] != "id"]
    if len(named) != 1 or len(fields) > _MOST_FIELDS:
        return None
    if (called & _OF_A_RESULT) - set(_name(named[0])):
        return None
    return None if number(named[0][2]) in figures(statement) else named[0].span()


def wrong_field(statement: str, at: Span, source: str) -> tuple[Span, Span] | None:
    """Where a figure is given another field's name: in `source`, the field it came from and the one named."""
    named = named_field(statement, at, source)
    value = number(statement[at[0] : at[1]])
    taken = [field for field in _FIELD.finditer(source) if number(field[2]) == value] if named else []
    if not named or len(taken) != 1 or set(_WORD.findall(statement.lower())).issuperset(_name(taken[0])):
        return None
    return taken[0].span(), named
