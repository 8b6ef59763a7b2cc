"""What a value looks like by itself: a placeholder, a name in code, or something that nobody would guess."""

import re

Span = tuple[int, int]

QUOTE = r"""\\{0,7}["'`]"""  # JSON inside JSON inside JSON puts seven backslashes before it

_PLACEHOLDER = re.compile(
    r"(?i:none|null|nil|true|false|undefined|str|string|bytes|required|optional|hidden|redacted|removed|masked"
    r"|passed|failed|skipped|error|missing|empty|unset|not set|incorrect|invalid|expired|changed|unchanged"
    r"|updated|accepted|rejected|enabled|disabled|x{3,}|your[_ -][a-z_ -]+|erforderlich)"
    r"|\$[A-Z_]+\d?|\$[a-z_]+|\$[{(].*|\$|\{.*\}|<.*>|\[[A-Za-z ]+\]|%(?:\(\w+\))?[sr]|%\w+%|\W*"
)
_IDENTIFIER = re.compile(r"[A-Za-z_]+(?:[.-][A-Za-z_]+)*[.:!?]?|(?:self|this|os|args|config|settings)\..*")
_NUMBER = re.compile(r"[\d.e+-]{1,15}|[\d-]*\.[\de+-]*|\d{4}-\d\d-\d\d[T\d:.+Z-]*")
LONG_RUN = re.compile(r"[A-Za-z0-9]{16}")


def is_given(value: str) -> bool:
    """False for what stands in for a value, such as `$TOKEN` or `<password>`, or reports on one."""
    return not _PLACEHOLDER.fullmatch(value.strip("*"))


def is_identifier(value: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(value))


def is_number(value: str) -> bool:
    """A count, a price or a date."""
    return bool(_NUMBER.fullmatch(value))


def has_digit(value: str) -> bool:
    return any(map(value.__contains__, "0123456789"))


def looks_random(value: str) -> bool:
    """Tell a key from a name such as sk-toggleable__label-arrow."""
    return bool(LONG_RUN.search(value)) or value != value.lower() or sum(map(str.isdigit, value)) > 3


def looks_like_key(value: str) -> bool:
    return len(value) >= 16 and has_digit(value) and looks_random(value)
