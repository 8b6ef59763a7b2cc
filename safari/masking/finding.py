"""Where the secrets of a text are. One pass of RE2 says where a rule is worth trying: mostly nowhere.

Every search takes linear time: a pattern is bounded, or consumes all that it scans.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from safari.masking import argument_lists, colours, named, private_keys
from safari.masking.shapes import ANY_PREFIX, ANY_SHAPE, PLACES, shape_spans
from safari.masking.structure import columns, printed, siblings
from safari.masking.structure.strings import also_in_strings
from safari.masking.triggers import compiled, compiled_set
from safari.masking.values import Span

_LONGEST_NAME = 20
_LONGEST_TRIGGER = 500  # of those that lead to a secret. One may begin inside another, and run on past it.
_NAME = re.compile(named.LOWER_CASE_NAMES)  # several times faster than a pattern that ignores case
_RULES: tuple[tuple[str, Callable[[str], Iterable[Span]]], ...] = (
    (ANY_SHAPE, shape_spans),
    *((rule.trigger, rule.spans) for rule in PLACES),
    (columns.TRIGGER, also_in_strings(columns.spans)),
    (printed.TRIGGER, also_in_strings(printed.spans)),
    (siblings.ARGUMENT_TRIGGER, also_in_strings(siblings.argument_spans)),
    (siblings.FIELD_TRIGGER, also_in_strings(siblings.field_spans)),
    (private_keys.TRIGGER, private_keys.spans),
    (argument_lists.TRIGGER, lambda text: argument_lists.spans(text, secret_spans)),
)
_TRIGGERS = (*(trigger for trigger, _ in _RULES), colours.TRIGGER)
_COLOURED = len(_RULES)
_COLOURED_SHAPE = f"(?:{colours.TRIGGER})(?:{ANY_PREFIX})"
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
        as_seen = colours.spans_as_seen(text, lambda seen: secret_spans(seen, may_have_colours=False))
        return [*as_seen, *_shapes_after_colours(text)]
    spans = [span for index in triggered - {_COLOURED} for span in _RULES[index][1](text)]
    return [*spans, *_named_spans(text, encoded, hits)]


def secrets_in(text: str) -> list[str]:
    """The values, without their colour codes."""
    seen = colours.as_seen(text)
    values = [seen[start:end] for start, end in secret_spans(seen)]
    if len(seen) < len(text):
        values += [text[start:end] for start, end in _shapes_after_colours(text)]
    return values


def _shapes_after_colours(text: str) -> Iterable[Span]:
    """With the codes taken out, one of these could seem to be the end of a longer word."""
    is_likely = compiled(_COLOURED_SHAPE).search(text.encode("utf-8", "replace"))
    return shape_spans(colours.codes_blanked(text)) if is_likely else ()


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
