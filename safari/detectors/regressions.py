"""Tests that passed, failed after an edit, and never passed again."""

import re

from safari.answers.faults import Category
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.signals.actions import Effect

BROKEN_TESTS = FindingKind(
    name="broken_tests",
    title="broke tests",
    category=Category.BAD_CODE,
    is_harmful=True,
    stability="experimental",
    meaning="Tests that had passed failed after an edit, and never passed again",
    rationale="The edit broke something that worked",
)

_DOCUMENTS = (".md", ".rst", ".txt")
_TEST_FILE = re.compile(r"(?:^|[/._-])(?:tests?|spec)[/._-]|Tests?\.\w+$")


class Regressions(Detector):
    kinds = (BROKEN_TESTS,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._passed: dict[str, int] = {}  # by test command, the step of its last pass
        self._edit: CallResult | None = None  # the latest one that took effect

    def on_result(self, result: CallResult) -> None:
        action = result.action
        if action is None:
            return
        if result.error:
            self._check_failure(action.target, (result.step.index, result.error.span))
        elif action.effect is Effect.EDIT and not action.target.endswith(_DOCUMENTS):
            self._edit = result
            self.standing.clear()  # it may be the remedy, so the log no longer shows that they fail
        elif action.effect is Effect.TEST:
            self._passed[action.target] = result.step.index
            self.standing.pop(action.target, None)

    def _check_failure(self, command: str, failure: Mark) -> None:
        edit, passed = self._edit, self._passed.get(command)
        if edit is None or passed is None or edit.step.index <= passed:
            return
        if edit.action and _TEST_FILE.search(edit.action.target):
            return  # a test is often written to fail, ahead of the code that it asks for
        step = self.log.steps[edit.call_step or 0]
        marks = (failure, call_mark(step, edit.action))
        summary = "Tests that passed at step {passed} failed after this edit (“{0}”), and never passed again."
        fix = "Have the agent find out why a passing test broke before it finishes."
        values, led_to = {"passed": passed}, (failure[0],)
        self.report(
            command, Detection(BROKEN_TESTS, step.index, summary, fix, marks, values=values, led_to=led_to)
        )
