"""The runs of a JSON document that have no messages, found by where they stand beside those that do."""

import re
from collections.abc import Iterator
from typing import Any

from safari.readers.lookalikes import (
    ERROR_KEYS,
    id_of,
    is_crashed_run,
    is_summary,
    may_be_a_run,
    names_in,
    says_it_crashed,
)
from safari.readers.values import Json, as_dict, dicts

_OTHER_FIELD = re.compile(
    r"summary|totals?|stats|status|header|footer|meta(?:data)?|config|info", re.IGNORECASE
)
_ERROR_LISTS = (*ERROR_KEYS, "errors", "errored", "exceptions", "failures", "failed", "crashed", "timeouts")
_DEEPEST = 3


def runs_left_out(document: Any, conversations: list[list[Any]]) -> Iterator[tuple[str, Any]]:
    """Each with a name, as in `{"runs": [{...}, {"id": "b"}]}`."""
    found = set(map(id, conversations))
    yield from _neighbours_left_out(document, found, 0)
    if isinstance(document, dict) and not _holds(document, found):
        yield from _listed_as_errors(document, found)


def _neighbours_left_out(document: Any, found: set[int], depth: int) -> Iterator[tuple[str, Any]]:
    if depth > _DEEPEST or id(document) in found or not isinstance(document, dict | list):
        return
    is_listed = isinstance(document, list)
    members = list(document.items() if isinstance(document, dict) else enumerate(document))
    rows, others = [], []  # the objects that hold a run's messages, and all that is no run
    for name, each in members:
        if _holds(each, found):
            rows.append(each)
        elif id(each) not in found:
            others.append((str(name), each))
    runs = len(members) - len(others)
    if rows and runs > 1 and all(each is None for _, each in others):
        yield from ((name, None) for name, _ in others if not _is_other_field(name))
    elif rows:
        keys = {key for row in rows for key, value in row.items() if id(value) in found}
        names = {key for row in rows for key in names_in(row)}
        yield from ((name, each) for name, each in others if _is_like_a_row(each, keys, names, is_listed))
    elif len(found) > 1 and (runs or is_listed) and all(each == [] for _, each in others):
        yield from others
    elif found.isdisjoint(id(each) for _, each in members[:50]):
        for _, each in others:
            yield from _neighbours_left_out(each, found, depth + 1)


def _holds(record: Any, found: set[int]) -> bool:
    return not found.isdisjoint(map(id, as_dict(record).values()))


def _is_other_field(name: str) -> bool:
    return name in _ERROR_LISTS or bool(_OTHER_FIELD.fullmatch(name))


def _is_like_a_row(record: Json, keys: set[str], names: set[str], is_listed: bool) -> bool:
    """The rows keep their messages under `keys`, and are told apart by `names`."""
    if is_listed:
        return may_be_a_run(record) or not (names.isdisjoint(record) or is_summary(record))
    return not keys.isdisjoint(as_dict(record)) or is_crashed_run(record) or says_it_crashed(record)


def _listed_as_errors(document: Json, found: set[int]) -> Iterator[tuple[str, Any]]:
    """As in `{"results": [...], "errors": [{"id": "c", ...}]}`, unless c is among the results."""
    lists = {key: dicts(value) for key, value in document.items() if isinstance(value, list)}
    runs = [each for items in lists.values() for each in items if _holds(each, found)]
    if not runs:
        return
    names = {str(value) for each in runs for value in names_in(each).values()}
    for errors in (lists.get(key, []) for key in _ERROR_LISTS):
        if any(_holds(each, found) for each in errors):
            continue
        for each in errors:
            own = id_of(each) or next(map(str, names_in(each).values()), "")
            if own and own not in names and not is_summary(each):
                yield own, each
