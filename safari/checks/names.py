"""Whether two names of tools or fields may be one name, before and after a change."""

import re
from difflib import get_close_matches
from functools import lru_cache

from safari.signals.actions import Effect, effect_of_name, name_words

_NAMESPACE = re.compile(r"^.*(?:__|[./:])(?=[^\W\d])")
_VERSION = re.compile(r"[_-]?v\d+$", re.IGNORECASE)
_CLOSE_SPELLING = 0.8


def is_near_miss(name: str, other: str) -> bool:
    """The same but for case, separators, a namespace or a version: `refund` and `mcp__shop__Refund`."""
    return name != other and "".join(_words(name)) == "".join(_words(other))


def is_like(name: str, other: str) -> bool:
    """Each word of one is in the other, or nearly: `refund`, and `issue_refund` or `refnud`."""
    shorter, longer = sorted((_words(name), _words(other)), key=len)
    return name != other and all(get_close_matches(word, longer, 1, _CLOSE_SPELLING) for word in shorter)


def is_misspelling(name: str, other: str) -> bool:
    return len(_words(name)) == len(_words(other)) and is_like(name, other) and not is_near_miss(name, other)


def could_do_the_same(tool: str, other: str) -> bool:
    """A tool that only looks, such as `get_refund_status`, is not a new name for one that acts."""
    return _only_looks(tool) == _only_looks(other)


def _only_looks(tool: str) -> bool:
    return effect_of_name(tool) in (Effect.READ, Effect.NOTE)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    bare = _VERSION.sub("", _NAMESPACE.sub("", name))
    return tuple(name_words(bare)) or (name,)
