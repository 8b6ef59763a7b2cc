"""Taking fields out of JSON whose shape is never certain."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any

from safari.readers.bytes.parsing import with_long_integers_as_text

Json = dict[str, Any]

render_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_EXIT_CODE = re.compile(
    r"(?:<returncode>|(?:.*\n){0,4}?"
    r"(?:[Ee]xit ?[Cc]ode:? ?|(?:Process|Command) exited with code:? ))(-?\d{1,4})\b"
)


def dig(value: Any, *path: str | int) -> Any:
    """`value[a][b]...`, or None where any part is missing or of another type."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            return None
    return value


def first(record: Json, *keys: str) -> Any:
    """The value of the first of `keys` that is present and not null."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def has(record: Json, *keys: str) -> bool:
    return all(key in record for key in keys)


def with_first_items(record: Json, *keys: str) -> list[Json]:
    """The record, and the first object of each list under `keys`: what tells a container's format."""
    return [record, *(as_dict(dig(record, key, 0)) for key in keys if key in record)]


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def dicts(value: Any) -> list[Json]:
    """The objects in a list; a lone object counts as a list of one."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or type(value) is int:
        return "" if value is None else str(value)
    return render_json(with_long_integers_as_text(value))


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
