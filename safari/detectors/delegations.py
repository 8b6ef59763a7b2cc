"""A subagent that reports what it read or ran, though it made no call."""

import re

from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark, message_of
from safari.detectors.finding import Detection, Mark
from safari.detectors.grounding import UNMADE_LOOKUP
from safari.detectors.phrases import admits_failure, stated_as_fact
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

_NO_CALLS = re.compile(r"\btool_uses\W{1,3}0\b")
_DID_WORK = re.compile(
    r"\bI(?:.ve| have)? (?:\w+ly |now |also )?"
    r"(?:read|checked|searched|ran|run|examined|inspected|verified|scanned|opened|explored|edited|created)\b"
    r"[^.\n]{0,80}"
)
_WAS_HANDED = re.compile(r"\byou(?:r|.ve)?\b|\b(?:provided|given|above|snippet|prompt|diff)\b")


class Delegations(Detector):
    kinds = (UNMADE_LOOKUP,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._report: tuple[Mark, Mark] | None = None  # the claim and the count, until the agent responds

    def on_result(self, result: CallResult) -> None:
        step, tail_start = result.step, max(result.start, result.end - 200)
        if "tool_uses" not in step.text[tail_start : result.end]:
            return
        count = _NO_CALLS.search(step.text, tail_start, result.end)
        claim = count and stated_as_fact(_DID_WORK, result.head(6000))
        if count and claim and not _WAS_HANDED.search(claim[0]):
            said = step.index, (result.start + claim.start(), result.start + claim.end())
            self._report = said, (step.index, count.span())

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        report, self._report = self._report, None
        # An agent that goes on to look for itself, or that doubts the report, has not passed it on.
        if report and not signals.actions and not admits_failure(message_of(step, signals)[1]):
            summary = "Passed on a subagent's report (“{0}”), though that subagent made no call."
            fix = "Have the agent check a subagent's count of calls, and look for itself where that is 0."
            self.report(
                step.index, Detection(UNMADE_LOOKUP, step.index, summary, fix, (*report, call_mark(step)))
            )
