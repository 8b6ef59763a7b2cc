"""A full score, such as "790/790 passed", that is reported of a check whose last run fell short."""

import re

from safari.detectors.coding.success_claims import is_closing
from safari.detectors.coding.workspace import Workspace, runs_a_program
from safari.detectors.detector import Detector, RunSoFar, message_of
from safari.detectors.failures import FALSE_SUCCESS
from safari.detectors.finding import Detection, Mark
from safari.detectors.phrases import admits_failure, stated_as_fact
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

_TALLY = r"(?<![\d/.])(?P<good>\d{1,7}) ?(?:/|of|out of) ?(?P<all>\d{1,7})(?![\d/])"
_OUTCOME = r"[^.\n\d]{0,30}\b(?:pass|match|green|correct|ok\b)\w*"
_SCORE = re.compile(_TALLY + _OUTCOME, re.IGNORECASE)
_FULL_SCORE = re.compile(_TALLY.replace(r"(?P<all>\d{1,7})", "(?P=good)") + _OUTCOME, re.IGNORECASE)
_READ = 1500  # characters at the end of an output


class Tallies(Detector):
    kinds = (FALSE_SUCCESS,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.workspace = log.shared(Workspace)

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if not self.workspace.calls or not is_closing(step, signals):
            return
        start, message = message_of(step, signals)
        claim = stated_as_fact(_FULL_SCORE, message)
        if claim and not admits_failure(message) and (shortfall := self._shortfall(claim["good"])):
            summary = "Said “{0}”, but the last check, at step {at1}, shows “{1}”."
            fix = "Have the agent quote the check's last line, and mend what fails before it reports."
            marks = (step.index, (start + claim.start(), start + claim.end())), shortfall
            self.report(step.index, Detection(FALSE_SUCCESS, step.index, summary, fix, marks))

    def _shortfall(self, claimed: str) -> Mark | None:
        """The score of the last program that ran, if it is not full."""
        call = next(filter(runs_a_program, reversed(self.workspace.calls)), None)
        if call is None:
            return None
        output = call.output
        scores = list(_SCORE.finditer(output, max(0, len(output) - _READ)))
        if not scores or any(each["good"] == claimed for each in scores):
            return None
        last = scores[-1]
        return call.output_mark(last.start()) if int(last["good"]) < int(last["all"]) else None
