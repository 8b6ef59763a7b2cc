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
        return f"{self.name} from {self.source}" if self.source and self.keys[2:] else self.name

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


@dataclass(frozen=True)
class Situation:
    """One call, and what was known when it was made."""

    given: dict[str, Any]  # as a `never` expression sees it
    suppliers: frozenset[str]  # the tools whose results hold a value that the call passes on
    about_others: frozenset[str]  # those called only for something else, such as another order
    shown: Any  # `given`, with its secrets masked

    @classmethod
    def of(cls, call: LoggedCall, history: CallHistory, mask: Mask) -> "Situation":
        """`mask` must know the run."""
        results = history.results_for(call)
        values = islice(scalars(call.arguments), _MOST_ITEMS)
        passed_on = [each.strip() for each in values if isinstance(each, str)]
        suppliers, about_others = set(), set()
        for tool, returned in results.items():
            if any(history.lookups(tool).supplied(each, call.step) for each in passed_on):
                suppliers.add(tool)
            if tool != call.tool and _disagree(call.arguments, returned.asked):
                about_others.add(tool)
        latest_first = sorted(results, key=lambda tool: -results[tool].step)
        given = {"arguments": call.arguments, "results": {tool: results[tool].value for tool in latest_first}}
        return cls(given, frozenset(suppliers), frozenset(about_others), mask.json(given))

    def secrets(self) -> set[str]:
        """The keys and values that masking changed."""
        logged = set(map(str, scalars(self.given, with_keys=True)))
        return logged - set(map(str, scalars(self.shown, with_keys=True)))

    def fields(self) -> list[Field]:
        """The arguments first, then the results from the latest back."""
        found = list(islice(_fields(self.given["arguments"], ("arguments",)), _MOST_FIELDS))
        for tool, value in self.given["results"].items():
            if tool not in self.about_others:
                found += islice(_fields(value, ("results", tool)), _MOST_FIELDS)
        return list(dict.fromkeys(found))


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
