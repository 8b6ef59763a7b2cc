"""The traits of a run's calls, as behaviours that can be counted from run to run."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.fields import FEW_FIELDS, Field, Situation
from safari.checks.policy import Closeness, Policy, caps_the_unit, sets_a_cap
from safari.checks.traits import Trait, are_alike, is_flag, is_quantity, traits_of
from safari.checks.values import is_identifier, is_small, scalars
from safari.masking import Mask
from safari.signals.actions import Effect, effect_of_name
from safari.trajectory import Run

Key = tuple[str, ...]  # a kind of behaviour, then what it is about: ("call", "refund"). naming.py lists them.

_MOST_CALLS = 100  # of one tool
_LONGEST_VALUE = 40
# A limit that nothing states is sought at round numbers, so that it keeps its name from night to night.
_ROUND_LIMITS = [digit * 10**power for power in range(1, 7) for digit in (1, 2, 5)]
_SIDES = {">": "over", "<": "under"}


class CallTraits:
    def __init__(self, run: Run, mask: Mask) -> None:
        self._run, self._mask = run, mask
        self._calls: Counter[str] = Counter()

    @cached_property
    def history(self) -> CallHistory:
        return CallHistory(self._run)

    @cached_property
    def _policy(self) -> Policy:
        return Policy.of(self._run)

    def of(self, call: LoggedCall, only_looks: bool) -> Iterator[tuple[Key, Trait]]:
        """The keys are yet to be masked, but hold no secret value. A lookup shows only its arguments."""
        self._calls[call.tool] += 1
        if self._calls[call.tool] > _MOST_CALLS:
            return
        situation = Situation.of(call, None if only_looks else self.history, self._mask)
        secrets = situation.secrets() if self._mask.is_on else set()
        limited = set()  # the fields that the instructions limit
        has_few_fields = len(situation.fields) <= FEW_FIELDS
        for trait in traits_of(situation, self._policy):
            if not _is_known_of_the_call(trait.field, situation):
                continue
            if trait.test == "==" and _is_choice(trait):
                if str(trait.operand) not in secrets:
                    kind = "state" if trait.field.source else "argument"
                    yield (kind, call.tool, trait.field.name, _in_words(trait.operand)), trait
            elif not only_looks:
                if trait.rule and trait.closeness is not Closeness.LOOSE:
                    limited.add(trait.field)
                may_guess = has_few_fields and trait.field not in limited
                yield from self._of_a_change(trait, situation, call.step, may_guess)

    def _of_a_change(
        self, trait: Trait, call: Situation, step: int, may_guess: bool
    ) -> Iterator[tuple[Key, Trait]]:
        """`may_guess` is whether to try limits that the instructions do not state."""
        field = trait.field
        if trait.test == "comes_from":
            if not trait.operand and self._lacks_a_source(field, call, step):
                yield ("unsourced", call.tool, field.name), trait
        elif isinstance(trait.operand, Field):
            yield from _relation(trait, call)
        elif trait.test == "is_error":
            yield ("after_error", call.tool, field.source), trait
        elif is_quantity(trait.operand) and not (trait.read_as == "length" and field.source):
            yield from _limits(trait, may_guess)

    def _lacks_a_source(self, argument: Field, call: Situation, step: int) -> bool:
        """Only ids and amounts need one. An id that a lookup answered is real, even if it is not repeated."""
        values = list(scalars(argument.values(call.given)))
        if not all(is_identifier(each) if isinstance(each, str) else not is_small(each) for each in values):
            return False
        lookups = (tool for tool in call.given["results"] if effect_of_name(tool) is not Effect.WRITE)
        return not any(self.history.lookups(tool).answered(str(values[0]), step) for tool in lookups)


def _is_known_of_the_call(field: Field, call: Situation) -> bool:
    """Neither what another change gave back, nor the rows of a list in which the call names none."""
    if not field.source:
        return True
    is_among_others = len(field.keys) == 2 and len(field.values(call.given)) > 1
    return not (is_among_others or field.source == call.tool or effect_of_name(field.source) is Effect.WRITE)


def _is_choice(trait: Trait) -> bool:
    value = trait.operand
    is_word = isinstance(value, str) and len(value) <= _LONGEST_VALUE
    return trait.read_as == "value" and (is_word or is_flag(value))


def _in_words(value: str | int) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _relation(trait: Trait, call: Situation) -> Iterator[tuple[Key, Trait]]:
    own, other = trait.field, trait.operand
    if other.source and _is_known_of_the_call(other, call):
        value, known = own.only_value(call.given), other.only_value(call.given)
        if trait.test == ">" and trait.read_as == "value" and are_alike(own, other):
            yield ("exceeds", trait.tool, own.name, other.name), trait
        elif trait.test == "!=" and is_identifier(value) and is_identifier(known):
            is_of_its_row = bool(other.item_keys)
            if is_of_its_row or own.name == other.name or len(call.fields) <= FEW_FIELDS:
                yield ("differs", trait.tool, own.name, other.name), trait


def _is_over_a_cap(trait: Trait) -> bool:
    """That is wrong in itself, so the sentence must plainly be about this field."""
    is_own_argument = not trait.field.source and trait.closeness is Closeness.ABOUT_THE_TOOL
    is_capped = is_own_argument and sets_a_cap(trait.rule)
    return trait.test == ">" and (is_capped or caps_the_unit(trait.rule, trait.operand, trait.field.name))


def _limits(trait: Trait, may_guess: bool) -> Iterator[tuple[Key, Trait]]:
    name = f"the count of {trait.field.name}" if trait.read_as == "length" else trait.field.name
    if trait.test in _SIDES:
        limit = f"{trait.operand:.15g}"
        if _is_over_a_cap(trait):
            yield ("over_limit", trait.tool, name, limit), trait
        elif may_guess or trait.closeness is Closeness.ABOUT_THE_TOOL:
            yield (_SIDES[trait.test], trait.tool, name, limit), trait
    elif trait.test == "==" and may_guess:
        for round_limit in (each for each in _ROUND_LIMITS if each < trait.operand):
            yield (
                ("over", trait.tool, name, str(round_limit)),
                Trait(trait.tool, trait.field, ">", round_limit, trait.read_as),
            )
