"""Tests that passed, failed after an edit, and never passed again."""

from safari.answers.faults import Category
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark
from safari.detectors.finding import Detection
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


class Regressions(Detector):
    kinds = (BROKEN_TESTS,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._passed: dict[str, int] = {}  # by test command, the step of its last pass
        self._edit: CallResult | None = None  # the latest one that took effect

    def on_result(self, result: CallResult) -> None:
        action, edit = result.action, self._edit
        if (
            action
            and action.effect is Effect.EDIT
            and not result.error
            and not action.target.endswith(_DOCUMENTS)
        ):
            self._edit = result
            self.standing.clear()  # it may be the remedy, so the log no longer shows that they fail
        elif action and action.effect is Effect.TEST and not result.error:
            self._passed[action.target] = result.step.index
            self.standing.pop(action.target, None)
        elif (
            action
            and result.error
            and edit
            and edit.step.index > (passed := self._passed.get(action.target, result.step.index))
        ):
            marks = (
                (result.step.index, result.error.span),
                call_mark(self.log.steps[edit.call_step or 0], edit.action),
            )
            summary = (
                "Tests that passed at step {passed} failed after this edit (“{0}”), and never passed again."
            )
            fix = "Have the agent find out why a passing test broke before it finishes."
            found = Detection(
                BROKEN_TESTS,
                marks[1][0],
                summary,
                fix,
                marks,
                values={"passed": passed},
                led_to=(result.step.index,),
            )
            self.report(action.target, found)
