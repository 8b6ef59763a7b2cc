"""Searching a command that is written as a list, such as `["docker", "login", "-p", "…"]`."""

import re
from collections.abc import Callable, Iterable, Iterator

from safari.masking.values import QUOTE, Span

# A flag that may take a secret, as a whole item or with its value attached.
TRIGGER = (
    r"""["'](?:--[\w-]*(?i:pass|pwd|token|secret|key|auth|user|body)[\w-]*|-[abkpPuUw])\\*["'],"""
    r"""|["'], ?\\*["']-[pu][^\s"']"""
)
_ITEM = rf"(?P<quote>{QUOTE})(?P<item>(?:(?!(?P=quote)).){{0,2000}}+)(?P=quote)"
_COMMA = r",(?:\s|\\{1,8}[rn]){0,60}+"
_FIRST, _NEXT = re.compile(_ITEM), re.compile(_COMMA + _ITEM)
_FLAG = re.compile(TRIGGER)


def spans(text: str, find: Callable[[str], Iterable[Span]]) -> Iterator[Span]:
    """What `find` gives for each such list when it is written as a command line."""
    position = 0
    while first := _FIRST.search(text, position):
        items = [first]
        while following := _NEXT.match(text, items[-1].end()):
            items.append(following)
        start, end = first.start(), items[-1].end()
        position = end if len(items) > 1 else first.start("item")  # it may have begun at a closing quote
        is_declaration = text[start - 1 : start] == "(" and first["item"].startswith("-")  # add_argument(
        if len(items) > 1 and not is_declaration and _FLAG.search(text, start, end):
            yield from ((start + one, start + other) for one, other in find(_command_line(text, items)))


def _command_line(text: str, items: list[re.Match[str]]) -> str:
    """With spaces in place of the commas and quotes. An item of several words keeps its quotes."""
    line, done = [], items[0].start()
    for item in items:
        start, end = (item.start("quote"), item.end()) if " " in item["item"] else item.span("item")
        line += [" " * (start - done), text[start:end]]
        done = end
    return "".join(line)
