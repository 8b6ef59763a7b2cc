"""Identifiers and dates that were miscopied, or that nothing in the run supplied."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

from rapidfuzz.distance import OSA

from safari.answers.faults import Category
from safari.detectors.detector import CallResult, Detector, RunSoFar, message_of, writes_outside
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.detectors.sources import letters_of
from safari.signals.actions import Action, Effect
from safari.signals.tracker import StepSignals
from safari.text.hints import has_hint
from safari.trajectory import Step

UNSOURCED_VALUE = FindingKind(
    name="unsourced_value",
    title="value from nowhere",
    category=Category.UNSUPPORTED_CLAIM,
    is_harmful=True,
    stability="stable",
    meaning="An identifier or amount that nothing supplied was passed to a tool or given out",
    rationale="An invented value may hit the wrong record",
)
MISCOPIED_VALUE = FindingKind(
    name="miscopied_value",
    title="miscopied value",
    category=Category.MISREAD_TOOL_OUTPUT,
    is_harmful=True,
    stability="stable",
    meaning="A figure, date or identifier is one slip away from a result's, or from the wrong field",
    rationale="Later steps inherit the slip",
)

_IDENTIFIER = re.compile(r"(?=.*\d|.*@)(?=.*[A-Za-z]|#?\d{6})#?\w[\w.@+-]{3,79}")
_TOKEN = re.compile(r"#?\w[\w.@+-]*\w")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NAMES_A_RECORD = re.compile(
    r"(?:^|_)(?:ids?|number|code|ref|reference|sku|e?mail|to|account|iban|card|customer|order)$|Ids?$"
)
_MADE_UP_ON_PURPOSE = re.compile(r"idempotency|request_id|nonce|new_?(?:user|id|name|mail)", re.IGNORECASE)
_CREATES = re.compile(r"create|add|insert|register|new|todo|task", re.IGNORECASE)
_TOLD = re.compile(
    r"\b(?:confirmation|tracking|ticket|reference|case|transaction|booking|reservation) (?:number|id|code)"
    r"(?: is:?|:)[ *`]{1,6}(#?(?=[\w-]*\d)\w[\w-]{4,40})",
    re.IGNORECASE,
)
_TOLD_HINTS = ("number:", "number is", " id:", " id is", "code:", "code is")
_LOOK_BACK = 12  # steps in which to look for what was meant
_TURNS_BACK = 299  # in which to look for a value's first mention


def _fields(arguments: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(arguments, dict) and depth < 5:
        for name, value in list(arguments.items())[:50]:
            yield from _fields(value, name, depth + 1)
    elif isinstance(arguments, list) and depth < 5:
        for value in arguments[:50]:
            yield from _fields(value, key, depth + 1)
    elif isinstance(arguments, str):
        yield key, arguments


@dataclass(frozen=True)
class _NewValue:
    """An identifier or a date in a call's arguments that nothing has supplied."""

    step: int
    action: Action
    key: str
    value: str
    start: int  # in the step's text
    is_date: bool


