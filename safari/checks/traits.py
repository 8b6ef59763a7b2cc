"""The miner of `causes` and `pin`: what is true of one call, said so that a check could forbid it.

It never sees another run or an outcome. `causes` counts the traits in failed and passing runs, and `pin`
looks for one that the passing calls lack.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

from safari.checks.check import Check
from safari.checks.expressions import COMMAND_KEYS, command_line, literal, path
from safari.checks.fields import Field, Situation, is_category, is_number
from safari.checks.policy import Closeness, Policy, stems
from safari.checks.values import is_date

Test = Literal["==", "!=", ">", ">=", "<", "<=", "contains", "is_error", "comes_from"]

_MOST_VALUES = 20
_MONEY = stems("amount total price cost balance paid")
_CODE_KEYS = (*COMMAND_KEYS, "query", "sql", "script", "code", "arguments")
_OPTION = re.compile(r"(?<!\S)--?[A-Za-z][\w-]{0,30}(?![^\s=])")
_PROGRAM = re.compile(r"(?:^|&&|\|\||[;|])\s*([A-Za-z]{2,20})\b(?![./=(])( [A-Za-z-]{2,20}(?!\S))?")
_NUMERAL = re.compile(r"-?(?:0|[1-9]\d{0,9})(?:\.\d+)?")
_WORDS = {
    "==": "is",
    "!=": "is not",
    ">": "is over",
    ">=": "is at least",
    "<": "is under",
    "<=": "is at most",
}
_DATE_WORDS = {">": "is after", "<": "is before"}


@dataclass(frozen=True)
class Trait:
    tool: str
    field: Field
    test: Test
    operand: Any = None  # a value, another Field, or for `comes_from` the tools whose results hold the value
    read_as: Literal["value", "number", "length", "date"] = "value"  # "number" is one written as text
    rule: str = ""  # the sentence of the instructions that names the value or the limit
    closeness: Closeness = Closeness.ABOUT_THE_TOOL  # of the rule to the field

    @property
    def condition(self) -> str:
        field, operand = self.field, self.operand
        if self.test == "contains":
            return f"contains({path(field.keys)}, {literal(operand)})"
        if self.test == "is_error":
            return path(field.keys)
        if isinstance(operand, Field):
            return field.condition(self.test, operand.path)
        if self.read_as == "length":
            return f"length({path(field.keys)} || `[]`) {self.test} {literal(operand)}"
        if self.read_as == "number" and not field.item_keys:
            return f"to_number({path(field.keys)}) {self.test} {literal(operand)}"
        return field.condition(self.test, literal(operand))

    @property
    def words(self) -> str:
        field, operand = self.field, self.operand
        if self.test == "contains":
            return f"with {operand}"
        if self.test == "is_error":
            return f"after an error from {field.source}"
        if isinstance(operand, Field):
            verbs = _WORDS | {"==": "is the same as"} | (_DATE_WORDS if self.read_as == "date" else {})
            return f"when {field.label} {verbs[self.test]} {operand.label}"
        if self.test == "!=":
            return f"unless {field.label} is {operand}"
        subject = f"the count of {field.label}" if self.read_as == "length" else field.label
        if isinstance(operand, bool):
            operand = str(operand).lower()
        return f"when {subject} {_WORDS[self.test]} {f'{operand:,.15g}' if is_number(operand) else operand}"

    def forbidden(self, condition: str | None = None) -> Check:
        return Check(f"no {self.tool} {self.words}", self.tool, never=condition or self.condition)

    def must_come_from(self, source: str) -> Check:
        field = self.field
        argument = ".".join(field.keys[1:])
        if field.item_keys:
            argument = f"{path(field.keys[1:])}[].{path(field.item_keys)}"
        return Check(f"{self.tool} takes '{field.name}' from {source}", self.tool, argument, source)


def traits_of(call: Situation, policy: Policy) -> Iterator[Trait]:
    for field, sources in call.sources.items():
        yield Trait(call.tool, field, "comes_from", sources)
    yield from _relations(call)
    for field in call.fields:
        for value in field.values(call.given)[:_MOST_VALUES]:
            yield from _of_value(Trait(call.tool, field, "==", value), policy)


def _of_value(trait: Trait, policy: Policy) -> Iterator[Trait]:
    """`trait` says that its field has the value."""
    field, value = trait.field, trait.operand
    code = command_line(value) if field.name in COMMAND_KEYS else value
    if not field.source and field.name in _CODE_KEYS and isinstance(code, str):
        if not field.item_keys:
            yield from (replace(trait, test="contains", operand=part) for part in _parts_of(code))
    elif field.source and field.name == "error" and not field.item_keys and value:
        yield replace(trait, test="is_error", operand=None)
    elif isinstance(value, list) and not field.item_keys:
        yield from _of_number(replace(trait, operand=len(value), read_as="length"), policy)
    elif field.identifies and not isinstance(value, bool):
        return
    elif is_flag(value):
        stating = policy.forbids if value else policy.requires
        yield replace(trait, rule=stating(trait.tool, field.name))
    elif is_quantity(value):
        as_text = isinstance(value, str)
        yield from _of_number(
            replace(trait, operand=float(value), read_as="number" if as_text else "value"), policy
        )
    elif is_category(value):
        yield replace(trait, rule=policy.forbids(trait.tool, subject_of(field, value)))


def _of_number(trait: Trait, policy: Policy) -> Iterator[Trait]:
    """The side that it is on of each limit in the instructions, and then the number itself."""
    for limit in policy.limits(trait.tool, trait.field.name, trait.field.source):
        tests: tuple[Test, ...] = (">",) if trait.operand > limit.number else ("<",)
        for test in (">=", "<=") if trait.operand == limit.number else tests:
            yield replace(trait, test=test, operand=limit.number, rule=limit.rule, closeness=limit.closeness)
    yield trait


def _parts_of(command: str) -> list[str]:
    """Its programs and options, such as `git reset` and `--force`."""
    line = command.strip().partition("\n")[0][:500]
    return [*(match[0].lstrip("&|; ") for match in _PROGRAM.finditer(line)), *_OPTION.findall(line)]


def _relations(call: Situation) -> Iterator[Trait]:
    """How each argument stands to the other values that are known."""
    values = {field: value for field in call.fields if (value := field.only_value(call.given)) is not None}
    arguments = [field for field in values if not field.source and not field.item_keys]
    for own, other in product(arguments, values):
        value, known, trait = values[own], values[other], Trait(call.tool, own, "!=", other)
        if own == other:
            continue
        if value == known:
            is_repeat = other.source == call.tool and own.name == other.name
            is_twin = not other.source and own.keys > other.keys  # each pair of arguments once
            if isinstance(value, str | list) and value and (is_repeat or is_twin):
                yield replace(trait, test="==")
        elif is_number(value) and is_number(known) and not (own.identifies or other.identifies):
            yield replace(trait, test=">") if value > known else trait
        elif isinstance(value, str) and isinstance(known, str):
            if is_date(value) and is_date(known):
                yield replace(trait, test=">" if value > known else "<", read_as="date")
            yield trait


def are_alike(field: Field, other: Field) -> bool:
    """Whether their names suggest that one is held against the other, as `amount` against `total`."""
    first, second = stems(field.name), stems(other.name)
    return bool(first & second or (first & _MONEY and second & _MONEY))


def subject_of(field: Field, value: str) -> str:
    """The words by which a rule would name this value."""
    return field.name if value.lower() in ("yes", "no") else value


def is_flag(value: Any) -> bool:
    """A database gives true and false as 1 and 0."""
    return type(value) in (bool, int) and value in (0, 1)


def is_quantity(value: Any) -> bool:
    return is_number(value) or (isinstance(value, str) and _NUMERAL.fullmatch(value) is not None)
