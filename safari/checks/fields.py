"""The values that a condition on a call can name: its arguments, and the fields of earlier results."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from safari.checks.calls import Call, CallHistory, dig, scalars
from safari.checks.expressions import Keys, path
from safari.checks.policy import stems
from safari.masking import DEFAULT_MASK
from safari.trajectory import Run

_DEEPEST, _MOST_FIELDS, _MOST_ITEMS, _MOST_CALLS = 5, 60, 20, 20
# These tell one case from another and say nothing of right and wrong.
_IDENTIFYING = stems(
    "id uuid key name email phone zip postcode address city dob "
    "number token password secret created updated timestamp path file url"
)
_CATEGORY = re.compile(r"[^\W\d]+(?:[ _-][^\W\d]+){0,3}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")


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
    about_others: frozenset[str]  # those last called for something else, such as another order

    @classmethod
    def of(cls, call: Call, history: CallHistory) -> "Situation":
        latest = history.latest_results(call.step)
        passed_on = [each for each in islice(scalars(call.arguments), _MOST_ITEMS) if isinstance(each, str)]
        suppliers = (t for t in latest if any(history.supplied(t, call.step, each) for each in passed_on))
        others = (
            tool
            for tool, returned in latest.items()
            for earlier in [
                each for each in history.calls_of(tool) if each.step == returned.result.call_step
            ][-1:]
            if tool != call.tool and _disagree(call.arguments, earlier.arguments)
        )
        results = {tool: each.value for tool, each in sorted(latest.items(), key=lambda item: -item[1].step)}
        return cls({"arguments": call.arguments, "results": results}, frozenset(suppliers), frozenset(others))

    def fields(self) -> list[Field]:
        """The arguments first, then the results from the latest back."""
        found = list(islice(_fields(self.given["arguments"], ("arguments",)), _MOST_FIELDS))
        for tool, value in self.given["results"].items():
            if tool not in self.about_others:
                found += islice(_fields(value, ("results", tool)), _MOST_FIELDS)
        return list(dict.fromkeys(found))


def situations(run: Run, tools: frozenset[str]) -> dict[str, list[Situation]]:
    """The first calls of each of `tools` that the run calls. Masked, as checks are written from them."""
    if not any(call.name in tools for step in run.steps for call in step.tool_calls):
        return {}
    history = CallHistory(DEFAULT_MASK.run(run))
    calls = {tool: history.calls_of(tool)[:_MOST_CALLS] for tool in tools}
    return {tool: [Situation.of(call, history) for call in own] for tool, own in calls.items() if own}


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15 and math.isfinite(value)


def is_date(value: Any) -> bool:
    return isinstance(value, str) and _DATE.fullmatch(value) is not None


def is_identifier(value: Any) -> bool:
    """Such as visa-5521 or an email address: a value that has to be copied from somewhere."""
    return (
        isinstance(value, str)
        and bool(re.search(r"[\d@]", value))
        and " " not in value
        and not is_date(value)
    )


def is_category(value: Any) -> bool:
    """Such as true, "pending" or "basic_economy", and unlike an id or a sentence."""
    return isinstance(value, bool) or (isinstance(value, str) and bool(_CATEGORY.fullmatch(value[:100])))


def _disagree(arguments: Any, others: Any) -> bool:
    if not (isinstance(arguments, dict) and isinstance(others, dict)):
        return False
    return any(arguments[key] != others[key] for key in arguments.keys() & others.keys())


def _fields(value: Any, keys: Keys) -> Iterator[Field]:
    if not isinstance(value, dict):
        yield Field(keys)
        for item in value[:_MOST_ITEMS] if isinstance(value, list) else ():
            if isinstance(item, dict):
                yield from (
                    Field(keys, (key,)) for key, each in item.items() if not isinstance(each, dict | list)
                )
    elif len(keys) < _DEEPEST:
        for key, inner in value.items():
            if not re.search(r"\d{3}|@", key):  # an id as a key is in no other run
                yield from _fields(inner, (*keys, key))
