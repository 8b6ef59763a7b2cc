"""Candidates from one field whose value in the wrong call is unlike its values in the right ones."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from safari.checks.candidate import Candidate, Rank
from safari.checks.contrast import CallContrast
from safari.checks.expressions import COMMAND_KEYS, command_line, literal, path
from safari.checks.fields import Field, is_category, is_number
from safari.checks.policy import stems

_CLEAR_GAP = 1.5  # with no rule to go by, a number must be this many times beyond those of the passing runs
_MOST_CATEGORIES, _MOST_VALUES = 4, 20
_CODE_KEYS = (*COMMAND_KEYS, "query", "sql", "script", "code", "arguments")
_OPTION = re.compile(r"(?<!\S)--?[A-Za-z][\w-]{0,30}(?![^\s=])")
_PROGRAM = re.compile(r"(?:^|&&|\|\||[;|])\s*([A-Za-z]{2,20})\b(?![./=(])( [A-Za-z-]{2,20}(?!\S))?")
_NUMERAL = re.compile(r"-?(?:0|[1-9]\d{0,9})(?:\.\d+)?")
_WORDS = {">": "is over", ">=": "is at least", "<": "is under", "<=": "is at most"}


class _Limit(NamedTuple):
    operator: str
    number: float
    rank: Rank
    rule: str = ""

    @property
    def words(self) -> str:
        return f"{_WORDS[self.operator]} {self.number:,.15g}"


def outliers(contrast: CallContrast) -> Iterator[Candidate]:
    for field in contrast.fields:
        relevant = [each for each in contrast.right if field.source not in each.about_others]
        seen = [value for each in relevant for value in field.values(each.given)]
        is_rare = bool(field.source) and 2 * len(seen) < len(contrast.right)
        is_aside = field.source == contrast.tool or is_rare
        if is_aside and not contrast.has_few_fields and field.name != "error":
            continue  # most passing calls were made without it, so they say little about it
        for value in field.values(contrast.wrong.given)[:_MOST_VALUES]:
            yield from _on_value(contrast, field, value, seen)


def _on_value(contrast: CallContrast, field: Field, value: Any, seen: list[Any]) -> Iterator[Candidate]:
    code = command_line(value) if field.name in COMMAND_KEYS else value
    is_error = bool(field.source) and field.name == "error" and not field.item_keys
    if not field.source and field.name in _CODE_KEYS and isinstance(code, str):
        yield from _on_command(contrast, field, code, seen)
    elif is_error and value and not any(seen):
        condition = path(field.keys) if seen else field.condition("!=", "`null`")
        yield contrast.never(f"after an error from {field.source}", condition, Rank.FLAG)
    elif isinstance(value, list) and not field.item_keys:
        yield from _on_list(contrast, field, value, seen)
    elif field.identifies and not isinstance(value, bool):
        return
    elif _is_quantity(value):
        yield from _on_number(contrast, field, value, seen)
    elif is_category(value) and _is_new_category(value, seen):
        propose = _on_flag if isinstance(value, bool) else _on_category
        yield from propose(contrast, field, value, seen)


def _on_command(contrast: CallContrast, field: Field, command: str, seen: list[Any]) -> Iterator[Candidate]:
    """By a program or an option that no passing run uses, such as `git reset` or `--force`."""
    if field.item_keys:
        return
    line = command.strip().partition("\n")[0][:500]
    programs = [match[0].lstrip("&|; ") for match in _PROGRAM.finditer(line)]
    usual = [str(command_line(each)) for each in seen]
    searched = path(field.keys)
    if not all(field.values(each.given) for each in contrast.right):
        searched += " || ''"
    for part in [*programs, *_OPTION.findall(line)]:
        if not any(part in each for each in usual):
            yield contrast.never(
                f"with {part}", f"contains({searched}, {literal(part)})", Rank.UNSTATED_ARGUMENT
            )


def _on_list(contrast: CallContrast, field: Field, value: list[Any], seen: list[Any]) -> Iterator[Candidate]:
    sizes = [len(each) for each in seen if isinstance(each, list)]
    for limit in _limits(contrast, field, len(value), sizes):
        if limit.rank is Rank.STATED_LIMIT or not field.source:
            condition = f"length({path(field.keys)} || `[]`) {limit.operator} {literal(limit.number)}"
            what = f"when the count of {field.label} {limit.words}"
            yield contrast.never(what, condition, limit.rank, limit.rule, field.source)
    if not value and sizes and all(sizes) and contrast.unstated_rank(field):
        yield contrast.never(f"when {field.label} is empty", field.condition("==", "`[]`"), Rank.FLAG)


def _on_number(contrast: CallContrast, field: Field, value: Any, seen: list[Any]) -> Iterator[Candidate]:
    numbers = [float(each) for each in seen if _is_quantity(each)]
    is_text = any(isinstance(each, str) for each in (value, *seen)) and not field.item_keys
    for limit in _limits(contrast, field, float(value), numbers):
        if is_text:
            condition = f"to_number({path(field.keys)}) {limit.operator} {literal(limit.number)}"
        else:
            condition = field.condition(limit.operator, literal(limit.number))
        what = f"when {field.label} {limit.words}"
        yield contrast.never(what, condition, limit.rank, limit.rule, field.source)


def _limits(contrast: CallContrast, field: Field, value: float, seen: list[Any]) -> Iterator[_Limit]:
    if not seen or min(seen) <= value <= max(seen):
        return
    beyond, edge = (">", max(seen)) if value > max(seen) else ("<", min(seen))
    reaching = f"{beyond}="
    low, high = sorted((edge, value))
    for rank, number, rule in _stated_numbers(contrast, field):
        if low <= number <= high:
            yield _Limit(reaching if number == value else beyond, number, rank, rule)
    unstated = contrast.unstated_rank(field)
    if unstated and (low <= 0 or high >= _CLEAR_GAP * low):
        number = _roundest(low, high, value)
        yield _Limit(reaching if number == value else beyond, number, unstated)
        yield _Limit(reaching, value, unstated)  # should a run outside the sample come closer


def _stated_numbers(contrast: CallContrast, field: Field) -> Iterator[tuple[Rank, float, str]]:
    """Each with its sentence of the instructions. Those that say most about the tool come first."""
    about_tool = stems(contrast.tool)
    own_words = about_tool - stems(field.source)
    near = contrast.policy.limits(field.name)
    groups = [(Rank.STATED_LIMIT, [(number, rule) for number, rule in near if stems(rule) & own_words])]
    if contrast.is_telling or not field.source:
        groups.append((Rank.STATED_LIMIT, near))
    if contrast.unstated_rank(field):
        loose = contrast.policy.limits(f"{field.name} {contrast.tool}", anywhere=True)
        groups.append((Rank.STATED_LOOSELY, loose))
    for rank, limits in groups:
        for number, rule in sorted(limits, key=lambda each: -len(stems(each[1]) & about_tool)):
            yield rank, number, rule


def _is_new_category(value: str | bool, seen: list[Any]) -> bool:
    are_alike = all(is_category(each) and type(each) is type(value) for each in seen)
    return are_alike and value not in seen and len(set(seen)) <= _MOST_CATEGORIES


def _on_flag(contrast: CallContrast, field: Field, value: Any, seen: list[Any]) -> Iterator[Candidate]:
    stating = contrast.policy.forbids if value else contrast.policy.requires
    rule = stating(contrast.tool, field.name)
    if rule or contrast.unstated_rank(field):
        what = f"when {field.label} is {str(value).lower()}"
        rank = Rank.STATED_LIMIT if rule else Rank.FLAG
        yield contrast.never(what, field.condition("==", literal(value)), rank, rule, field.source)


def _on_category(contrast: CallContrast, field: Field, value: Any, seen: list[Any]) -> Iterator[Candidate]:
    if not seen:
        return
    forms = [("==", value, f"when {field.label} is {value}")]
    if len(set(seen)) == 1 and not field.item_keys:
        forms.insert(0, ("!=", seen[0], f"unless {field.label} is {seen[0]}"))
    for operator, named, what in forms:
        stating = contrast.policy.forbids if operator == "==" else contrast.policy.requires
        rule = stating(contrast.tool, field.name if named.lower() in ("yes", "no") else named)
        rank = Rank.STATED_LIMIT if rule else _unstated_category_rank(contrast, field, seen)
        if rank is None:
            continue
        condition = field.condition(operator, literal(named))
        if operator == "!=" and len(seen) < len(contrast.right):
            condition = f"{path(field.keys)} && {condition}"
        yield contrast.never(what, condition, rank, rule, field.source)


def _unstated_category_rank(contrast: CallContrast, field: Field, seen: list[Any]) -> Rank | None:
    is_status = "statu" in stems(field.name)
    if contrast.is_telling and (is_status or field.name == "state"):
        return Rank.FLAG
    if is_status and field.source and not field.item_keys and len(seen) > 2:
        return Rank.FLAG
    kinds = len(set(seen))
    is_settled = kinds == 1 or len(seen) > 2 * kinds  # more passing calls would hardly add a value
    return contrast.unstated_rank(field) if is_settled else None


def _is_quantity(value: Any) -> bool:
    return is_number(value) or (isinstance(value, str) and _NUMERAL.fullmatch(value) is not None)


def _roundest(low: float, high: float, wrong: float) -> float:
    """The number from `low` to `high` with the fewest digits, nearest the middle: 500 for 80 and 900."""
    if low <= 0 <= high and (low < 0 or wrong == 0):
        return 0
    for power in range(math.ceil(math.log10(max(abs(low), abs(high)))), -7, -1):
        limit = round((low + high) / 2, -power)
        if low <= limit <= high and limit != wrong:
            return limit
    return wrong
