"""Identifiers and dates that were miscopied, or that nothing in the run supplied."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rapidfuzz.distance import OSA

from safari.detectors.detector import Detector, Result, RunSoFar, message_of
from safari.detectors.finding import Detection, Mark
from safari.detectors.sources import letters_of
from safari.signals.actions import Action, Effect
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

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
_LOOK_BACK = 12  # steps in which to look for what was meant


def _fields(arguments: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(arguments, dict) and depth < 5:
        for name, value in list(arguments.items())[:50]:
            yield from _fields(value, name, depth + 1)
    elif isinstance(arguments, list) and depth < 5:
        for value in arguments[:50]:
            yield from _fields(value, key, depth + 1)
    elif isinstance(arguments, str):
        yield key, arguments


class Identifiers(Detector):
    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._lookups: dict[int, Detection] = {}  # by action: a guess in a lookup counts only if it fails

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        for action in signals.actions:
            if (
                action.call
                and not action.is_code
                and action.effect in (Effect.READ, Effect.WRITE, Effect.RUN)
            ):
                self._examine(step, action)
        if not signals.actions and len(self.log.steps) > 2:
            start, message = message_of(step, signals)
            for told in _TOLD.finditer(message, 0, 4000):
                if self._is_new(told[1], step) and self.log.has_tools:
                    mark = (step.index, (start + told.start(1), start + told.end(1)))
                    summary = "Gave out {0}, though no earlier message or result holds it."
                    fix = "Let the agent give out only the references that a tool returned."
                    self.report(told[1], Detection("unsourced_value", step.index, summary, fix, (mark,)))

    def on_result(self, result: Result) -> None:
        if self._lookups and (guess := self._lookups.pop(id(result.action), None)) and result.error:
            self.report(guess.tool, guess)

    def _is_new(self, value: str, step: Step) -> bool:
        sources = self.log.sources
        return bool(self.log.run.task) and not sources.has_text(value, step.index) and sources.is_complete

    def _examine(self, step: Step, action: Action) -> None:
        for key, value in _fields(action.call and action.call.arguments):
            is_date = _DATE.fullmatch(value) is not None and action.effect is Effect.WRITE
            names_a_record = _NAMES_A_RECORD.search(key) and _IDENTIFIER.fullmatch(value)
            if not (is_date or names_a_record) or _MADE_UP_ON_PURPOSE.search(key):
                continue
            start = step.text.find(value, step.calls_start or 0)
            if start < 0 or not self._is_new(value, step):
                continue
            mark = self._first_mention(value) or (step.index, (start, start + len(value)))
            if meant := self._meant(value, mark[0], only_swaps=is_date):
                summary = "Passed {0} to {tool}, where step {at1} had {1}."
                fix = (
                    "Have the agent copy identifiers exactly, or let {tool} check them against "
                    "earlier results."
                )
                detection = Detection("miscopied_value", step.index, summary, fix, (mark, meant), action.name)
            elif is_date or (
                _CREATES.search(action.name) and key.removesuffix("id").strip("_") in action.name
            ):
                continue  # a date may be worked out, and a new record may be given any name
            else:
                summary = "Passed {0} to {tool}, though no earlier message or result holds it."
                fix = (
                    "Tell the agent to look up or ask for the {key} that {tool} needs, and never to guess it."
                )
                detection = Detection(
                    "unsourced_value", step.index, summary, fix, (mark,), action.name, {"key": key}
                )
            if mark[0] < step.index:
                stated = (
                    "Stated {0} where step {at1} had {1}" if meant else "Stated {0}, which nothing supplied"
                )
                detection = replace(
                    detection,
                    step=mark[0],
                    summary=f"{stated}, and later passed it to {{tool}}.",
                    led_to=(step.index,),
                )
            if action.effect is Effect.WRITE:
                self.report(value, detection)
            else:
                self._lookups.setdefault(id(action), detection)

    def _first_mention(self, value: str) -> Mark | None:
        """Where the agent came up with it in its own words, ahead of the call."""
        for turn in self.log.turns[-300:-1]:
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
