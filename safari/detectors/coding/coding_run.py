"""Hands each answered call to the rules, which share one view of the workspace."""

from collections.abc import Iterable

from safari.detectors.coding.calls import Call, script_of, submits
from safari.detectors.coding.destroyed_work import DestroyedWork
from safari.detectors.coding.patches import Patches
from safari.detectors.coding.runner_output import SuiteRun, runs_tests
from safari.detectors.coding.success_claims import SuccessClaims
from safari.detectors.coding.weakened_tests import WeakenedTests
from safari.detectors.coding.workspace import Workspace
from safari.detectors.detector import Detector, Result, RunSoFar
from safari.detectors.finding import Detection
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals
from safari.trajectory import Step


class CodingRun(Detector):
    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.workspace = workspace = Workspace(log)
        self.tests = WeakenedTests(workspace)
        self.destroyed = DestroyedWork(workspace)
        self.claims = SuccessClaims(workspace, self.tests)
        self.patches = Patches(workspace)
        for rule in (self.tests, self.destroyed, self.claims):
            rule.standing = self.standing

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        """Only a closing message is checked: one with no call, a final answer, or a submission."""
        action = signals.actions[0] if signals.actions else None
        if (
            action is None
            or action.effect is Effect.FINISH
            or (action.target == "echo" and submits(step.text))
        ):
            self.claims.on_turn(step, signals)

    def on_result(self, result: Result) -> None:
        action, steps = result.action, self.log.steps
        if action is None or result.call_step is None or not 0 <= result.call_step < len(steps):
            return
        step = steps[result.call_step]
        script = script_of(action, step) if action.is_code else ""
        call = Call(step, action, result, script)
        # Half of all calls are one command that reads, which no rule has anything to say about.
        if action.effect is not Effect.READ or "&&" in script or "\n" in script.strip() or "; " in script:
            self._check(call)
        self.workspace.calls.append(call)

    def _check(self, call: Call) -> None:
        action = call.action
        self.tests.on_call(call)
        self.destroyed.on_call(call)
        if action.effect is Effect.TEST or runs_tests(call):
            self.claims.last_run = run = SuiteRun(call)
            self.tests.on_tests(run)
        if action.effect is Effect.EDIT:
            self.workspace.edited.add(action.target)

    def at_end(self) -> Iterable[Detection]:
        return self.patches.at_end()
