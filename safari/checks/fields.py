"""The values that a condition on a call can name: its arguments, and the fields of earlier results."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.expressions import Keys, path
from safari.checks.policy import stems
from safari.checks.values import dig, scalars
from safari.masking import NO_MASK, Mask
from safari.trajectory import Run

_DEEPEST, _MOST_FIELDS, _MOST_ITEMS, _MOST_CALLS = 5, 60, 20, 20
_LONGEST_TRACED = 200  # a longer text is written, and not copied
FEW_FIELDS = 12  # among more, some field always differs from the passing runs' by chance
# These tell one case from another and say nothing of right and wrong.
_IDENTIFYING = stems(
    "id uuid key name email phone zip postcode address city dob "
    "number token password secret created updated timestamp path file url"
)
_CATEGORY = re.compile(r"[^\W\d]+(?:[ _-][^\W\d]+){0,3}")


@dataclass(frozen=True)
class Field:
    keys: Keys
    item_keys: Keys = ()  # where `keys` leads to a list of objects: the way into each

    @property
    def name(self) -> str:
        return (self.item_keys or self.keys)[-1]

    @property
    def source(self) -> str:
        """The tool whose result has it, or "" for an argument."""
        return self.keys[1] if self.keys[0] == "results" else ""

    @property
    def label(self) -> str:
        return (
            f"{self.name} from {self.source}"
            if self.source and (self.keys[2:] or self.item_keys)
            else self.name
        )

    @property
    def path(self) -> str:
        """To its value, in the first row where it is a field of rows."""
        return f"{path(self.keys)}[0].{path(self.item_keys)}" if self.item_keys else path(self.keys)

    @property
    def identifies(self) -> bool:
        return bool(stems(self.name) & _IDENTIFYING) or "address" in self.keys[2:]

    def condition(self, operator: str, other: str) -> str:
        if self.item_keys:
            return f"{path(self.keys)}[?{path(self.item_keys)} {operator} {other}]"
        return f"{path(self.keys)} {operator} {other}"

    def values(self, given: dict[str, Any]) -> list[Any]:
        value = dig(given, self.keys)
        if self.item_keys:
            found = [dig(item, self.item_keys) for item in value] if isinstance(value, list) else []
            return [each for each in found if each is not None]
        return [] if value is None else [value]

    def only_value(self, given: dict[str, Any]) -> Any:
        """None if it has none, or one in each of several rows."""
        values = self.values(given)
        return values[0] if len(values) == 1 else None


@dataclass(frozen=True)
class Situation:
    """One call, and what was known when it was made."""

    tool: str
    given: dict[str, Any]  # as a `never` expression sees it
    fields: list[Field]  # the arguments first, then the results from the latest back
    sources: dict[Field, frozenset[str]]  # for each argument, the tools whose results gave its value
    about_others: frozenset[str]  # the tools called only for something else, such as another order
    shown: Any  # `given`, with its secrets masked

    @classmethod
    def of(cls, call: LoggedCall, history: CallHistory | None, mask: Mask) -> "Situation":
        """`mask` must know the run. With no `history`, only the arguments are known."""
        results = history.results_for(call) if history else {}
        others = [tool for tool in results if tool != call.tool]
        about_others = frozenset(tool for tool in others if _disagree(call.arguments, results[tool].asked))
        latest_first = sorted(results, key=lambda tool: -results[tool].step)
        given = {"arguments": call.arguments, "results": {tool: results[tool].value for tool in latest_first}}
        fields = _distinct_fields(call.arguments, ("arguments",))
        sources = {
            field: frozenset(
                tool for tool in others if history and not history.unsupplied(tool, call, values)
            )
            for field, values in _passed_on(fields, given)
        }
        for tool in latest_first:
            if tool not in about_others:
                fields += _distinct_fields(results[tool].value, ("results", tool))
        return cls(call.tool, given, fields, sources, about_others, mask.json(given))

    @property
    def suppliers(self) -> set[str]:
        """The tools whose results hold some text that the call passes on."""
        texts = (field for field in self.sources if isinstance(next(scalars(field.values(self.given))), str))
        return {tool for field in texts for tool in self.sources[field]}

    def secrets(self) -> set[str]:
        """The keys and values that masking changed."""
        logged = set(map(str, scalars(self.given, with_keys=True)))
        return logged - set(map(str, scalars(self.shown, with_keys=True)))


def situations(run: Run, tools: frozenset[str], mask: Mask) -> dict[str, list[Situation]]:
    """The first calls of each of `tools` that the run calls."""
    history = CallHistory(run)
    calls = {tool: history.calls_of(tool)[:_MOST_CALLS] for tool in tools}
    if not any(calls.values()):
        return {}
    mask = mask_for(run, mask)
    if not mask.finds_secrets_in(run):
        mask = NO_MASK  # masking each call's results anew would take most of the time
    return {tool: [Situation.of(call, history, mask) for call in own] for tool, own in calls.items()}


def mask_for(run: Run, mask: Mask) -> Mask:
    """The file of checks is committed, so it never gets a secret, even with --no-redact."""
    return mask.turned_on().knowing(run)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15 and math.isfinite(value)


def is_category(value: Any) -> bool:
    """Such as true, "pending" or "basic_economy", and unlike an id or a sentence."""
    return isinstance(value, bool) or (isinstance(value, str) and bool(_CATEGORY.fullmatch(value[:100])))


def _disagree(arguments: Any, others: Any) -> bool:
    if not (isinstance(arguments, dict) and isinstance(others, dict)):
        return False
    return any(arguments[key] != others[key] for key in arguments.keys() & others.keys())


def _passed_on(arguments: list[Field], given: dict[str, Any]) -> Iterator[tuple[Field, list[str]]]:
    """The arguments that may have been copied from a result, each with its values."""
    with_items = {field.keys for field in arguments if field.item_keys}  # they are taken one by one
    for field in arguments:
        if len(field.keys) > 1 and (field.item_keys or field.keys not in with_items):
            values = (each for each in scalars(field.values(given)) if not isinstance(each, bool))
            texts = [text for each in islice(values, _MOST_ITEMS) if (text := str(each).strip())]
            if texts and len(texts[0]) <= _LONGEST_TRACED:
                yield field, texts


def _distinct_fields(value: Any, keys: Keys) -> list[Field]:
    return list(dict.fromkeys(islice(_fields(value, keys), _MOST_FIELDS)))


def _fields(value: Any, keys: Keys) -> Iterator[Field]:
    if isinstance(value, dict):
        for key, inner in value.items():
            is_id = re.search(r"\d{3}|@", key)  # as a key, it is in no other run
            if len(keys) < _DEEPEST and not is_id:
                yield from _fields(inner, (*keys, key))
        return
    yield Field(keys)
    items = value[:_MOST_ITEMS] if isinstance(value, list) else []
    for item in items:
        if isinstance(item, dict):
            yield from (Field(keys, (key,)) for key in item if not isinstance(item[key], dict | list))
