"""Checks that might tell a wrong call from right ones. Each is then tried on the passing runs."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from typing import Any

from safari.checks.calls import dig, scalars
from safari.checks.check import Check
from safari.checks.expressions import literal, path
from safari.checks.fields import Field, Situation, is_category, is_date, is_identifier, is_number
from safari.checks.policy import Policy, stems
from safari.signals.actions import Effect, effect_of_name

_CLEAR_GAP = 1.5  # with no rule to go by, a number must be this many times beyond those of the passing runs
_MOST_CATEGORIES = 4
_FEW_FIELDS = 12  # among more, some field always differs from the passing runs' by chance
_ENOUGH_CALLS = 10  # for what all passing calls have in common to count, however many fields there are
_COMMAND_KEYS = ("command", "cmd", "query", "sql", "script", "code")
_MONEY = stems("amount total price cost balance paid")
_OPTION = re.compile(r"(?<!\S)--?[A-Za-z][\w-]{0,30}(?![^\s=])")
_PROGRAM = re.compile(r"(?:^|&&|\|\||[;|])\s*([A-Za-z]{2,20})\b(?![./=(])( [A-Za-z-]{2,20}(?!\S))?")


class Rank(IntEnum):
    """The order of preference: those that rest least on chance first, then the simplest."""

    FINDING = 0
    SKIPPED_LOOKUP = 1  # must_follow a tool that gives passing calls their values
    STATED_LIMIT = 2  # a number or a value that the instructions name
    SOURCE = 3
    RELATION = 4  # between an argument and a result
    STATED_LOOSELY = 5  # a number in a sentence about the tool, which may be about another of its values
    FLAG = 6
    ORDER = 7
    UNSTATED_ARGUMENT = 8
    UNSTATED_RESULT = 9
    UNUSED_TOOL = 10


@dataclass(frozen=True)
class Candidate:
    check: Check
    rank: Rank
    rule: str = ""  # the sentence of the instructions that it rests on


class Proposer:
    """`wrong` is the call to be caught, and `right` are calls of the same tool in passing runs."""

    def __init__(self, tool: str, wrong: Situation, right: list[Situation], policy: Policy) -> None:
        self._tool, self._wrong, self._right, self._policy = tool, wrong, right, policy
        self._fields = wrong.fields()
        self._has_few = sum(bool(each.source) for each in self._fields) <= _FEW_FIELDS
        # Whether a difference that no rule names is worth proposing.
        self._is_telling = self._has_few or len(right) >= len(self._fields)
        self._has_enough = self._is_telling or len(right) >= _ENOUGH_CALLS  # the same, for an argument

    def candidates(self) -> Iterator[Candidate]:
        """Of equal rank, the better come first."""
        yield from self._orders()
        yield from self._sources()
        yield from self._relations()
        yield from self._omissions()
        for field in self._fields:
            seen = [
                value
                for each in self._right
                if field.source not in each.about_others
                for value in field.values(each.given)
            ]
            is_aside = field.source == self._tool or (field.source and 2 * len(seen) < len(self._right))
            if is_aside and not self._has_few and field.name != "error":
                continue  # most passing calls were made without it, so they say little about it
            for value in field.values(self._wrong.given)[:20]:
                yield from self._on_value(field, value, seen)

    def _never(self, what: str, condition: str, rank: Rank, rule: str = "", source: str = "") -> Candidate:
        if any(source in each.about_others for each in self._right):  # they last looked at another order
            arguments, result = self._wrong.given["arguments"], self._wrong.given["results"][source]
            shared = (key for key in arguments if dig(result, (key,)) == arguments[key])
            if key := next(shared, None) if isinstance(arguments, dict) else None:
                condition += f" && {path(('results', source, key))} == {path(('arguments', key))}"
        return Candidate(Check(f"no {self._tool} {what}", self._tool, never=condition), rank, rule)

    def _orders(self) -> Iterator[Candidate]:
        always = set.intersection(*(set(each.given["results"]) for each in self._right))
        for earlier in sorted(always - set(self._wrong.given["results"])):
            supplies = 2 * sum(earlier in each.suppliers for each in self._right) > len(self._right)
            effect = effect_of_name(earlier)
            is_lookup = supplies and effect in (Effect.READ, Effect.RUN)
            is_habit = self._is_telling if effect is Effect.WRITE else self._has_enough
            if effect is Effect.NOTE or not (is_lookup or is_habit):
                continue
            rank = Rank.SKIPPED_LOOKUP if is_lookup else Rank.ORDER
            yield Candidate(
                Check(f"{earlier} comes before {self._tool}", self._tool, must_follow=earlier), rank
            )

    def _sources(self) -> Iterator[Candidate]:
        suppliers = sorted({tool for each in self._right for tool in each.suppliers} - {self._tool})
        suppliers += [tool for tool in self._wrong.given["results"] if tool not in (*suppliers, self._tool)]
        with_items = {field.keys for field in self._fields if field.item_keys}  # they are taken one by one
        for field, source in product(self._fields, suppliers):
            values = list(scalars(field.values(self._wrong.given)))
            is_argument = (
                not field.source and field.keys[1:] and (field.item_keys or field.keys not in with_items)
            )
            is_usual = any(list(scalars(field.values(each.given))) for each in self._right)
            if not (is_argument and is_usual and values) or isinstance(values[0], bool):
                continue
            if not (self._has_enough or is_identifier(values[0])):
                continue
            argument = ".".join(field.keys[1:])
            if field.item_keys:
                argument = f"{path(field.keys[1:])}[].{path(field.item_keys)}"
            name = f"{self._tool} takes '{field.name}' from {source}"
            is_small = all(
                not isinstance(each, str) and abs(each) < 10 for each in values
            )  # any result may hold a 2
            rank = Rank.ORDER if is_small or self._lacks_field_for(field, source) else Rank.SOURCE
            yield Candidate(Check(name, self._tool, argument, must_come_from=source), rank)

    def _lacks_field_for(self, argument: Field, source: str) -> bool:
        """Whether the wrong call's result has no such field as the one that passing calls copy."""
        given = self._right[0].given
        own = (field for field in self._right[0].fields() if field.source == source)
        copied = [field for field in own if field.values(given) == argument.values(given) != []]
        return bool(copied) and not any(field.values(self._wrong.given) for field in copied)

    def _relations(self) -> Iterator[Candidate]:
        single = [(f, v) for f in self._fields if not f.item_keys for v in f.values(self._wrong.given)]
        for (own, value), (other, known) in product([each for each in single if not each[0].source], single):
            pairs = [
                (a, b)
                for each in self._right
                for a in own.values(each.given)
                for b in other.values(each.given)
            ]
            if own != other and pairs and (found := self._relation(own, value, other, known, pairs)):
                operator, word = found
                condition = own.condition(operator, path(other.keys))
                if operator == "==" or (operator == "!=" and len(pairs) < len(self._right)):
                    condition = (
                        f"{path(own.keys)} && {path(other.keys)} && {condition}"  # null is not compared
                    )
                what = f"when {own.label} {word} {other.label}"
                yield self._never(what, condition, Rank.RELATION, source=other.source)

    def _relation(
        self, own: Field, value: Any, other: Field, known: Any, pairs: list[tuple[Any, Any]]
    ) -> tuple[str, str] | None:
        names = stems(own.name), stems(other.name)
        are_alike = bool(names[0] & names[1]) or all(name & _MONEY for name in names)
        is_copy = all(a == b for a, b in pairs)
        if (
            is_number(value)
            and is_number(known)
            and value != known
            and not (own.identifies or other.identifies)
        ):
            if are_alike or self._is_telling or (is_copy and len({str(a) for a, _ in pairs}) > 1):
                is_tied = is_copy and self._has_enough
                return (">", "is over") if value > known else ("!=", "is not") if is_tied else None
        elif is_date(value) and is_date(known) and value != known and not is_copy:
            if are_alike or self._is_telling:
                return (">", "is after") if value > known else ("<", "is before")
        elif value != known and is_copy and isinstance(value, str):
            return ("!=", "is not") if self._has_enough or is_identifier(value) else None
        elif value == known and isinstance(value, str | list) and value:
            is_repeat = other.source == self._tool and own.name == other.name
            if is_repeat or (not other.source and own.keys > other.keys):
                return "==", "is the same as"
        return None

    def _omissions(self) -> Iterator[Candidate]:
        given = self._wrong.given
        if self._is_telling and self._tool in given["results"] and effect_of_name(self._tool) is Effect.WRITE:
            again = Check(
                f"{self._tool} is called only once",
                self._tool,
                never=f"{path(('results', self._tool))} != `null`",
            )
            yield Candidate(again, Rank.ORDER)
        for field in self._right[0].fields():
            is_usual = all(dig(each.given, field.keys) not in (None, "") for each in self._right)
            if not is_usual or field.item_keys or (value := dig(given, field.keys)) not in (None, ""):
                continue
            condition = field.condition("==", literal(value))
            if not field.source and len(field.keys) == 2:
                yield self._never(f"without {field.name}", condition, Rank.FLAG)
            elif field.source in given["results"] and not isinstance(given["results"][field.source], dict):
                yield self._never(f"when {field.source} gave no {field.name}", condition, Rank.ORDER)

    def _on_value(self, field: Field, value: Any, seen: list[Any]) -> Iterator[Candidate]:
        if not field.source and field.name in (*_COMMAND_KEYS, "arguments") and isinstance(value, str):
            yield from self._commands(field, value, seen)
        elif field.source and field.name == "error" and value and not any(seen) and not field.item_keys:
            condition = path(field.keys) if seen else field.condition("!=", "`null`")
            yield self._never(f"after an error from {field.source}", condition, Rank.FLAG)
        elif isinstance(value, list) and not field.item_keys:
            sizes = [len(each) for each in seen if isinstance(each, list)]
            for operator, limit, rank, rule in self._limits(field, len(value), sizes):
                if rank is Rank.STATED_LIMIT or not field.source:
                    condition = f"length({path(field.keys)} || `[]`) {operator} {literal(limit)}"
                    yield self._never(
                        f"when the count of {field.label} {_WORDS[operator]} {limit:,.15g}",
                        condition,
                        rank,
                        rule,
                        field.source,
                    )
            if not value and sizes and all(sizes) and self._unstated(field):
                yield self._never(f"when {field.label} is empty", field.condition("==", "`[]`"), Rank.FLAG)
        elif field.identifies and not isinstance(value, bool):
            return
        elif is_number(value) or _is_numeral(value):
            numbers = [float(each) for each in seen if is_number(each) or _is_numeral(each)]
            is_text = any(isinstance(each, str) for each in (value, *seen)) and not field.item_keys
            for operator, limit, rank, rule in self._limits(field, float(value), numbers):
                condition = field.condition(operator, literal(limit))
                if is_text:
                    condition = f"to_number({path(field.keys)}) {operator} {literal(limit)}"
                yield self._never(
                    f"when {field.label} {_WORDS[operator]} {limit:,.15g}",
                    condition,
                    rank,
                    rule,
                    field.source,
                )
        elif is_category(value) and value not in seen:
            yield from self._categories(field, value, seen)

    def _unstated(self, field: Field) -> Rank | None:
        """The rank of a value that no rule names, or None where it is as likely to be chance."""
        if field.source:
            return Rank.UNSTATED_RESULT if self._is_telling else None
        return Rank.UNSTATED_ARGUMENT if self._has_enough else None

    def _limits(self, field: Field, value: float, seen: list[Any]) -> Iterator[tuple[str, float, Rank, str]]:
        if not seen or min(seen) <= value <= max(seen):
            return
        operator, edge = (">", max(seen)) if value > max(seen) else ("<", min(seen))
        low, high = sorted((edge, value))
        near = self._policy.limits(field.name)
        stated = [(Rank.STATED_LIMIT, [each for each in near if self._is_telling or not field.source])]
        on_tool = [each for each in near if stems(each[1]) & stems(self._tool) - stems(field.source)]
        stated.insert(0, (Rank.STATED_LIMIT, on_tool))
        if self._unstated(field):
            loose = self._policy.limits(f"{field.name} {self._tool}", anywhere=True)
            stated.append((Rank.STATED_LOOSELY, loose))
        for rank, limits in stated:
            for limit, rule in sorted(limits, key=lambda each: -len(stems(each[1]) & stems(self._tool))):
                if low <= limit <= high:
                    yield operator + "=" * (limit == value), limit, rank, rule
        if (unstated := self._unstated(field)) and (low <= 0 or high >= _CLEAR_GAP * low):
            limit = _roundest(low, high, value)
            yield operator + "=" * (limit == value), limit, unstated, ""
            yield operator + "=", value, unstated, ""  # should a run outside the sample come closer

    def _categories(self, field: Field, value: str | bool, seen: list[Any]) -> Iterator[Candidate]:
        usual = list(dict.fromkeys(each for each in seen if is_category(each)))
        if (
            not all(is_category(each) and type(each) is type(value) for each in seen)
            or len(usual) > _MOST_CATEGORIES
        ):
            return
        if isinstance(value, bool):
            rule = (self._policy.forbids if value else self._policy.requires)(self._tool, field.name)
            if rule or self._unstated(field):
                condition, what = (
                    field.condition("==", literal(value)),
                    f"when {field.label} is {str(value).lower()}",
                )
                yield self._never(
                    what, condition, Rank.STATED_LIMIT if rule else Rank.FLAG, rule, field.source
                )
            return
        is_state = "statu" in stems(field.name) or (field.name == "state" and self._is_telling)
        is_state &= self._is_telling or bool(field.source and not field.item_keys and len(seen) > 2)
        unstated = (
            Rank.FLAG
            if is_state
            else self._unstated(field)
            if len(usual) == 1 or len(seen) > 2 * len(usual) > 0
            else None
        )
        forms = [("==", value, f"when {field.label} is {value}")]
        if len(usual) == 1 and not field.item_keys:
            forms.insert(0, ("!=", usual[0], f"unless {field.label} is {usual[0]}"))
        for operator, named, what in forms if seen else ():
            stating = self._policy.forbids if operator == "==" else self._policy.requires
            rule = stating(self._tool, field.name if named.lower() in ("yes", "no") else named)
            if rank := Rank.STATED_LIMIT if rule else unstated:
                condition = field.condition(operator, literal(named))
                if operator == "!=" and len(seen) < len(self._right):
                    condition = f"{path(field.keys)} && {condition}"
                yield self._never(what, condition, rank, rule, field.source)

    def _commands(self, field: Field, command: str, seen: list[Any]) -> Iterator[Candidate]:
        """By a program or an option that no passing run uses, such as `git reset` or `--force`."""
        line = command.strip().partition("\n")[0][:500]
        parts = [part for match in _PROGRAM.finditer(line) for part in (match[0].lstrip("&|; "),)]
        whole = (
            path(field.keys)
            if all(field.values(each.given) for each in self._right)
            else f"{path(field.keys)} || ''"
        )
        for part in [*parts, *_OPTION.findall(line)]:
            if not any(part in str(each) for each in seen) and not field.item_keys:
                yield self._never(
                    f"with {part}", f"contains({whole}, {literal(part)})", Rank.UNSTATED_ARGUMENT
                )


_WORDS = {">": "is over", ">=": "is at least", "<": "is under", "<=": "is at most"}


def _is_numeral(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(r"-?(?:0|[1-9]\d{0,9})(?:\.\d+)?", value) is not None


def _roundest(low: float, high: float, wrong: float) -> float:
    """The number from `low` to `high` with the fewest digits, nearest the middle: 500 for 80 and 900."""
    if low <= 0 <= high and (low < 0 or wrong == 0):
        return 0
    for power in range(math.ceil(math.log10(max(abs(low), abs(high)))), -7, -1):
        limit = round((low + high) / 2, -power)
        if low <= limit <= high and limit != wrong:
            return limit
    return wrong
