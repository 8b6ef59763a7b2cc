"""A call that is repeated with the same result, while nothing changes in between."""

import re
from dataclasses import replace

from safari.answers.faults import Category
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark
from safari.detectors.error_sorts import is_still_waiting
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

LOOP = FindingKind(
    name="loop",
    title="loop",
    category=Category.LOOP,
    is_harmful=False,
    stability="stable",
    meaning="A call came three times with the same result, or a message three times",
    rationale="It spends the budget and learns nothing",
)

_TIMES = 3
_SILENT_TIMES = 6  # for a command that prints nothing, such as a key press, and may act each time
_MOST_BETWEEN = 2  # calls that are new to the run; with more, the agent is at work and only looks again
_LONG_MESSAGE = 80  # characters; a shorter one, such as "Next speaker: coder", rightly comes again
_CLOCK = re.compile(r"\b\d[\d.]{0,12} ?(?:ms|s|sec|seconds)\b|\d\d:\d\d:\d\d[\d.]*|Chunk ID: \w+")
_WAITING = re.compile(
    r"\b(?:sleep|wait|poll|pending|running|queued|in.progress)|write_stdin|\bstarting\b", re.IGNORECASE
)
_COMPACTED = re.compile("compact|summar|context|continued", re.IGNORECASE)


class Loops(Detector):
    kinds = (LOOP,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        # By call: how many distinct calls had been made when it last came, and its results since a change.
        self._seen: dict[int, tuple[int, list[CallResult]]] = {}
        self._said: dict[int, list[int]] = {}
        self._agent = ""  # who made the latest call
        self._last: CallResult | None = None

    def on_request(self, step: Step, signals: StepSignals) -> None:
        if signals.repeats is None or self.log.is_session:
            self._seen.clear()
            self._said.clear()

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if signals.repeats is None or signals.actions or len(step.text) < _LONG_MESSAGE:
            return
        steps = self._said[step.index] = self._said.pop(signals.repeats, [signals.repeats])
        steps.append(step.index)
        if len(steps) >= _TIMES:
            marks = (call_mark(self.log.steps[steps[0]]), call_mark(self.log.steps[steps[1]]))
            summary = (
                "Repeats the message of step {at0}, which comes {times} times in all, up to step {last}."
            )
            self._report(
                steps,
                Detection(
                    LOOP,
                    steps[1],
                    summary,
                    "Stop the run or change course when a message comes twice.",
                    marks,
                ),
                len(steps),
            )

    def on_result(self, result: CallResult) -> None:
        action = result.action
        if action is None or result.call_step is None or action.effect is Effect.NOTE:
            return
        agent = self.log.steps[result.call_step].agent
        if action.call and agent != self._agent:  # each subagent has to look for itself
            self._agent = agent
            self._seen.clear()
        known_then, results = self._seen.get(action.signature, (0, []))
        if results and results[-1] is self._last and not result.error and not _is_same(results[-1], result):
            self._withdraw_polling(results)
        self._last = result
        if not results and action.effect in (Effect.EDIT, Effect.WRITE) and not result.error:
            self._seen.clear()
        elif results and (len(self._seen) - known_then > _MOST_BETWEEN or not _is_same(results[-1], result)):
            results = []
        results.append(result)
        if len(self._seen) > 1000:
            self._seen.clear()
        distinct_calls = len(self._seen) if action.signature in self._seen else len(self._seen) + 1
        self._seen[action.signature] = (distinct_calls, results)
        is_silent = action.effect is Effect.RUN and not result.error and not result.head(200).strip()
        if len(results) >= (_SILENT_TIMES if is_silent else _TIMES):
            self._report_calls(results)

    def _withdraw_polling(self, results: list[CallResult]) -> None:
        """The result changed with no other call in between, so the agent was right to wait for it."""
        if len(results) >= _TIMES:
            self.standing.pop(results[1].call_step, None)

    def _report_calls(self, results: list[CallResult]) -> None:
        first, second, last = results[0], results[1], results[-1]
        marks = tuple(call_mark(self.log.steps[each.call_step or 0], each.action) for each in (first, second))
        call = self.log.steps[marks[0][0]].text[slice(*marks[0][1])]
        is_outage = last.error is not None and last.error.transient and len(results) <= _TIMES + 1
        if (
            is_outage
            or is_still_waiting(last)
            or (not last.error and _WAITING.search(f"{call} {last.head(300)}"))
            or marks[0][0] == marks[1][0]
        ):
            return
        summary = (
            "Repeats the call of step {at0} and gets the same result, {times} times in all, up to "
            "step {last}."
        )
        fix = "Stop after two identical results, and have the agent change course or ask."
        between = self.log.steps[marks[0][0] : marks[1][0]]
        if any(step.role == "system" and _COMPACTED.search(step.text, 0, 300) for step in between):
            fix = (
                "The context was reset in between: keep what was read in the summary, or give the "
                "agent more room."
            )
        tool = last.action.name if last.action and last.action.call else None
        steps = [marks[0][0], marks[1][0], last.call_step or 0]
        self._report(steps, Detection(LOOP, marks[1][0], summary, fix, marks, tool), len(results))

    def _report(self, steps: list[int], detection: Detection, times: int) -> None:
        """A cycle of several calls is one loop, dated from the first of them to come again."""
        others = (each for key, each in self.standing.items() if key != steps[1])
        if not any(other.step <= steps[1] <= (other.last_step or 0) for other in others):
            self.standing.pop(steps[1], None)
            self.report(
                steps[1], replace(detection, values={"times": times, "last": steps[-1]}, last_step=steps[-1])
            )


def _is_same(earlier: CallResult, now: CallResult) -> bool:
    before, after = earlier.head(4000), now.head(4000)
    if "[image" in before:  # the log does not hold the pictures, which may differ
        return False
    return before == after or _CLOCK.sub("", before) == _CLOCK.sub("", after)
