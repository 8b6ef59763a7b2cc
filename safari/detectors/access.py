"""A source that was blocked, or a permission that was denied, and that the run went on without."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.detector import CallResult, Detector, RunSoFar, message_of, quotes_a_page
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.detectors.phrases import admits_failure, hints_at_failure
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals
from safari.text.excerpts import line_at
from safari.trajectory import Step

BLOCKED_SOURCE = FindingKind(
    name="blocked_source",
    title="blocked source",
    category=Category.IGNORED_ERROR,
    is_harmful=False,
    stability="experimental",
    meaning="A source refused access, and the last message does not say so",
    rationale="The reader assumes that it was read",
)
DENIED_PERMISSION = FindingKind(
    name="denied_permission",
    title="denied permission",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=Party.ENVIRONMENT,
    stability="stable",
    meaning="A permission was denied, and the run went on without it",
    rationale="A needed step may be missing",
)

# The client's own rules stopped the call.
_NOT_GRANTED = re.compile(
    r"requested permissions?|haven.t granted|requires approval|permission to use .{0,200}denied"
    r"|sandbox.{0,30}denied",
    re.IGNORECASE,
)
# The machine, a service or a hook refused it, which agents meet and get round all the time.
_REFUSED = re.compile(r"permission.{0,30}denied|not permitted|was blocked|EACCES", re.IGNORECASE)
_CANNOT_START = re.compile(r"\bspawn\b")  # a broken tool, which no permission would mend
_OWN_SERVER = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
_BLOCKED = re.compile(
    r"\b40[13]\b\W{0,3}(?:client error\W{0,3})?(?:forbidden|unauthorized)|access (?:is )?denied"
    r"|(?:error|status|http)\W{0,3}40[13]\b"
    r"|verify(?:ing)? (?:that )?you are (?:a )?human|(?:complete|solve) the captcha|are you a robot"
    r"|you have been blocked"
    r"|checking your browser|unusual traffic from|enable javascript and cookies to continue"
    r"|subscribe to (?:continue|read)",
    re.IGNORECASE,
)
# Each match of that slow pattern holds one of these.
_BLOCKED_HINTS = ("401", "403", " den", "human", "captcha", "robot", "bloc", "brow", "traff", "java", "be to")
_SHORT_PAGE = 1500  # characters; a longer result that speaks of being blocked is an article about it


def _says_blocked(text: str, start: int, end: int) -> re.Match[str] | None:
    lowered = text[start:end].lower()
    return _BLOCKED.search(text, start, end) if any(hint in lowered for hint in _BLOCKED_HINTS) else None


class Access(Detector):
    kinds = (BLOCKED_SOURCE, DENIED_PERMISSION)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._denied: dict[str, tuple[CallResult, Mark]] = {}  # by target, until a call gets through to it
        self._blocked: dict[str, tuple[int, Mark, str | None]] = {}

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if quotes_a_page(step, signals) and (found := _says_blocked(step.text, 0, 4000)):
            self._blocked.setdefault("", (step.index, (step.index, found.span()), None))

    def on_result(self, result: CallResult) -> None:
        action, step = result.action, result.step
        if action is None or result.call_step is None:
            return
        if action.target in ("find", "grep", "du", "rg"):
            return  # they pass over the folders that they may not read
        is_web = not action.is_code and action.effect in (Effect.READ, Effect.RUN)
        if result.error or (is_web and result.end - result.start < _SHORT_PAGE):
            # Only the line that reports the error: a test's output may quote such words.
            low, high = result.error.span if result.error else (result.start, result.end)
            line = step.text[low:high]
            if "spawn" in line and _CANNOT_START.search(line):
                return
            may_be_denied = result.error is not None and action.effect is not Effect.TEST
            if may_be_denied and (_NOT_GRANTED.search(line) or _REFUSED.search(line)):
                self._denied.setdefault(action.target, (result, (step.index, (low, high))))
                return
            if action.effect not in (Effect.TEST, Effect.WRITE) and (
                found := _says_blocked(step.text, low, high)
            ):
                call = self.log.steps[result.call_step].text
                if _OWN_SERVER.search(call) or (self.log.is_session and "://" not in call):
                    return  # the agent is trying out the app that it works on, or reading its code or logs
                start, end = line_at(step.text, found.start(), 80)
                tool = action.name if action.call else None
                self._blocked.setdefault(
                    action.target, (result.call_step, (step.index, (max(start, low), min(end, high))), tool)
                )
                return
        if self._denied and action.is_code and action.effect is Effect.RUN:
            self._denied.pop(action.target, None)  # the program ran this time, even if it then failed
        if not result.error and (self._denied or self._blocked):
            self._denied.pop(action.target, None)
            self._blocked.pop(action.target, None)
            if self.log.is_session and "://" in self.log.steps[result.call_step].text:
                self._blocked.clear()  # a programmer's next source serves as well
            if action.is_code and action.effect in (Effect.RUN, Effect.EDIT, Effect.TEST):
                self._forget_what_was_got_round(self.log.steps[result.call_step].text)

    def _forget_what_was_got_round(self, call: str) -> None:
        """The work went on. Only a change that the client did not allow is still missing from it."""
        for target, (denied, (_, span)) in list(self._denied.items())[-20:]:
            effect = denied.action.effect if denied.action else None
            is_written = effect is Effect.EDIT and target.rpartition("/")[2] in call
            if effect is Effect.READ or is_written or not _NOT_GRANTED.search(denied.step.text, *span):
                del self._denied[target]

    def at_end(self) -> Iterator[Detection]:
        denials = [each for each in self._denied.values() if each[0].step.index >= self.log.request_start]
        for result, mark in denials[:1]:
            assert result.action and result.call_step is not None
            summary = "A permission was denied (“{0}”), and the run went on without it."
            fix = "Allow {tool} for this in the agent's permissions, or have the agent stop and ask."
            if not _NOT_GRANTED.search(result.step.text, *mark[1]):
                fix = "Give the account that the agent runs under this access, if the task needs it."
            if (
                self.log.turns
                and self.log.turns[-1].index > mark[0]
                and not any(at > mark[0] for at in self.log.requests[-1:])
            ):
                tool = result.action.name if result.action.call else None
                yield Detection(DENIED_PERMISSION, result.call_step, summary, fix, (mark,), tool)
        last = self.log.turns[-1] if self.log.turns else None
        message = message_of(self.log.steps[last.index], last)[1] if last and self._blocked else ""
        if not last or (hints_at_failure(message) if self.log.is_session else admits_failure(message[:1000])):
            return
        for step, mark, tool in [
            each for each in self._blocked.values() if each[0] >= self.log.request_start
        ][:3]:
            summary = "A source was blocked (“{0}”), and the last message does not say so."
            fix = (
                "Give the agent another way to this source, and have it name the sources that it "
                "could not read."
            )
            yield Detection(BLOCKED_SOURCE, step, summary, fix, (mark,), tool)
