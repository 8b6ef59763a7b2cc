"""Dropping questions and lessons that repeat an earlier one in nearly the same words."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from rapidfuzz.distance import LCSseq

T = TypeVar("T")

_FILLER = re.compile(
    r"an?|the|is|are|was|were|be|do|does|did|has|have|it|its|that|this|of|any|all|each|every"
)
_DECISIVE = re.compile(r".*\d.*|no|not|never|without|avoid|free|omit|only|t")
_LEAST_SHARED = 0.75


def _words(text: str) -> list[str]:
    words = re.findall(r"\w+", text.casefold())
    return [word.removesuffix("s") for word in words if not _FILLER.fullmatch(word)]


def _repeats(first: list[str], second: list[str]) -> bool:
    """One adds a word or two to the other. A swapped word, however small, may be the whole point."""
    shorter, longer = sorted((first, second), key=len)
    return (
        len(shorter) >= _LEAST_SHARED * len(longer)
        and LCSseq.similarity(shorter, longer) == len(shorter)
        and not any(_DECISIVE.fullmatch(word) for word in set(longer) - set(shorter))
    )


def distinct(items: Iterable[T], text: Callable[[T], str] = str) -> list[T]:
    kept: list[tuple[T, list[str]]] = []
    for item in items:
        words = _words(text(item))
        if not any(_repeats(words, earlier) for _, earlier in kept):
            kept.append((item, words))
    return [item for item, _ in kept]
