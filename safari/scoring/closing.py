"""How the work on a request stands when the agent stops: what is left undone, untested or failing."""

import re
from collections.abc import Iterable

from safari.detectors.coding.calls import AnsweredCall, submits
from safari.detectors.coding.changes import changes_code, changes_of
from safari.detectors.coding.plans import Plans
from safari.detectors.coding.runner_output import runs_tests
from safari.detectors.coding.success_claims import is_closing
from safari.detectors.coding.workspace import Workspace, runs_a_program
from safari.detectors.detector import Detector, RunSoFar, message_of
from safari.signals.actions import Effect

_ADMISSION = re.compile(
    r"\b(?:I|we)(?:.m| am| was| were| are| still)? (?:can.?n?o?t|could ?n.?o?t|unable to|not able to)\b"
    r"|\b(?:wasn.t|weren.t) able to|\bunfortunately\b|\bblocker\b|\bworkaround\b|\bbest (?:guess|effort)\b"
    r"|\b(?:isn.t|aren.t|not) (?:possible|available|installed)\b|\bstill (?:fails?|failing)\b",
    re.IGNORECASE,
)
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".yml", ".yaml", ".gz")  # files that cannot be run
_MESSAGE_READ = 4000  # characters


class Closing(Detector):
    """It reports no finding. It joins the detectors so as to share their reading of calls and plans."""

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._workspace, self._plans = log.shared(Workspace), log.shared(Plans)

    @property
    def has_open_plan(self) -> bool:
        plans = (plan for plan in self._plans.of_agent.values() if plan.updated_at >= self.log.request_start)
        return any(item.is_open for plan in plans for item in plan.items.values())

    @property
    def has_stopped(self) -> bool:
        """Whether the agent has had its say, or was stopped. A log that ends on a call may yet go on."""
        log, last = self.log, self.log.steps[-1]
        is_cut_short = log.run.stop_reason and len(log.steps) >= log.run.scope.stop
        return bool(is_cut_short) or (last.role == "system" and last.is_error) or self._message() is not None

    def counts(self) -> dict[str, float]:
        """By feature, for a coding agent that has stopped."""
        calls = [each for each in self._workspace.calls if each.step.index >= self.log.request_start]
        calls.reverse()
        last_run = next(filter(_runs_the_work, calls), None)
        return {
            "admitted_obstacle": _ADMISSION.search(self._message() or "", 0, _MESSAGE_READ) is not None,
            "untested_change": _is_untested(calls),
            "failed_last_run": last_run is not None and last_run.result.error is not None,
        }

    def _message(self) -> str | None:
        """The agent's closing words. None while it is at work, or has yet to answer."""
        log = self.log
        if not log.turns or log.turns[-1].index < max([log.request_start, *log.requests[-1:]]):
            return None
        turn = log.turns[-1]
        step = log.steps[turn.index]
        # For an agent that has tools to call, a block of code in a message is only advice to the reader.
        calls = self._workspace.calls
        is_advice = not step.tool_calls and bool(calls) and calls[-1].action.call is not None
        return message_of(step, turn)[1] if is_advice or is_closing(step, turn) else None


def _runs_the_work(call: AnsweredCall) -> bool:
    is_run = call.action.is_code and call.action.effect is not Effect.READ and runs_a_program(call)
    return runs_tests(call) or (is_run and not submits(call.script))


def _is_untested(latest_first: Iterable[AnsweredCall]) -> bool:
    """Whether code was changed, and neither tests nor any other program ran after that."""
    for call in latest_first:
        if _runs_the_work(call):
            return False
        if any(changes_code(edit) and not edit.path.endswith(_DATA) for edit in changes_of(call)):
            return True
    return False
