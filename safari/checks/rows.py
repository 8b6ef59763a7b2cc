"""Joining a call to the rows that it names: a refund of O-1 is about that row of a list of orders."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from safari.checks.expressions import Keys
from safari.checks.policy import stems
from safari.checks.values import as_number, is_date, is_identifier
from safari.signals.actions import name_words

ID_WORDS = ("id", "uuid", "number", "sku")
_DEEPEST = 4

Row = dict[str, Any]
Named = tuple[str, str]  # an argument's name, and its value


@dataclass(frozen=True)
class Table:
    """A list of objects in a result. A result that is one object counts as a table of one row."""

    keys: Keys | None  # the way to the list, and None for the one object
    id_key: str
    nouns: frozenset[str]  # what its rows are, by the tool's name and the list's
    rows: dict[str, Row]  # by id

    @property
    def shape(self) -> object:
        """Equal for two lists of orders, and not for orders and cards."""
        return self.keys, tuple(next(iter(self.rows.values())))

    def ids_among(self, named: list[Named]) -> list[str]:
        """A bare number needs a fitting name, as customer 1 is not order 1."""
        ids = []
        for name, value in named:
            is_plain_id = is_identifier(value) and as_number(value) is None
            if value in self.rows and (is_plain_id or name == self.id_key or stems(name) & self.nouns):
                ids.append(value)
        return list(dict.fromkeys(ids))


def tables_in(value: Any, tool: str, keys: Keys = ()) -> Iterator[Table]:
    nouns = stems(" ".join((tool, *keys[-1:])))
    if isinstance(value, list):
        yield from _table(value, keys, nouns)
    elif isinstance(value, dict) and len(keys) < _DEEPEST:
        if not keys:
            yield from _table([value], None, nouns)
        for key, inner in value.items():
            if isinstance(inner, dict | list):
                yield from tables_in(inner, tool, (*keys, key))


def _table(rows: list[Any], keys: Keys | None, nouns: frozenset[str]) -> Iterator[Table]:
    if not rows or not all(isinstance(row, dict) for row in rows):
        return
    for key in sorted(
        _id_keys(rows[0], nouns), key=lambda key: (key.lower() != "id", not stems(key) & nouns)
    ):
        by_id = {as_id(row.get(key)): row for row in rows}
        if len(by_id) == len(rows) and "" not in by_id:
            yield Table(keys, key, nouns | (stems(key) - stems(" ".join(ID_WORDS))), by_id)
            return


def _id_keys(row: Row, nouns: frozenset[str]) -> Iterator[str]:
    """Such as `id`, `order_id`, or `order` in a result of `list_orders`."""
    for key in row:
        last_word = name_words(key)[-1:]
        if last_word and (last_word[0] in ID_WORDS or stems(last_word[0]) & nouns):
            yield key


def named_in(arguments: Any, name: str = "", depth: int = 0) -> list[Named]:
    """The values in a call's arguments that could be ids."""
    if isinstance(arguments, dict | list) and depth < _DEEPEST:
        inner = arguments.items() if isinstance(arguments, dict) else ((name, each) for each in arguments)
        return [found for key, value in inner for found in named_in(value, str(key), depth + 1)]
    return [(name, value)] if (value := as_id(arguments)) else []


def with_rows(value: Any, keys: Keys, rows: list[Row]) -> Any:
    """A copy of a result, with these rows in place of the list at `keys`."""
    return {**value, keys[0]: with_rows(value[keys[0]], keys[1:], rows)} if keys else rows


def as_id(value: Any) -> str:
    """Empty for what cannot be one, such as a sentence, a path or a date."""
    if type(value) not in (str, int) or is_date(value):
        return ""
    text = str(value).strip()
    return "" if " " in text or "/" in text else text
