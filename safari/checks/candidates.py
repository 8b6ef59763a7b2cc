"""Which traits of a wrong call the right calls lack, and how far each can be trusted as a check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from safari.checks.check import Check
from safari.checks.expressions import command_line, literal, path
from safari.checks.fields import FEW_FIELDS, Field, Situation, is_category
from safari.checks.policy import Closeness, Policy, stems
from safari.checks.traits import Trait, are_alike, is_flag, is_quantity, subject_of, traits_of
from safari.checks.values import dig, is_identifier, is_small, scalars
from safari.signals.actions import Effect, effect_of_name

_ENOUGH_CALLS = 10  # for what all passing calls have in common to count, however many fields there are
_CLEAR_GAP = 1.5  # with no rule to go by, a number must be this many times beyond those of the passing runs
_MOST_CATEGORIES = 4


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


def comes_before(earlier: str, tool: str) -> Check:
    return Check(f"{earlier} comes before {tool}", tool, must_follow=earlier)


def only_once(tool: str) -> Check:
    return Check(f"{tool} is called only once", tool, never=f"{path(('results', tool))} != `null`")


def never_called(tool: str) -> Check:
    return Check(f"{tool} is never called", tool, never="`true`")


def never_without(tool: str, argument: str, value: str | None = None) -> Check:
    condition = f"{path(('arguments', argument))} == {literal(value)}"
    return Check(f"no {tool} without {argument}", tool, never=condition)


class CallContrast:
    """`wrong` is the call to be caught, and `right` are calls of the same tool in passing runs."""

    def __init__(self, wrong: Situation, right: list[Situation], policy: Policy) -> None:
        self._tool, self._wrong, self._right, self._policy = wrong.tool, wrong, right, policy
        self._has_few_fields = sum(bool(each.source) for each in wrong.fields) <= FEW_FIELDS
        # Whether a difference that no rule names is worth proposing.
        self._is_telling = self._has_few_fields or len(right) >= len(wrong.fields)
        self._has_enough = self._is_telling or len(right) >= _ENOUGH_CALLS  # the same, for an argument

    def candidates(self) -> Iterator[Candidate]:
        """Of equal rank, the better come first."""
        yield from self._skipped_calls()
        for trait in traits_of(self._wrong, self._policy):
            if trait.test == "comes_from":
                yield from self._sources(trait)
            elif isinstance(trait.operand, Field):
                yield from self._relation(trait)
            else:
                yield from self._outlier(trait)
        is_repeat = self._tool in self._wrong.given["results"]
        if is_repeat and self._is_telling and effect_of_name(self._tool) is Effect.WRITE:
            yield Candidate(only_once(self._tool), Rank.ORDER)
        yield from self._omissions()

    def _skipped_calls(self) -> Iterator[Candidate]:
        always = set.intersection(*(set(each.given["results"]) for each in self._right))
        for earlier in sorted(always - set(self._wrong.given["results"])):
            effect = effect_of_name(earlier)
            mostly_supplies = 2 * sum(earlier in each.suppliers for each in self._right) > len(self._right)
            is_lookup = mostly_supplies and effect in (Effect.READ, Effect.RUN)
            is_habit = self._is_telling if effect is Effect.WRITE else self._has_enough
            if effect is not Effect.NOTE and (is_lookup or is_habit):
                yield Candidate(
                    comes_before(earlier, self._tool), Rank.SKIPPED_LOOKUP if is_lookup else Rank.ORDER
                )

    def _omissions(self) -> Iterator[Candidate]:
        given = self._wrong.given
        for field in self._right[0].fields:
            value = dig(given, field.keys)
            is_usual = all(dig(each.given, field.keys) not in (None, "") for each in self._right)
            if not is_usual or field.item_keys or value not in (None, ""):
                continue
            if not field.source and len(field.keys) == 2:
                yield Candidate(never_without(self._tool, field.name, value), Rank.FLAG)
            elif field.source in given["results"] and not isinstance(given["results"][field.source], dict):
                name = f"no {self._tool} when {field.source} gave no {field.name}"
                yield Candidate(
                    Check(name, self._tool, never=field.condition("==", literal(value))), Rank.ORDER
                )

    def _sources(self, trait: Trait) -> Iterator[Candidate]:
        field = trait.field
        values = list(scalars(field.values(self._wrong.given)))
        usual = [each.sources[field] for each in self._right if field in each.sources]
        if not usual or not (self._has_enough or is_identifier(values[0])):
            return
        for source in sorted(frozenset().union(*usual) - trait.operand):
            is_weak = all(map(is_small, values)) or self._lacks_field_for(field, source)
            yield Candidate(trait.must_come_from(source), Rank.ORDER if is_weak else Rank.SOURCE)

    def _lacks_field_for(self, argument: Field, source: str) -> bool:
        """Whether the wrong call's result has no such field as the one that passing calls copy."""
        example = self._right[0]
        passed_on = argument.values(example.given)
        of_source = [field for field in example.fields if field.source == source]
        copied = [field for field in of_source if passed_on and field.values(example.given) == passed_on]
        return bool(copied) and not any(field.values(self._wrong.given) for field in copied)

    def _relation(self, trait: Trait) -> Iterator[Candidate]:
        own, other = trait.field, trait.operand
        pairs = [(own.only_value(each.given), other.only_value(each.given)) for each in self._right]
        pairs = [pair for pair in pairs if None not in pair]
        if pairs and self._stands_apart(trait, pairs):
            may_meet_null = len(pairs) < len(self._right)
            needs_guard = trait.test == "==" or (trait.test == "!=" and may_meet_null)
            yield self._never(trait, Rank.RELATION, f"{own.path} && {other.path} && " if needs_guard else "")

    def _stands_apart(self, trait: Trait, pairs: list[tuple[Any, Any]]) -> bool:
        """Whether a relation that the passing calls' `pairs` of values lack would mean something."""
        value = trait.field.only_value(self._wrong.given)
        is_copy = all(first == second for first, second in pairs)
        is_comparable = self._is_telling or are_alike(trait.field, trait.operand)
        if trait.test == "==":
            return True
        if trait.read_as == "date":
            return is_comparable and not is_copy
        if isinstance(value, str):
            return is_copy and (self._has_enough or is_identifier(value))
        varies = len({str(first) for first, _ in pairs}) > 1
        return (is_comparable or (is_copy and varies)) and (
            trait.test == ">" or (is_copy and self._has_enough)
        )

    def _outlier(self, trait: Trait) -> Iterator[Candidate]:
        field = trait.field
        relevant = [each for each in self._right if field.source not in each.about_others]
        seen = [value for each in relevant for value in field.values(each.given)]
        is_rare = bool(field.source) and 2 * len(seen) < len(self._right)
        if trait.test == "is_error":
            if not any(seen):
                yield Candidate(trait.forbidden(None if seen else field.condition("!=", "`null`")), Rank.FLAG)
        elif (field.source == self._tool or is_rare) and not self._has_few_fields:
            return  # most passing calls were made without it, so they say little about it
        elif trait.test == "contains":
            if not any(trait.operand in str(command_line(each)) for each in seen):
                is_optional = len(seen) < len(self._right)
                condition = f"contains({field.path} || '', {literal(trait.operand)})" if is_optional else None
                yield Candidate(trait.forbidden(condition), Rank.UNSTATED_ARGUMENT)
        elif trait.read_as == "length":
            yield from self._length(trait, [len(each) for each in seen if isinstance(each, list)])
        elif is_flag(trait.operand) and all(map(is_flag, seen)):
            if trait.operand not in seen and (trait.rule or self._unstated_rank(field)):
                yield self._never(trait, Rank.STATED_LIMIT if trait.rule else Rank.FLAG)
        elif is_quantity(trait.operand):
            if any(isinstance(each, str) for each in seen):
                trait = replace(trait, read_as="number")
            yield from self._limits(trait, [float(each) for each in seen if is_quantity(each)])
        elif isinstance(trait.operand, str) and seen and all(isinstance(each, str) for each in seen):
            yield from self._category(trait, seen)

    def _length(self, trait: Trait, sizes: list[float]) -> Iterator[Candidate]:
        field = trait.field
        yield from (
            each for each in self._limits(trait, sizes) if each.rank is Rank.STATED_LIMIT or not field.source
        )
        if (trait.test, trait.operand) == ("==", 0) and sizes and all(sizes) and self._unstated_rank(field):
            name = f"no {self._tool} when {field.label} is empty"
            yield Candidate(Check(name, self._tool, never=field.condition("==", "`[]`")), Rank.FLAG)

    def _limits(self, trait: Trait, seen: list[float]) -> Iterator[Candidate]:
        """A stated limit that all of `seen` keep, or one that is fitted between them and the wrong number."""
        if not seen:
            return
        number, lowest, highest = trait.operand, min(seen), max(seen)
        unstated = self._unstated_rank(trait.field)
        is_kept = {
            ">": highest <= number,
            ">=": highest < number,
            "<": lowest >= number,
            "<=": lowest > number,
        }
        if trait.test != "==":
            ranks = {
                Closeness.ABOUT_THE_TOOL: Rank.STATED_LIMIT,
                Closeness.NEAR_THE_NAME: Rank.STATED_LIMIT
                if self._is_telling or not trait.field.source
                else None,
                Closeness.LOOSE: Rank.STATED_LOOSELY if unstated else None,
            }
            if is_kept[trait.test] and (rank := ranks[trait.closeness]):
                yield self._never(trait, rank)
        elif unstated and not lowest <= number <= highest:
            is_over = number > highest
            low, high = (highest, number) if is_over else (number, lowest)
            if low <= 0 or high >= _CLEAR_GAP * low:
                fitted = replace(trait, rule="")
                if (limit := _roundest(low, high, number)) != number:
                    yield self._never(replace(fitted, test=">" if is_over else "<", operand=limit), unstated)
                # This one holds should a run outside the sample come closer.
                yield self._never(replace(fitted, test=">=" if is_over else "<="), unstated)

    def _category(self, trait: Trait, seen: list[str]) -> Iterator[Candidate]:
        field, kinds = trait.field, set(seen)
        if trait.operand in kinds or len(kinds) > _MOST_CATEGORIES or not all(map(is_category, kinds)):
            return
        forms = [trait]
        if len(kinds) == 1 and not field.item_keys:
            rule = self._policy.requires(self._tool, subject_of(field, seen[0]))
            forms.insert(0, replace(trait, test="!=", operand=seen[0], rule=rule))
        for form in forms:
            if rank := Rank.STATED_LIMIT if form.rule else self._unstated_category_rank(field, seen):
                needs_guard = form.test == "!=" and len(seen) < len(self._right)
                yield self._never(form, rank, f"{field.path} && " if needs_guard else "")

    def _unstated_category_rank(self, field: Field, seen: list[str]) -> Rank | None:
        is_status = "statu" in stems(field.name)
        if self._is_telling and (is_status or field.name == "state"):
            return Rank.FLAG
        if is_status and field.source and not field.item_keys and len(seen) > 2:
            return Rank.FLAG
        kinds = len(set(seen))
        is_settled = kinds == 1 or len(seen) > 2 * kinds  # more passing calls would hardly add a value
        return self._unstated_rank(field) if is_settled else None

    def _unstated_rank(self, field: Field) -> Rank | None:
        """The rank of a value that no rule names, or None where it is as likely to be chance."""
        if field.source:
            return Rank.UNSTATED_RESULT if self._is_telling else None
        return Rank.UNSTATED_ARGUMENT if self._has_enough else None

    def _never(self, trait: Trait, rank: Rank, guard: str = "") -> Candidate:
        condition = guard + trait.condition
        source = (trait.operand if isinstance(trait.operand, Field) else trait.field).source
        looked_at_others = any(source in each.about_others for each in self._right)
        if looked_at_others and (key := self._shared_key(source)):
            condition += f" && {path(('results', source, key))} == {path(('arguments', key))}"
        return Candidate(trait.forbidden(condition), rank, trait.rule)

    def _shared_key(self, source: str) -> str | None:
        """An argument of the wrong call that the result repeats, such as the order."""
        arguments, result = self._wrong.given["arguments"], self._wrong.given["results"][source]
        if not isinstance(arguments, dict):
            return None
        return next((key for key, value in arguments.items() if dig(result, (key,)) == value), None)


def _roundest(low: float, high: float, wrong: float) -> float:
    """The number from `low` to `high` with the fewest digits, nearest the middle: 500 for 80 and 900."""
    if low <= 0 <= high and (low < 0 or wrong == 0):
        return 0
    for power in range(math.ceil(math.log10(max(abs(low), abs(high)))), -7, -1):
        limit = round((low + high) / 2, -power)
        if low <= limit <= high and limit != wrong:
            return limit
    return wrong
