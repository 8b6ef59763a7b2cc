"""Finding fields, objects and lists in JSON whose shape is never certain."""

from typing import Any

Json = dict[str, Any]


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
    return all(map(record.__contains__, keys))


def with_first_items(record: Json, *keys: str) -> list[Json]:
    """The record, and the first object of each list under `keys`: what tells a container's format."""
    return [record, *(as_dict(dig(record, key, 0)) for key in keys if key in record)]


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def one_or_many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def dicts(value: Any) -> list[Json]:
    """The objects in a list; a lone object counts as a list of one."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []
