"""Compiling the RE2 patterns that say where a rule is worth trying. Most search bytes."""

from functools import cache
from typing import Any

import re2


@cache
def compiled(pattern: str, *, with_groups: bool = False) -> Any:
    return re2.compile(pattern.encode(), _options(with_groups))


@cache
def compiled_for_text(pattern: str) -> Any:
    """Slower, but its offsets count characters."""
    return re2.compile(pattern, _options(with_groups=False))


@cache
def compiled_set(patterns: tuple[str, ...], *, anchored: bool = False) -> Any:
    """Its `Match` gives the positions of the patterns that are found, or None."""
    together = (re2.Set.MatchSet if anchored else re2.Set.SearchSet)(_options(with_groups=False))
    for pattern in patterns:
        together.Add(pattern.encode())
    together.Compile()
    return together


def without_surrogates(text: str) -> str:
    """RE2 takes no lone surrogate. Each becomes a question mark, so offsets stay as they are."""
    return text.encode("utf-8", "replace").decode()


def _options(with_groups: bool) -> Any:
    options = re2.Options()
    options.max_mem, options.never_capture = 2**26, not with_groups
    return options
