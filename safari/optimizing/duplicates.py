"""Dropping questions and lessons that repeat an earlier one in nearly the same words."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from rapidfuzz.distance import LCSseq

from safari.text.words import words

T = TypeVar("T")

_FILLER = re.compile(
    r"an?|the|is|are|was|were|be|do|does|did|has|have|it|its|that|this|of|any|all|each|every"
)
_DECISIVE = re.compile(r".*\d.*|no|not|never|without|avoid|free|omit|only|t")  # t: as in don't
_LEAST_SHARED = 0.75


def _content_words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in words(text) if not _FILLER.fullmatch(word)]


def _repeats(first: list[str], second: list[str]) -> bool:
    """One only adds words to the other, such as "clearly". "Before" in place of "after" is no repeat."""
    shorter, longer = sorted((first, second), key=len)
    return (
        len(shorter) >= _LEAST_SHARED * len(longer)
        and LCSseq.similarity(shorter, longer) == len(shorter)
        and not any(_DECISIVE.fullmatch(word) for word in set(longer) - set(shorter))
    )


def distinct(items: Iterable[T], text: Callable[[T], str] = str) -> list[T]:
    kept: list[tuple[T, list[str]]] = []
    for item in items:
        own = _content_words(text(item))
        if not any(_repeats(own, earlier) for _, earlier in kept):
            kept.append((item, own))
    return [item for item, _ in kept]
