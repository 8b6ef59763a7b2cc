"""A secret that another field of its record names, or the argument before it.

`{"element": "Password", "text": "…"}` and `define("DB_PASSWORD", "…")` are examples.
"""

import re
from collections.abc import Iterator

from safari.masking.structure.labels import (
    ANY_QUOTE,
    NAME,
    NEW_LINE,
    ODD_CHARACTER,
    hits,
    is_secret_name,
    is_secret_under,
    unwrapped,
)
from safari.masking.values import Span

_LABEL_END = rf"{NAME}(?: (?i:text|textbox|input|field|box))*\]?{ANY_QUOTE}"
_TO_NEXT_ARGUMENT = r" *(?:,|\)\.\w+\() *b?"  # also that of a chained call
ARGUMENT_TRIGGER = rf"""{_LABEL_END}{_TO_NEXT_ARGUMENT}{ANY_QUOTE}[\w./=-]*{ODD_CHARACTER}"""
_NEXT_FIELD = rf"(?:,?(?: |{NEW_LINE})*(?:{ANY_QUOTE}\w+{ANY_QUOTE}:|\w+=)|(?: |{NEW_LINE})*(?:\}}|/?>))"
FIELD_TRIGGER = rf"{_LABEL_END}{_NEXT_FIELD}|{NAME}{NEW_LINE}[ -]*[A-Za-z]+:"

_REACH = 1000  # characters to each side of a label, in which its record is looked for
_LONGEST_LABEL = 80
_NEXT_ARGUMENT = re.compile(rf"""([^"']*)["']{_TO_NEXT_ARGUMENT} *(["'])(.{{1,{_REACH}}}?)\2\s*[)\]]""")
_LABEL = re.compile(r"""[:=] *(?P<quote>["'])?(?P<label>(?(quote)[\w #./=\[\]-]+|[\w./-]+))""")
_PLAIN_NAME = re.compile(r"[a-z]+\d{1,3}")  # as in ("password", "address1")
_VALUE_KEY = r"""(?i:value|text|data)["']?"""
_SCALAR = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"',{}]+)"""
# One value, or a mapping of them in braces or on the indented lines that follow.
_VALUE_FIELD = re.compile(
    rf"{_VALUE_KEY} *[:=] *(?:(?P<one>{_SCALAR})|(?P<many>\{{[^{{}}]*\}}|(?:\r?\n +[^\n]*)+))"
)
_MEMBER = re.compile(rf": *({_SCALAR})")
_BRACKET = re.compile(r"[(){}<>]")


def argument_spans(text: str) -> Iterator[Span]:
    for start in hits(ARGUMENT_TRIGGER, text):
        nearest = max(start - _LONGEST_LABEL, 0)
        opening = max(text.rfind('"', nearest, start), text.rfind("'", nearest, start))
        if opening >= 0 and (match := _NEXT_ARGUMENT.match(text, opening + 1)):
            left, right = unwrapped(text, *match.span(3))
            value = text[left:right]
            if is_secret_under(match[1], value) and not _PLAIN_NAME.fullmatch(value):
                yield left, right


def field_spans(text: str) -> Iterator[Span]:
    for start in hits(FIELD_TRIGGER, text):
        label = _label_at(text, start)
        if not label or not is_secret_name(label["label"]):
            continue
        if not label["quote"] and text.startswith("\\", label.end()):
            continue  # YAML inside a JSON string: its lines show only once the escapes are read
        record = _in_brackets(text, *label.span()) if label["quote"] else None
        for left, right in _values(text, *(record or _in_block(text, start))):
            if is_secret_under(label["label"], text[left:right]):
                yield left, right


def _label_at(text: str, position: int) -> re.Match[str] | None:
    """The value of a field that holds `position`."""
    labels = _LABEL.finditer(text, max(position - _LONGEST_LABEL, 0), position + _LONGEST_LABEL)
    return next((label for label in labels if label.start() <= position < label.end()), None)


def _values(text: str, start: int, end: int) -> Iterator[Span]:
    for field in _VALUE_FIELD.finditer(text, start, end):
        if field["one"]:
            yield unwrapped(text, *field.span("one"))
        else:
            yield from (
                unwrapped(text, *each.span(1)) for each in _MEMBER.finditer(text, *field.span("many"))
            )


def _in_brackets(text: str, start: int, end: int) -> Span | None:
    """The object, the call or the tag that holds a label."""
    before = list(_BRACKET.finditer(text, max(start - _REACH, 0), start))
    opening = _first_unmatched(before[::-1], "({<")
    closing = _first_unmatched(list(_BRACKET.finditer(text, end, end + _REACH)), ")}>")
    if opening is None:
        return None
    return opening, end + _REACH if closing is None else closing


def _first_unmatched(brackets: list[re.Match[str]], wanted: str) -> int | None:
    depth = 0
    for bracket in brackets:
        depth += -1 if bracket[0] in wanted else 1
        if depth < 0:
            return bracket.start()
    return None


def _in_block(text: str, position: int) -> Span:
    """The lines of YAML around a label that are indented as far or further, within one item of a list."""
    above = text[max(position - _REACH, 0) : position].split("\n")
    below = text[position : position + _REACH].split("\n")
    depth = _depth(above[-1])
    start, end = position - len(above[-1]), position + len(below[0])
    for line, next_line in zip(above[-2::-1], above[::-1], strict=False):
        if _starts_an_item(next_line, depth) or _depth(line) < depth or line.startswith("---"):
            break
        start -= len(line) + 1
    for line in below[1:]:
        if _starts_an_item(line, depth) or _depth(line) < depth or line.startswith("---"):
            break
        end += len(line) + 1
    return start, end


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def _starts_an_item(line: str, depth: int) -> bool:
    return "-" in line[:depth]
