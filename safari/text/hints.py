"""Hints are plain words, one of which is in every match of a slow pattern. A text with none is skipped.

Python tries a pattern that opens with `\\b` or ignores case at every character, which takes some fifty
times as long as looking for a word.
"""

import re
from collections.abc import Iterable, Iterator


def has_hint(text: str, hints: Iterable[str]) -> bool:
    """Whether the text holds, in any case, one of the hints. These are in lower case."""
    if not text.isascii():  # a pattern that ignores case takes these for "i" and "s", and `lower` does not
        text = text.replace("İ", "i").replace("ı", "i").replace("ſ", "s")
    return any(map(text.lower().__contains__, hints))


def hinted_matches(
    pattern: re.Pattern[str], hints: Iterable[str], text: str, start: int = 0
) -> Iterator[re.Match[str]]:
    """As `pattern.finditer(text, start)`, if the first line of each match holds a hint as it is spelt."""
    places = [place for hint in hints if (place := text.find(hint, start)) >= 0]
    if not places:
        return iter(())
    line_start = text.rfind("\n", start, min(places)) + 1
    return pattern.finditer(text, max(start, line_start))
