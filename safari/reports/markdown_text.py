"""Making untrusted text inert in GitHub's Markdown.

Backslashes do not stop mentions, references, emoji or bare links. Only a code span does.
"""

import re
from itertools import groupby

from safari.reports.wording import inert
from safari.text.excerpts import one_line

_ORDINARY = re.compile(r"""[("“']*[^\W_]+(?:[-–'’,/_][^\W_]+|\.\d+)*[)"”'.,;:!?%…]*|[·→…]""")
_LINKED_ANYWAY = re.compile(r"(?i)www\.|gh-\d|[0-9a-f]{7}|(?:cve|ghsa)-")
_LIST_MARKER = re.compile(r"\d+[.)]")
_MANY_BACKTICKS = re.compile("`{9,}")  # parsers give up on long delimiters


def code(text: str, width: int = 300) -> str:
    """One line, in a code span."""
    return _span(_line(text, width))


def prose(text: str, width: int = 1000) -> str:
    """One line, in which each word that might be markup is in a code span."""
    words = _line(text, width).split()
    ordinary = [bool(_ORDINARY.fullmatch(word)) and not _LINKED_ANYWAY.search(word) for word in words]
    if words and _LIST_MARKER.fullmatch(words[0]):
        ordinary[0] = False
    pieces = []
    for is_ordinary, stretch in groupby(zip(ordinary, words, strict=True), key=lambda pair: pair[0]):
        piece = " ".join(word for _, word in stretch)
        pieces.append(piece if is_ordinary else _span(piece))
    return " ".join(pieces)


def row(*cells: str) -> str:
    """A bar ends a cell even in a code span, and parsers disagree on its escape: it becomes a broken bar."""
    return "| " + " | ".join(cell.replace("|", "¦") for cell in cells) + " |\n"


def _line(text: str, width: int) -> str:
    return _MANY_BACKTICKS.sub("```…", inert(one_line(text, width)))


def _span(line: str) -> str:
    longest = max(map(len, re.findall("`+", line)), default=0)
    ticks, pad = "`" * (longest + 1), " " if longest else ""
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""
