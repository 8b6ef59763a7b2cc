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
_BLANK = r"(?:\s|\\{1,8}[rn]){0,60}+"
_FIRST, _NEXT = re.compile(_ITEM), re.compile(f",{_BLANK}{_ITEM}")
_CALL = re.compile(rf"\({_BLANK}$")
_FLAG = re.compile(TRIGGER)
_MOST_BEFORE_FLAG = 500  # characters, in which the command's name is looked for


def spans(text: str, find: Callable[[str], Iterable[Span]]) -> Iterator[Span]:
    """What `find` gives for each such list when it is written as a command line."""
    for items in _lists_with_flags(text):
        start = items[0].start()
        is_call = _CALL.search(text, max(start - 60, 0), start)
        declares_a_flag = is_call and items[0]["item"].startswith("-")  # as add_argument does
        if not declares_a_flag:
            yield from ((start + one, start + other) for one, other in find(_command_line(text, items)))


def _lists_with_flags(text: str) -> Iterator[list[re.Match[str]]]:
    position = 0
    for flag in _FLAG.finditer(text):
        position = max(position, flag.start() - _MOST_BEFORE_FLAG)
        while (first := _FIRST.search(text, position)) and first.start() <= flag.start():
            items = [first]
            while following := _NEXT.match(text, items[-1].end()):
                items.append(following)
            position = items[-1].end() if items[1:] else first.start("item")  # it may be a closing quote
            if items[1:] and position > flag.start():
                yield items


def _command_line(text: str, items: list[re.Match[str]]) -> str:
    """With spaces in place of the commas and quotes. An item of several words keeps its quotes."""
    line, done = [], items[0].start()
    for item in items:
        start, end = (item.start("quote"), item.end()) if " " in item["item"] else item.span("item")
        line += [" " * (start - done), text[start:end]]
        done = end
    return "".join(line)
