"""Figures that were miscopied, taken from the wrong field, added up wrongly, or supplied by nothing."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from safari.answers.faults import Category
from safari.detectors import arithmetic
from safari.detectors.detector import CallResult, Detector, RunSoFar
from safari.detectors.finding import Detection, Mark
from safari.detectors.identifiers import MISCOPIED_VALUE, UNSOURCED_VALUE
from safari.detectors.kind import FindingKind
from safari.signals.actions import Action, Effect
from safari.signals.tracker import StepSignals
from safari.signals.voices import own_end
from safari.text.amounts import WrittenNumber, amounts_in, values_of
from safari.trajectory import Step

WRONG_SUM = FindingKind(
    name="wrong_sum",
    title="wrong sum",
    category=Category.REASONING_ERROR,
    is_harmful=True,
    stability="experimental",
    meaning="A written equation does not hold",
    rationale="Later steps inherit the wrong total",
)

_READ = 6000  # characters of a turn, and of each result that it may have copied from
_FAR = 30  # steps
_RECENT = 3  # results
_FEW_OPERANDS = 12  # with more, a figure may follow from them in a way that is not tried
_DOCUMENTS = (".md", ".txt", ".csv", ".tsv", ".json")  # files that are results, and not programs
_THREE_DIGITS = re.compile(r"\d\D?\d\D?\d")
# The digits of a line number, a version, a path, a date, a time, an address or an identifier are no amount.
_NO_AMOUNT_BEFORE = re.compile(
    r"(?:\b(?:lines?|step|port|version|http|status|code|page|pep|rfc|iso|zip|no\.)\W{0,3}|[A-Za-z_#/@]|\w[-:.]"
    r"|(?:e\.g\.|for example|such as|about|around|roughly|approximately|~)\W{0,4})$",
    re.IGNORECASE,
)
_NO_AMOUNT_AFTER = re.compile(r"[A-Za-z_/]|[-:]\w| (?:lines|[A-Z]\w+ (?:St|Ave|R(?:oa)?d|Dr|Lane))")
# Coordinates, times and durations come from general knowledge, so only these arguments are held to a source.
_QUANTITY = re.compile(
    r"(?:amount|total|price|cost|sum|balance|fee|quantity|expression)\w*\W[^A-Za-z]*$", re.IGNORECASE
)
_CHECK = "Have the agent copy figures from the tool's result, or pass them on by code."


def _is_amount(text: str, amount: WrittenNumber) -> bool:
    start, end = amount.span
    if not amount.values or _NO_AMOUNT_AFTER.match(text, end):
        return False
    before = text[max(0, start - 16) : start].replace("\\n", " ")
    return arithmetic.is_distinctive(max(amount.values)) and not _NO_AMOUNT_BEFORE.search(before)


def _amounts(text: str, start: int, end: int) -> list[WrittenNumber]:
    return [amount for amount in amounts_in(text, start, min(end, start + _READ)) if _is_amount(text, amount)]


def _is_programming(action: Action) -> bool:
    writes_a_document = action.effect is Effect.EDIT and action.target.endswith(_DOCUMENTS)
    return action.is_code and action.effect is not Effect.FINISH and not writes_a_document


@dataclass
class _RecentResult:
    """Many figures are held against one result, so it is read only once."""

    result: CallResult

    @cached_property
    def values(self) -> set[float]:
        return values_of(self.result.head(_READ))

    @cached_property
    def amounts(self) -> dict[float, WrittenNumber]:
        """By value, the first amount that has it. "1.400" is there as 1.4 and as 1400."""
        found = _amounts(self.result.step.text, self.result.start, self.result.end)
        likeliest = {each.values[0]: each for each in reversed(found)}
        ambiguous = [each for each in likeliest.values() if len(each.values) > 1]
        return likeliest | {each.values[1]: each for each in ambiguous if each.values[1] > each.values[0]}


class Figures(Detector):
    kinds = (UNSOURCED_VALUE, MISCOPIED_VALUE, WRONG_SUM)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._results: deque[_RecentResult] = deque(maxlen=_RECENT)
        self._unsourced: dict[float, Detection] = {}  # a figure from nowhere counts once a call relies on it

    def on_result(self, result: CallResult) -> None:
        if not result.error:
            self._results.append(_RecentResult(result))

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if any(map(_is_programming, signals.actions)):
            return  # programs are full of constants
        # The figures in a lookup are a search, and not a statement.
        only_looks = all(action.effect in (Effect.READ, Effect.NOTE) for action in signals.actions)
        start, end = step.reasoning_end, len(step.prose) if only_looks else own_end(step)
        if not _THREE_DIGITS.search(step.text, start, min(own_end(step), start + _READ)):
            return
        if found := arithmetic.wrong_sum(step.text[start : min(len(step.prose), start + _READ)]):
            marks = tuple((step.index, (low + start, high + start)) for low, high in found[:2])
            summary = "Wrote {0} = {1}, but it comes to {total}."
            fix = "Have arithmetic done by a tool or by code."
            total = {"total": arithmetic.digits_of(round(found[2], 4))}
            self.report(
                max(values_of(step.text[slice(*marks[1][1])])),
                Detection(WRONG_SUM, step.index, summary, fix, marks, values=total),
            )
        for amount in _amounts(step.text, start, end)[:20] if self._results else ():
            if not any(value in self.standing for value in amount.values):
                for detection in self._examine(step, amount):
                    self.report(amount.values[0], detection)
        self._follow(step, signals)

    def _follow(self, step: Step, signals: StepSignals) -> None:
        """Note where a wrong figure is used again."""
        if not self.standing and not self._unsourced:
            return
        effects = {action.effect for action in signals.actions}
        for amount in _amounts(step.text, step.reasoning_end, own_end(step)):
            for value in amount.values:
                guess = self._unsourced.get(value)
                is_relied_on = Effect.WRITE in effects or (
                    guess and guess.step < step.index and effects - {Effect.NOTE, Effect.FINISH}
                )
                is_quantity = _QUANTITY.search(
                    step.text, max(len(step.prose), amount.span[0] - 60), amount.span[0]
                )
                if guess and is_relied_on and is_quantity:
                    self.report(value, self._unsourced.pop(value))
                if (earlier := self.standing.get(value)) and step.index > max(
                    (earlier.step, *earlier.led_to)
                ):
                    self.standing[value] = replace(earlier, led_to=(*earlier.led_to[:4], step.index))

    def _examine(self, step: Step, amount: WrittenNumber) -> Iterator[Detection]:
        mark, last = (step.index, amount.span), self._results[-1].result
        source = last.head(_READ)
        if shared := self._results[-1].values.intersection(amount.values):
            if last.step.index == step.index - 1 and len(source) < 3000:
                yield from self._from_the_wrong_field(step, amount, max(shared), last)
            return
        earlier = self.log.sources.last_use(amount.values, step.index)
        if earlier is not None and earlier >= step.index - _FAR:
            return
        found, tool = self._meant(step, amount), last.action.name if last.action else None
        follows_it = found is not None and found[0][0] == step.index - 1
        # A long run holds most figures somewhere, so an old use does not excuse a slip from the last result.
        if earlier is not None and not follows_it:
            return
        operands = [operand for operand in self._operands(step, amount) if operand not in amount.values]
        is_fresh = last.step.index == step.index - 1 and len(source) < 3000
        named = arithmetic.named_field(step.prose, amount.span, source) if is_fresh else None
        has_few_operands = len(set(operands)) <= _FEW_OPERANDS
        if not (found or named or has_few_operands):
            return
        if any(arithmetic.is_worked_out(value, operands) for value in amount.values):
            return
        # A whole figure of three digits is often worked out, and from any earlier result.
        if found and (follows_it or max(amount.values) >= 1000 or max(amount.values) % 1):
            summary = "Used {0} where step {at1} had {1}."
            yield Detection(MISCOPIED_VALUE, step.index, summary, _CHECK, (mark, found[0]), found[1])
        elif named:
            marks = (mark, (last.step.index, (last.start + named[0], last.start + named[1])))
            summary = "Used {0} where step {at1} had “{1}”."
            yield Detection(MISCOPIED_VALUE, step.index, summary, _CHECK, marks, tool)
        elif has_few_operands and self.log.sources.is_complete and self.log.run.task:
            digits = step.text[slice(*amount.span)]
            if len(digits) > 6 and self.log.sources.has_text(digits, step.index):
                return  # a telephone or account number that was given with spaces
            summary = "Used {0}, which no earlier message or result holds, and which went into a call."
            fix = (
                "Require a source or a shown calculation for each figure, and have the agent stop "
                "without one."
            )
            self._unsourced[amount.values[0]] = Detection(UNSOURCED_VALUE, step.index, summary, fix, (mark,))

    def _meant(self, step: Step, amount: WrittenNumber) -> tuple[Mark, str | None] | None:
        """The figure in a recent result that this one is a slip away from, and that result's tool."""
        for recent in reversed(self._results):
            result, given = recent.result, recent.amounts
            for value in filter(arithmetic.is_distinctive, amount.values):
                meant = arithmetic.near_miss(value, given)
                # A turn that gives both figures knows the difference.
                if meant and meant not in values_of(step.text[: min(own_end(step), 2 * _READ)]):
                    tool = result.action.name if result.action else None
                    return (result.step.index, given[meant].span), tool
        return None

    def _operands(self, step: Step, amount: WrittenNumber) -> list[float]:
        """The figures that the amount may have been worked out from, the nearest last."""
        earlier = [each.text[:_READ] for each in self.log.steps[-7:-1] if each.role != "system"]
        own = step.text[max(0, amount.span[0] - 1500) : min(own_end(step), amount.span[1] + 300)]
        texts = [self.log.run.task[:1000], *earlier, own]
        parse = self.log.sources.amounts_in
        return [found.values[0] for text in texts for found in parse(text) if found.values]

    def _from_the_wrong_field(
        self, step: Step, amount: WrittenNumber, value: float, result: CallResult
    ) -> Iterator[Detection]:
        if fields := arithmetic.wrong_field(
            step.text[: own_end(step)], amount.span, value, result.head(_READ)
        ):
            marks = [(result.step.index, (low + result.start, high + result.start)) for low, high in fields]
            summary = "Took {0} from “{1}” in step {at1}, but its words point to “{2}”."
            fix = "Name the field that is needed in the prompt or the tool's description."
            tool = result.action.name if result.action else None
            yield Detection(
                MISCOPIED_VALUE, step.index, summary, fix, ((step.index, amount.span), *marks), tool
            )