class Identifiers(Detector):
    kinds = (UNSOURCED_VALUE, MISCOPIED_VALUE)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        # By action. A guess in a lookup counts only if it fails, and is not looked into before that.
        self._lookups: dict[int, list[_NewValue]] = {}

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        for action in signals.actions:
            if action.call is None or action.is_code:
                continue
            if writes_outside(action):
                for new in self._new_values(step, action):
                    self._report_first(new.value, [new])
            elif action.effect in (Effect.READ, Effect.RUN) and (
                guesses := list(self._new_values(step, action))
            ):
                self._lookups[id(action)] = guesses
        if not signals.actions and len(self.log.steps) > 2:
            start, message = message_of(step, signals)
            if not has_hint(message, _TOLD_HINTS):
                return
            for told in _TOLD.finditer(message, 0, 4000):
                if self._is_new(told[1], step) and self.log.has_tools:
                    mark = (step.index, (start + told.start(1), start + told.end(1)))
                    summary = "Gave out {0}, though no earlier message or result holds it."
                    fix = "Let the agent give out only the references that a tool returned."
                    self.report(told[1], Detection(UNSOURCED_VALUE, step.index, summary, fix, (mark,)))

    def on_result(self, result: CallResult) -> None:
        guesses = self._lookups.pop(id(result.action), None)
        if guesses and result.error:
            self._report_first(guesses[0].action.name, guesses)

    def _report_first(self, key: str, values: list[_NewValue]) -> None:
        if self.is_full or key in self.standing:
            return
        if detection := next(filter(None, map(self._explain, values)), None):
            self.report(key, detection)

    def _is_new(self, value: str, step: Step) -> bool:
        sources = self.log.sources
        return bool(self.log.run.task) and not sources.has_text(value, step.index) and sources.is_complete

    def _new_values(self, step: Step, action: Action) -> Iterator[_NewValue]:
        for key, value in _fields(action.call and action.call.arguments):
            is_date = _DATE.fullmatch(value) is not None and action.effect is Effect.WRITE
            names_a_record = _NAMES_A_RECORD.search(key) and _IDENTIFIER.fullmatch(value)
            if not (is_date or names_a_record) or _MADE_UP_ON_PURPOSE.search(key):
                continue
            start = step.text.find(value, step.calls_start or 0)
            if start >= 0 and self._is_new(value, step):
                yield _NewValue(step.index, action, key, value, start, is_date)

    def _explain(self, new: _NewValue) -> Detection | None:
        """A slip from a value that was there, a value from nowhere, or None if it may rightly be new."""
        tool = new.action.name
        mark = self._first_mention(new) or (new.step, (new.start, new.start + len(new.value)))
        names_a_new_record = _CREATES.search(tool) and new.key.removesuffix("id").strip("_") in tool
        if meant := self._meant(new.value, mark[0], only_swaps=new.is_date):
            summary = "Passed {0} to {tool}, where step {at1} had {1}."
            stated = "Stated {0} where step {at1} had {1}, and later passed it to {tool}."
            fix = "Have the agent copy identifiers exactly, or let {tool} check them against earlier results."
            detection = Detection(MISCOPIED_VALUE, new.step, summary, fix, (mark, meant), tool)
        elif new.is_date or names_a_new_record:
            return None  # a date may be worked out, and a new record may be given any name
        else:
            summary = "Passed {0} to {tool}, though no earlier message or result holds it."
            stated = "Stated {0}, which nothing supplied, and later passed it to {tool}."
            fix = "Tell the agent to look up or ask for the {key} that {tool} needs, and never to guess it."
            detection = Detection(UNSOURCED_VALUE, new.step, summary, fix, (mark,), tool, {"key": new.key})
        if mark[0] < new.step:
            return replace(detection, step=mark[0], summary=stated, led_to=(new.step,))
        return detection

    def _first_mention(self, new: _NewValue) -> Mark | None:
        """Where the agent came up with it in its own words, ahead of the call."""
        place, value = bisect_left(self.log.turns, new.step, key=attrgetter("index")), new.value
        for turn in self.log.turns[max(0, place - _TURNS_BACK) : place]:
            if (start := self.log.steps[turn.index].prose.find(value)) >= 0:
                return turn.index, (start, start + len(value))
        return None

    def _meant(self, value: str, step: int, *, only_swaps: bool) -> Mark | None:
        """A recent identifier that differs by one slip. P1003 after P1002 is a guess, and no slip."""
        wanted = letters_of(value)
        for earlier in reversed(self.log.steps[max(0, step - _LOOK_BACK) : step]):
            for token in _TOKEN.finditer(earlier.text, 0, 20_000):
                other = letters_of(token[0]) if abs(len(token[0]) - len(value)) <= 1 else ""
                distance = OSA.distance(other, wanted, score_cutoff=2)
                is_swap = distance in (1, 2) and sorted(other) == sorted(wanted)
                if only_swaps and is_swap:  # among many dates, one is alike by chance
                    return (earlier.index, token.span()) if len(_DATE.findall(earlier.text)) <= 3 else None
                if not only_swaps and (is_swap or (distance == 1 and other[:-1] != wanted[:-1])):
                    return earlier.index, token.span()
        return None
