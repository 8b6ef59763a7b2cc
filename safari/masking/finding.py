"""Where the secrets of a text are. One pass of RE2 says where a rule is worth trying: mostly nowhere.

Every search takes linear time: a pattern is bounded, or consumes all that it scans.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from safari.masking import colours, named, private_keys
from safari.masking.shapes import ANY_SHAPE, PLACES, shape_spans
from safari.masking.triggers import compiled, compiled_set
from safari.masking.values import Span

_LONGEST_NAME = 20
_LONGEST_TRIGGER = 500  # of those that lead to a secret. One may begin inside another, and run on past it.
_NAME = re.compile(named.LOWER_CASE_NAMES)  # several times faster than a pattern that ignores case
_RULES: tuple[tuple[str, Callable[[str], Iterable[Span]]], ...] = (
    (ANY_SHAPE, shape_spans),
    *((rule.trigger, rule.spans) for rule in PLACES),
    (private_keys.TRIGGER, private_keys.spans),
)
_TRIGGERS = (*(trigger for trigger, _ in _RULES), colours.TRIGGER)
_COLOURED = len(_RULES)
ANY_TRIGGER = "|".join([*_TRIGGERS, named.TRIGGER])  # every text that holds a secret matches it


def secret_spans(text: str, *, may_have_colours: bool = True) -> list[Span]:
    """In no order, and they may overlap."""
    encoded = text.encode("utf-8", "replace")
    hits = [hit.span() for hit in compiled(ANY_TRIGGER).finditer(encoded)]
    if not hits:
        return []
    matching = compiled_set(_TRIGGERS).Match
    triggered = {
        index for start, end in hits for index in matching(encoded[start : end + _LONGEST_TRIGGER]) or ()
    }
    if may_have_colours and _COLOURED in triggered:
        return colours.spans_as_seen(text, lambda seen: secret_spans(seen, may_have_colours=False))
    spans = [span for index in triggered - {_COLOURED} for span in _RULES[index][1](text)]
    return [*spans, *_named_spans(text, encoded, hits)]


def _named_spans(text: str, encoded: bytes, hits: list[Span]) -> Iterator[Span]:
    done = 0
    for start in _name_starts(text, encoded, hits):
        if start >= done and (found := named.spans_at(text, start)):
            done = found[-1][1]
            yield from found


def _name_starts(text: str, encoded: bytes, hits: list[Span]) -> Iterator[int]:
    """Each name in what RE2 finds, such as both in auth_token. RE2's offsets are in bytes."""
    byte = end = 0
    for first, last in hits:
        start = end + len(encoded[byte:first].decode())
        byte, end = last, start + len(encoded[first:last].decode())
        lowered = text[start : end + _LONGEST_NAME].replace("İ", "i").lower()  # İ would become two characters
        for name in _NAME.finditer(lowered):
            if start + name.start() < end:
                yield start + name.start()
