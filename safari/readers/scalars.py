"""A JSON value of any type as text, a name, a number, a flag or a time."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any

from safari.readers.bytes.parsing import with_long_integers_as_text
from safari.readers.values import dig

render_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_EXIT_CODE = re.compile(
    r"(?:<returncode>|(?:.*\n){0,4}?"
    r"(?:[Ee]xit ?[Cc]ode:? ?|(?:Process|Command) exited with code:? ))(-?\d{1,4})\b"
)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or type(value) is int:
        return "" if value is None else str(value)
    return render_json(with_long_integers_as_text(value))


def error_text(error: Any) -> str:
    return as_text(dig(error, "message") or error)


def as_name(value: Any) -> str | None:
    """An id or a name, which logs write as a string or a number."""
    if isinstance(value, str):
        return value or None
    return str(value) if type(value) is int else None


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_int(value: Any) -> int | None:
    if type(value) is int:
        return value if abs(value) < 2**53 else None
    number = None if value is None or isinstance(value, bool) else as_number(value)
    return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else None


def as_flag(value: Any) -> bool:
    return value.strip().lower() == "true" if isinstance(value, str) else value is True or value == 1


def as_time(value: Any) -> float | None:
    """Seconds since the epoch, from ISO text (UTC if it has no zone) or an epoch count in any unit."""
    if value is None:
        return None
    if isinstance(value, str) and value[4:5] == "-":
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    number = as_number(value)
    if number is None or not 0 <= number < 1e20:
        return None
    while number >= 1e11:
        number /= 1000
    return number


def stated_exit_code(output: str) -> int | None:
    """The exit code that a shell tool wrote at the head of its output."""
    found = _EXIT_CODE.match(output, 0, 400)
    return int(found[1]) if found else None


def joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
