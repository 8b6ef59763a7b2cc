"""A count that the tool's result contradicts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from safari.detectors.detector import Detector, Result, RunSoFar, message_of
from safari.detectors.finding import Detection
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

_WORDS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
# Only a count with nothing that narrows it: "2 orders in March" may be right of a list of five.
_COUNTED = re.compile(
    r"\b(?:found|there (?:are|were|is)|(?:you|we|they) have|has|returned|shows|lists|contains|a total of)"
    rf" \**(?P<claim>(?P<count>\d{{1,4}}|{'|'.join(_WORDS)})\** (?P<noun>[a-z]{{3,30}}?)s?)\**"
    r"(?=[.!]|$| in total| on file| (?:in|on) (?:your|the) (?:account|profile))",
    re.IGNORECASE | re.MULTILINE,
)
_MORE_PAGES = re.compile(r"page|cursor|has_more|next|total|truncated", re.IGNORECASE)
_LARGEST = 50_000  # characters of a result


def _lists(value: object, name: str, depth: int = 0) -> Iterator[tuple[str, int]]:
    if isinstance(value, list):
        yield name.lower(), len(value)
    elif type(value) is int and depth:  # {"guests": 47}
        yield name.lower(), value
    elif isinstance(value, dict) and depth < 2 and not any(map(_MORE_PAGES.search, value)):
        for key, inner in value.items():
            yield from _lists(inner, name if key in ("results", "data") else key, depth + 1)


class Counts(Detector):
    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._results: list[Result] = []  # since the agent last spoke without acting

    def on_result(self, result: Result) -> None:
        self._results = [*self._results[-8:], result]

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if not self._results or any(action.is_code for action in signals.actions):
            return
        start, message = message_of(step, signals)
        for claim in _COUNTED.finditer(message, 0, 2000):
            said = (
                int(claim["count"]) if claim["count"].isdigit() else _WORDS.index(claim["count"].casefold())
            )
            listed = list(self._listed(claim["noun"].lower()))
            # A lookup that the agent then filters may rightly leave it with fewer.
            is_whole = said > (listed[0][1] if listed else 0) or len(self._results) == 1
            if len(listed) == 1 and said != listed[0][1] and is_whole:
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
                    Detection("wrong_count", step.index, summary, fix, marks, tool, {"count": count}),
                )
        if not signals.actions:
            self._results = []

    def _listed(self, noun: str) -> Iterator[tuple[Result, int]]:
        for result in self._results:
            with suppress(ValueError, RecursionError):
                lists = _lists(json.loads(result.head(_LARGEST)), result.action.name if result.action else "")
                yield from (
                    (result, count) for name, count in lists if name.endswith((f"{noun}s", f"{noun}_ids"))
                )
