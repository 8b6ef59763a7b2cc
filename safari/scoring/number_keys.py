"""Keys under which the spellings of one number ("1,400", "1400.00") meet.

The detectors read numbers with `text/amounts.py`. Stored profiles were fitted with this simpler grammar,
and give the same risks only as long as it stays the same.
"""

import re

from safari.text.numbers import NUMBER

_ONLY_NUMBERS = bytes(code if chr(code) in "0123456789.," else 32 for code in range(256))
_WELL_FORMED = re.compile(NUMBER.encode())


def number_tokens(text: str) -> list[bytes]:
    """Each stretch of digits, points and commas."""
    # Many times faster than a regular expression, which matters for 100 MB of tool output.
    return text.encode("utf-8", "replace").translate(_ONLY_NUMBERS).split()


def keys_of(token: bytes) -> tuple[bytes, ...]:
    """The key of a number with three or more digits. A CSV row such as `181,37,500` gives several."""
    token = token.strip(b".,")
    if len(token) < 3:
        return ()
    if token.isdigit():
        return (token,)
    if b"," in token and not _WELL_FORMED.fullmatch(token):
        return tuple([key for part in token.split(b",") if len(part) > 2 for key in keys_of(part)])
    key = token.replace(b",", b"")
    if key.count(b".") != 1:
        return (key,)
    key = key.rstrip(b"0").rstrip(b".")
    return (key,) if len(key) > 2 + (b"." in key) else ()


def values_in(text: str) -> list[bytes]:
    """The keys of the numbers in a text, in order, each once."""
    keys = [key for token in number_tokens(text) if len(token) > 2 for key in keys_of(token)]
    return list(dict.fromkeys(keys))
