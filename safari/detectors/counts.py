"""A count that the tool's result contradicts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from safari.answers.faults import Category
from safari.detectors.detector import CallResult, Detector, RunSoFar, message_of
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

WRONG_COUNT = FindingKind(
    name="wrong_count",
    title="wrong count",
    category=Category.MISREAD_TOOL_OUTPUT,
    is_harmful=True,
    stability="experimental",
    meaning="A count differs from the result that it reports",
    rationale="The reader is told what no tool returned",
)

_WORDS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_COUNTED = re.compile(
    r"\b(?:found|there (?:are|were|is)|(?:you|we|they) have|has|returned|shows|lists|contains|a total of)"
    rf" \**(?P<claim>(?P<count>\d{{1,4}}|{'|'.join(_WORDS)})\** "
    r"(?P<words>[a-z]{3,30}(?: [a-z]{3,30}s\b)?))",
    re.IGNORECASE,
)
_NOT_NARROWED = re.compile(
    r"\**(?:[.!]|$| in total| on file| (?:in|on) (?:your|the) (?:account|profile))", re.MULTILINE
)
_STATED_COUNT = re.compile(r"\s*(?:found )?(\d+) ([a-z]+)(?: found)?\b", re.IGNORECASE)  # Found 7 matches
_MORE_PAGES = re.compile(r"page|cursor|has_more|next|total|truncated", re.IGNORECASE)
_LARGEST = 50_000  # characters of a result


def _lists(value: object, name: str, depth: int = 0) -> Iterator[tuple[str, int]]:
    if isinstance(value, list):
        yield name.lower(), len(value)
    elif type(value) is int and depth:  # {"guests": 47}
        yield name.lower(), value
    elif isinstance(value, dict) and depth < 2 and not any(map(_MORE_PAGES.search, value)):
        for key, inner in value.items():
            yield from _lists(inner, name if key in ("results", "data", "items") else key, depth + 1)


class Counts(Detector):
    kinds = (WRONG_COUNT,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._results: list[CallResult] = []  # since the agent last spoke without acting
        self._spoke_of_results = False  # then a count may take in earlier results too

    def on_result(self, result: CallResult) -> None:
        self._results = [*self._results[-8:], result]

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if not self._results or any(action.is_code for action in signals.actions):
            return
        start, message = message_of(step, signals)
        for claim in _COUNTED.finditer(message, 0, 2000):
            said = (
                int(claim["count"]) if claim["count"].isdigit() else _WORDS.index(claim["count"].casefold())
            )
            listed = list(self._listed(claim["words"].lower().split()[-1]))
            # "2 open orders" and "2 orders in March" may be right of a list of five, but 7 cannot be.
            is_whole = " " not in claim["words"] and _NOT_NARROWED.match(message, claim.end())
            if len(listed) != 1 or said == listed[0][1] or len(self._results) > 1:
                continue
            is_report = (
                claim[0].lower().startswith(("found", "returned", "there")) and not self._spoke_of_results
            )
            if is_whole or (is_report and said > listed[0][1]):
                result, count = listed[0]
                marks = (
                    (step.index, (start + claim.start("claim"), start + claim.end("claim"))),
                    (result.step.index, (result.start, min(result.end, result.start + 160))),
                )
                summary = "Said “{0}”, but the result at step {at1} gives {count}."
                fix = "Have {tool} return the count itself, so that the agent need not count."
                tool = result.action.name if result.action else None
                self.report(
                    step.index,
                    Detection(WRONG_COUNT, step.index, summary, fix, marks, tool, {"count": count}),
                )
        if not signals.actions:
            self._results, self._spoke_of_results = [], True

    def _listed(self, noun: str) -> Iterator[tuple[CallResult, int]]:
        for result in self._results:
            if (stated := _STATED_COUNT.match(result.head(80))) and stated[2].lower() == noun:
                yield result, int(stated[1])
            with suppress(ValueError, RecursionError):
                lists = _lists(json.loads(result.head(_LARGEST)), result.action.name if result.action else "")
                plural = noun.removesuffix("s") + "s"
                yield from ((result, n) for name, n in lists if name.endswith((plural, f"{plural[:-1]}_ids")))
