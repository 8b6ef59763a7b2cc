"""Where the secrets of a text are. One pass of RE2 says which rules are worth trying: mostly none.

Every search takes linear time: a pattern is bounded, or consumes all that it scans.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate
from typing import Any

import re2

from safari.masking import named, private_keys
from safari.masking.shapes import ANY_SHAPE, PLACES, SHAPES
from safari.masking.values import Span

_COLOUR_CODE = r"\x1b\[[0-9;]*[mK]|\\\\?(?:u001[bB]|x1[bB]|033|e)\[[0-9;]*[mK]"
_LONGEST_NAME = 20
_TEXTS_JOINED = 128
_GROUPS_WORTH_THREADS = 32


def _named_spans(text: str) -> Iterator[Span]:
    done = 0
    for start in _name_starts(text):
        if start >= done and (found := named.spans_at(text, start)):
            done = found[-1][1]
            yield from found


def _name_starts(text: str) -> Iterator[int]:
    """Each name in what RE2 finds, such as the three in secret_access_key. RE2's offsets are in bytes."""
    encoded, byte, character = text.encode(errors="replace"), 0, 0
    triggers, names = _name_patterns()
    for trigger in triggers.finditer(encoded):
        start = character + len(encoded[byte : trigger.start()].decode())
        byte, character = trigger.end(), start + len(trigger[0].decode())
        for name in names.finditer(text, start, character + _LONGEST_NAME):
            if name.start() < character:
                yield name.start()


@cache
def _name_patterns() -> tuple[Any, re.Pattern[str]]:
    return re2.compile(named.TRIGGER.encode(), _options()), re.compile(named.NAMES)


_RULES: tuple[tuple[str, Callable[[str], Iterable[Span]]], ...] = (
    *((rule.trigger, rule.spans) for rule in SHAPES),
    *((rule.trigger, rule.spans) for rule in PLACES),
    (private_keys.TRIGGER, private_keys.spans),
    (named.TRIGGER, _named_spans),
)
_TRIGGERS = (*(trigger for trigger, _ in _RULES), _COLOUR_CODE)


def _options() -> Any:
    options = re2.Options()
    options.max_mem, options.never_capture = 2**26, True
    return options


@cache
def _triggers() -> Any:
    triggers = re2.Set.SearchSet(_options())
    for trigger in _TRIGGERS:
        triggers.Add(trigger.encode())
    triggers.Compile()
    return triggers


def secret_spans(text: str, *, may_have_colours: bool = True) -> list[Span]:
    """In no order, and they may overlap."""
    triggered = _triggers().Match(text.encode(errors="replace")) or ()
    if may_have_colours and len(_RULES) in triggered:
        return _spans_between_colours(text)
    return [span for index in triggered if index < len(_RULES) for span in _RULES[index][1](text)]


def _spans_between_colours(text: str) -> list[Span]:
    """Terminal output is searched as it is seen: a colour code may stand between a name and its value."""
    pieces = re.split(f"({_COLOUR_CODE})", text)
    seen = list(accumulate(map(len, pieces[::2])))  # up to each code
    hidden = [0, *accumulate(map(len, pieces[1::2]))]
    return [
        (start + hidden[bisect_right(seen, start)], end + hidden[bisect_left(seen, end)])
        for start, end in secret_spans("".join(pieces[::2]), may_have_colours=False)
        if end > start
    ]


def secret_values(texts: Sequence[str]) -> set[str]:
    """The secrets of a whole run. RE2 lets other threads run, so a long run is searched on two cores."""
    groups = [texts[first : first + _TEXTS_JOINED] for first in range(0, len(texts), _TEXTS_JOINED)]
    if len(groups) < _GROUPS_WORTH_THREADS:
        return set().union(*map(_values_in, groups))
    with ThreadPoolExecutor(2) as pool:
        return set().union(*pool.map(_values_in, groups))


def _values_in(texts: Sequence[str]) -> set[str]:
    return {text[start:end] for text in _suspect_texts(texts) for start, end in secret_spans(text)}


def _suspect_texts(texts: Sequence[str]) -> Iterator[str]:
    """Those that may hold a secret. They are searched as one, since each call of RE2 costs time."""
    encoded = [text.encode(errors="replace") for text in texts]
    joined, position = b"\0".join(encoded), 0
    ends: list[int] = []
    while hit := _any_trigger().search(joined, position):
        start, position = hit.span()
        ends = ends or list(accumulate([len(one) + 1 for one in encoded]))
        index = bisect_right(ends, start + 1)  # a trigger may begin with the separator
        if index < len(texts) and not _is_harmless_name(joined, start, position):
            yield texts[index]
            position = ends[index] - 1


def _is_harmless_name(encoded: bytes, start: int, end: int) -> bool:
    """Most hits are code such as `password = self.password`, which their surroundings settle."""
    if _triggers().Match(encoded[start : end + _LONGEST_NAME]) != [len(_RULES) - 1]:
        return False
    before = encoded[max(start - 60, 0) : start].decode(errors="ignore")
    hit = encoded[start:end].decode(errors="ignore")
    after = encoded[end : end + 400].decode(errors="ignore")
    text, names = before + hit + after, _name_patterns()[1]
    found = names.finditer(text, len(before), len(before) + len(hit) + _LONGEST_NAME)
    return not any(named.spans_at(text, name.start()) for name in found)


@cache
def _any_trigger() -> Any:
    return re2.compile("|".join([ANY_SHAPE, *_TRIGGERS[len(SHAPES) :]]).encode(), _options())
