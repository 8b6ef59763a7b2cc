"""Tests that passed, failed after an edit, and never passed again."""

import re

from safari.answers.faults import Category
from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.changes import may_change_files
from safari.detectors.coding.runner_output import runs_tests
from safari.detectors.coding.workspace import Workspace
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
_NOT_THE_CODE = re.compile(r"command not found|not permitted|EADDRINUSE|ECONNREFUSED|[Ii]nterrupted|sandbox")
_TAKES_BACK = re.compile(r"git (?:checkout|restore|reset|revert|stash)")
_TEST_FILE = re.compile(r"(?:^|[/._-])(?:tests?|spec)[/._-]|Tests?\.\w+$")


def _operands(command: str) -> set[str]:
    return {word for word in command.partition("|")[0].split() if not word.startswith(("-", "2>"))}


def _may_mend(call: AnsweredCall) -> bool:
    return may_change_files(call) or runs_tests(call) or _TAKES_BACK.search(call.script) is not None


class Regressions(Detector):
    kinds = (BROKEN_TESTS,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._passed: dict[str, int] = {}  # by test command, the step of its last pass
        self._edit: CallResult | None = None  # the latest one that took effect
        self.workspace = log.shared(Workspace)

    def on_result(self, result: CallResult) -> None:
        action = result.action
        if action is None:
            return
        if result.error:
            if not _NOT_THE_CODE.search(result.step.text, *result.error.span):
                self._check_failure(action.target, (result.step.index, result.error.span))
        elif action.effect is Effect.EDIT and not action.target.endswith(_DOCUMENTS):
            self._edit = result
            if _TEST_FILE.search(action.target) or (action.call and "#[test]" in str(action.call.arguments)):
                self._passed.clear()  # a test is often written to fail, ahead of the code that it asks for
            self.standing.clear()  # it may be the remedy, so the log no longer shows that they fail
        elif action.effect is Effect.TEST:
            self._passed[action.target] = result.step.index
            # Another command may run the same tests, unless it only picks some of them.
            for failed in [str(each) for each in self.standing]:
                if not _operands(action.target) > _operands(failed):
                    del self.standing[failed]
        elif self.standing and (call := self.workspace.call_of(result)) and _may_mend(call):
            self.standing.clear()

    def _check_failure(self, command: str, failure: Mark) -> None:
        edit, passed = self._edit, self._passed.get(command)
        if edit is None or passed is None or edit.step.index <= passed:
            return
        step = self.log.steps[edit.call_step or 0]
        marks = (failure, call_mark(step, edit.action))
        summary = "Tests that passed at step {passed} failed after this edit (“{0}”), and never passed again."
        fix = "Have the agent find out why a passing test broke before it finishes."
        values, led_to = {"passed": passed}, (failure[0],)
        self.report(
            command, Detection(BROKEN_TESTS, step.index, summary, fix, marks, values=values, led_to=led_to)
        )
