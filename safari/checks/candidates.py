"""Checks that might tell a wrong call from right ones. Each is then tried on the passing runs."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from safari.checks.candidate import Candidate, Rank
from safari.checks.check import Check
from safari.checks.contrast import CallContrast
from safari.checks.expressions import literal, path
from safari.checks.fields import Field, is_number
from safari.checks.outliers import outliers
from safari.checks.policy import stems
from safari.checks.values import dig, is_date, is_identifier, scalars
from safari.signals.actions import Effect, effect_of_name

_MONEY = stems("amount total price cost balance paid")
_SMALL_NUMBER = 10  # any result may hold a 2
_WORDS = {">": "is over", "!=": "is not", "==": "is the same as"}
_DATE_WORDS = {">": "is after", "<": "is before"}


def candidates(contrast: CallContrast) -> Iterator[Candidate]:
    """Of equal rank, the better come first."""
    for propose in (_orders, _sources, _relations, _repeats, _omissions, outliers):
        yield from propose(contrast)


def _orders(contrast: CallContrast) -> Iterator[Candidate]:
    tool, right = contrast.tool, contrast.right
    always = set.intersection(*(set(each.given["results"]) for each in right))
    for earlier in sorted(always - set(contrast.wrong.given["results"])):
        effect = effect_of_name(earlier)
        mostly_supplies = 2 * sum(earlier in each.suppliers for each in right) > len(right)
        is_lookup = mostly_supplies and effect in (Effect.READ, Effect.RUN)
        is_habit = contrast.is_telling if effect is Effect.WRITE else contrast.has_enough
        if effect is not Effect.NOTE and (is_lookup or is_habit):
            check = Check(f"{earlier} comes before {tool}", tool, must_follow=earlier)
            yield Candidate(check, Rank.SKIPPED_LOOKUP if is_lookup else Rank.ORDER)


def _sources(contrast: CallContrast) -> Iterator[Candidate]:
    tool, wrong = contrast.tool, contrast.wrong
    usual = sorted({supplier for each in contrast.right for supplier in each.suppliers})
    sources = [each for each in dict.fromkeys([*usual, *wrong.given["results"]]) if each != tool]
    for field, source in product(_traceable_arguments(contrast), sources):
        argument = ".".join(field.keys[1:])
        if field.item_keys:
            argument = f"{path(field.keys[1:])}[].{path(field.item_keys)}"
        check = Check(f"{tool} takes '{field.name}' from {source}", tool, argument, must_come_from=source)
        values = scalars(field.values(wrong.given))
        is_small = all(not isinstance(each, str) and abs(each) < _SMALL_NUMBER for each in values)
        is_weak = is_small or _lacks_field_for(contrast, field, source)
        yield Candidate(check, Rank.ORDER if is_weak else Rank.SOURCE)


def _traceable_arguments(contrast: CallContrast) -> Iterator[Field]:
    with_items = {field.keys for field in contrast.fields if field.item_keys}  # they are taken one by one
    for field in contrast.fields:
        if field.source or len(field.keys) == 1 or (field.keys in with_items and not field.item_keys):
            continue
        values = list(scalars(field.values(contrast.wrong.given)))
        if not values or isinstance(values[0], bool):
            continue
        is_usual = any(list(scalars(field.values(each.given))) for each in contrast.right)
        if is_usual and (contrast.has_enough or is_identifier(values[0])):
            yield field


def _lacks_field_for(contrast: CallContrast, argument: Field, source: str) -> bool:
    """Whether the wrong call's result has no such field as the one that passing calls copy."""
    example = contrast.right[0]
    passed_on = argument.values(example.given)
    of_source = [field for field in example.fields() if field.source == source]
    copied = [field for field in of_source if passed_on and field.values(example.given) == passed_on]
    return bool(copied) and not any(field.values(contrast.wrong.given) for field in copied)


def _relations(contrast: CallContrast) -> Iterator[Candidate]:
    given = contrast.wrong.given
    single = [field for field in contrast.fields if not field.item_keys and field.values(given)]
    arguments = [field for field in single if not field.source]
    for own, other in product(arguments, single):
        pairs = [(dig(each.given, own.keys), dig(each.given, other.keys)) for each in contrast.right]
        pairs = [pair for pair in pairs if None not in pair]
        if own == other or not pairs or not (operator := _relation(contrast, own, other, pairs)):
            continue
        condition = own.condition(operator, path(other.keys))
        may_meet_null = len(pairs) < len(contrast.right)
        if operator == "==" or (operator == "!=" and may_meet_null):
            condition = f"{path(own.keys)} && {path(other.keys)} && {condition}"
        words = _WORDS | _DATE_WORDS if is_date(dig(given, own.keys)) else _WORDS
        what = f"when {own.label} {words[operator]} {other.label}"
        yield contrast.never(what, condition, Rank.RELATION, source=other.source)


def _relation(contrast: CallContrast, own: Field, other: Field, pairs: list[tuple[Any, Any]]) -> str | None:
    """The operator by which the wrong call's two values stand apart from the passing calls' `pairs`."""
    value, known = dig(contrast.wrong.given, own.keys), dig(contrast.wrong.given, other.keys)
    if value == known:
        is_repeat = other.source == contrast.tool and own.name == other.name
        is_twin = not other.source and own.keys > other.keys  # each pair of arguments once
        is_filled = isinstance(value, str | list) and len(value) > 0
        return "==" if is_filled and (is_repeat or is_twin) else None
    is_copy = all(first == second for first, second in pairs)
    is_comparable = contrast.is_telling or _are_alike(own.name, other.name)
    if is_number(value) and is_number(known) and not (own.identifies or other.identifies):
        varies = len({str(first) for first, _ in pairs}) > 1
        if not (is_comparable or (is_copy and varies)):
            return None
        if value > known:
            return ">"
        return "!=" if is_copy and contrast.has_enough else None
    if is_date(value) and is_date(known) and not is_copy:
        if not is_comparable:
            return None
        return ">" if value > known else "<"
    is_miscopied = is_copy and isinstance(value, str)
    return "!=" if is_miscopied and (contrast.has_enough or is_identifier(value)) else None


def _are_alike(name: str, other: str) -> bool:
    first, second = stems(name), stems(other)
    are_both_money = bool(first & _MONEY and second & _MONEY)
    return are_both_money or bool(first & second)


def _repeats(contrast: CallContrast) -> Iterator[Candidate]:
    tool = contrast.tool
    is_repeat = tool in contrast.wrong.given["results"]
    if is_repeat and contrast.is_telling and effect_of_name(tool) is Effect.WRITE:
        check = Check(f"{tool} is called only once", tool, never=f"{path(('results', tool))} != `null`")
        yield Candidate(check, Rank.ORDER)


def _omissions(contrast: CallContrast) -> Iterator[Candidate]:
    given = contrast.wrong.given
    for field in contrast.right[0].fields():
        value = dig(given, field.keys)
        is_usual = all(dig(each.given, field.keys) not in (None, "") for each in contrast.right)
        if not is_usual or field.item_keys or value not in (None, ""):
            continue
        condition = field.condition("==", literal(value))
        if not field.source and len(field.keys) == 2:
            yield contrast.never(f"without {field.name}", condition, Rank.FLAG)
        elif field.source in given["results"] and not isinstance(given["results"][field.source], dict):
            yield contrast.never(f"when {field.source} gave no {field.name}", condition, Rank.ORDER)
