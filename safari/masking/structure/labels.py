"""What the rules of structure share: where to look, and whether a label makes a value secret."""

import re
from collections.abc import Iterator
from functools import lru_cache

from safari.masking.named import WHOLE_NAMES, is_secret_field
from safari.masking.triggers import compiled_for_text, without_surrogates
from safari.masking.values import Span

# Parts of the triggers, which see text inside JSON strings with its escapes. Each trigger starts at the name
# and has few loops: a pattern that runs on over a line makes RE2's pass over every log several times slower.
NAME = rf"{WHOLE_NAMES}\d*(?:_[A-Z]+)*"
NEW_LINE = r"(?:\r?\n|(?:\\+r)?\\+n)"
ANY_QUOTE = r"""\\*["']"""
ODD_CHARACTER = r"[\d!@#$%^&*?+~]"  # what sets a secret apart from a word

_LONGEST_LABEL = 80
_SURELY_A_SECRET = "aB3dE5gH7jK9mN1pQ2sT"
_KIND_OF_CONTROL = re.compile(r"(?i)(?: (?:text|textbox|input|field|box))+$")  # as in "Password field"
_WRAPPING = " \t\r\"'`*"
# A call, a file's name, or lower-case words that are joined, such as eu-west-1.
_NAME_OF_SOMETHING = re.compile(r"[\w.]+\(.*|.*\.[a-z]{1,5}|[a-z\d]+(?:[_.:-]+[a-z\d]+)+")
_LONG_KEY = re.compile(r"[a-z\d]{12}")


def is_secret_under(label: str, value: str) -> bool:
    """A label that stands apart proves less than `password=…`, so the value has to look like a secret too."""
    if len(label) > _LONGEST_LABEL:
        return False
    key = _KIND_OF_CONTROL.sub("", label.strip(_WRAPPING + "[]")).replace(" ", "_")
    if not is_secret_field(key, value, is_certain=False):
        return False
    is_a_name = _NAME_OF_SOMETHING.fullmatch(value) and not _LONG_KEY.search(value.rpartition("-")[2])
    return not is_a_name and not value.isalpha()  # a word, in any script


@lru_cache(maxsize=1024)
def is_secret_name(label: str) -> bool:
    return is_secret_under(label, _SURELY_A_SECRET)


def unwrapped(text: str, start: int, end: int) -> Span:
    """Without the blanks, quotes and Markdown around it."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip(_WRAPPING))
    return start, start + len(piece.strip(_WRAPPING))


def hits(trigger: str, text: str) -> Iterator[int]:
    """Where each match of the trigger starts."""
    return (hit.start() for hit in compiled_for_text(trigger).finditer(without_surrogates(text)))
