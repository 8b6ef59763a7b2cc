"""Splitting text into words, quickly enough for every step of a very long run."""

import re
from collections.abc import Set
from typing import AnyStr

# TRACER compares the start of each text: about the 256 tokens that a sentence encoder reads.
READ_CHARACTERS = 1000

STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could
    d did do does doing for from had has have he her here him his how i if in into is it its just ll m me
    more most my no nor not now of on once only or other our out over own re s same she should so some such
    t than that the their them then there these they this those through to too under until up us ve very
    was we were what when where which while who whom why will with would you your yours""".split()  # noqa: SIM905
)

_SPACED = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256)).lower()
# Scripts written without spaces are compared character by character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")


def words(text: str) -> list[str]:
    """Runs of letters and digits, in lower case. Fitted risks depend on it: see scoring/features.py."""
    if text.isascii():
        return text.encode().translate(_SPACED).decode().split()
    return _WORD.findall(text.lower())


def byte_words(text: str) -> list[bytes]:
    """`words` without the decoding, which is faster. Any character outside ASCII counts as a letter."""
    return text.encode(errors="replace").translate(_SPACED).split()


def word_set(text: str) -> frozenset[str]:
    return frozenset(words(text[:READ_CHARACTERS]))


def jaccard(first: Set[AnyStr], second: Set[AnyStr]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0
