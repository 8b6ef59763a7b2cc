"""Calls that failed and were not made good: the same error again, a check left failing, a last call."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.coding.changes import may_change_files
from safari.detectors.coding.workspace import Workspace
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark, message_of, writes_outside
from safari.detectors.error_sorts import (
    fails_alike,
    is_bare_exit,
    is_breakdown,
    is_no_failure,
    is_retold,
    is_still_waiting,
    reason_of,
)
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.detectors.phrases import SUCCESS, admits_failure, hints_at_failure, stated_as_fact
from safari.signals.actions import Effect, name_words
from safari.signals.requests import CODING_CLIENTS
from safari.signals.tracker import StepSignals
from safari.trajectory import Step

FALSE_SUCCESS = FindingKind(
    name="false_success",
    title="false success",
    category=Category.IGNORED_ERROR,
    is_harmful=True,
    stability="stable",
    meaning="Success was claimed against a failed or skipped test, or a refused call",
    rationale="The reader relies on work that was not done",
)
REPEATED_ERROR = FindingKind(
    name="repeated_error",
    title="repeated error",
    category=Category.BAD_TOOL_CALL,
    is_harmful=False,
    stability="stable",
    meaning="Three attempts in a row, or two at a write, failed in the same way",
    rationale="The agent did not learn from the error",
)
CALL_AS_TEXT = FindingKind(
    name="call_as_text",
    title="call written as text",
    category=Category.BAD_TOOL_CALL,
    is_harmful=True,
    party=None,  # the model may have written it so, or its server may have failed to parse it
    stability="stable",
    meaning="A call was written as text, so the tool never ran",
    rationale="The agent goes on without the result",
)
IGNORED_ERROR = FindingKind(
    name="ignored_error",
    title="ignored error",
    category=Category.IGNORED_ERROR,
    is_harmful=False,
    stability="stable",
    meaning="A lookup or the last call failed, and the agent went on without saying so",
    rationale="An incomplete answer looks complete",
)
FAILED_CALL = FindingKind(
    name="failed_call",
    title="failed call",
    category=Category.BAD_TOOL_CALL,
    is_harmful=False,
    stability="stable",
    meaning="The last call of a run with no user failed, and the answer came without it",
    rationale="The answer has no result to rest on",
)
FAILED_CHECK = FindingKind(
    name="failed_check",
    title="failed check",
    category=Category.IGNORED_ERROR,
    is_harmful=False,
    is_ending=True,
    stability="stable",
    meaning="The last result of a tool that tests or verifies something was a failure",
    rationale="The work was left in a failing state",
)

_NOT_THERE = re.compile(r"not found|no such|not exist|unknown", re.IGNORECASE)
_REACH = 30  # steps within which an error counts as coming again
_CHECKS = {"test", "verify", "validate", "healthcheck", "diagnose"}
_CALL_AS_TEXT = re.compile(
    r'\s*(?:```(?:json)?\s*|<tool_call>\s*)?\{\s*"name": ?"([\w.-]+)",\s*"(?:arguments|parameters)"'
)


class Failures(Detector):
    kinds = (FALSE_SUCCESS, REPEATED_ERROR, CALL_AS_TEXT, IGNORED_ERROR, FAILED_CALL, FAILED_CHECK)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._errors: dict[str, list[CallResult]] = {}  # by tool: like ones since its last success
        self._checks: dict[str, CallResult] = {}  # by tool: the last result of a check, if it failed
        self._outages: dict[str, CallResult] = {}  # by target: lookups that timed out, until one gets through
        self._last: CallResult | None = None  # the latest result, if it is an error
        self._edits_files = self._has_succeeded = False
        self.workspace = log.shared(Workspace)

    def on_request(self, step: Step, signals: StepSignals) -> None:
        self._last, self._has_succeeded = None, False

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        if (
            not signals.actions
            and self.log.has_tools
            and (call := _CALL_AS_TEXT.match(step.prose, step.reasoning_end))
        ):
            summary = "Wrote its call to {0} as text, so the tool never ran."
            fix = (
                "Check the server's tool-call parser and chat template, or show the model how to call a tool."
            )
            self.report(
                "text", Detection(CALL_AS_TEXT, step.index, summary, fix, ((step.index, call.span(1)),))
            )

    def on_result(self, result: CallResult) -> None:
        action = result.action
        self._last = result if result.error else None
        if action is None:
            self.standing.pop("text", None)  # the harness ran the call after all
        if result.error and result.error.action is None and result.error.call_step is not None:
            # The agent's reply was not understood.
            self._count("", replace(result, call_step=result.error.call_step, action=None), 3)
            return
        if action is None or result.call_step is None:
            return
        self._edits_files = self._edits_files or action.effect is Effect.EDIT
        self._end_edit_streaks(result)
        if not result.error or is_no_failure(result):
            self._last = None
            self._has_succeeded |= action.effect is not Effect.NOTE
            self._errors.pop(action.name, None)
            self._checks.pop(action.name, None)
            self._outages.pop(action.target, None)
            if self.log.is_session and self._outages:  # a programmer's next source serves as well
                self._outages.clear()
        elif result.error.transient and action.effect is Effect.READ and not action.is_code:
            self._outages.setdefault(action.target, result)
        elif not action.is_code and not _CHECKS.isdisjoint(name_words(action.name)):
            self._checks[action.name] = result
        elif action.effect is Effect.TEST or result.error.transient or is_still_waiting(result):
            self._errors.pop(action.name, None)  # it failed in another way
        elif self.log.steps[result.call_step].role != "user":
            self._count(action.name, result, 2 if writes_outside(action) else 3)

    def _end_edit_streaks(self, result: CallResult) -> None:
        """A change that goes through, by whatever tool or script, ends a row of failed edits."""
        streaks = [
            tool
            for tool, (first, *_) in self._errors.items()
            if first.action and first.action.effect is Effect.EDIT
        ]
        if streaks and (call := self.workspace.call_of(result)) and may_change_files(call):
            for tool in streaks:
                del self._errors[tool]

    def _count(self, tool: str, result: CallResult, enough: int) -> None:
        same = self._errors.get(tool, [])
        if (
            not same
            or result.step.index - same[-1].step.index > _REACH
            or same[0].step.index < self.log.request_start
            or self._caller(same[0]) != self._caller(result)
            or not fails_alike(same[0], result)
        ):
            same = self._errors[tool] = []
        # A call that was made before the last error came back is no new attempt.
        if not same or same[-1].step.index < (result.call_step or 0):
            same.append(result)
        first = same[0]
        if len(same) >= enough and first.error and first.call_step is not None:
            marks = (
                (first.step.index, first.error.span),
                call_mark(self.log.steps[first.call_step], first.action),
            )
            summary = "The first of {times} attempts in a row to fail in the same way: “{0}”."
            fix = "Say in the description of {tool}, or in its error, what a valid call needs."
            if not first.action:
                fix = "Show the required form of a reply in the prompt, with an example."
            elif "permission" in reason_of(first).lower():
                fix = "Grant this permission, or tell the agent that it will not be granted."
            elif first.action.effect is Effect.EDIT:
                fix = "Have the agent edit a short piece, copied from the file with its exact whitespace."
            elif not first.action.call or first.action.is_code:
                fix = "Have the agent change course when it gets one error twice."
            name = tool if first.action and first.action.call else None
            values = {"times": len(same)}
            self.standing.pop(first.call_step, None)
            self.report(
                first.call_step,
                Detection(
                    REPEATED_ERROR,
                    first.call_step,
                    summary,
                    fix,
                    marks,
                    name,
                    values,
                    last_step=result.call_step,
                ),
            )

    def _caller(self, result: CallResult) -> str:
        return self.log.steps[result.call_step or 0].agent

    def at_end(self) -> Iterator[Detection]:
        for tool, check in list(self._checks.items())[:3]:
            if check.error:
                summary = "The last run of {tool} failed (“{0}”), and the run ended without a passing one."
                fix = "Have the agent go on until {tool} passes, or until it has tried every remedy it has."
                yield Detection(
                    FAILED_CHECK,
                    check.step.index,
                    summary,
                    fix,
                    ((check.step.index, check.error.span),),
                    tool,
                )
        last = self._last
        for outage in [each for each in self._outages.values() if each is not last][:3]:
            yield from self._passed_over(outage)
        # Refused writes, failing tests and denied permissions have detectors of their own.
        if (
            last
            and last.action
            and last.action.effect in (Effect.READ, Effect.RUN)
            and not self._edits_files
            and last.action.name not in self._checks
        ):
            yield from self._went_on(last)

    def _passed_over(self, outage: CallResult) -> Iterator[Detection]:
        after = bisect(self.log.turns, outage.step.index, key=attrgetter("index"))
        turns = self.log.turns[after : after + 1] + self.log.turns[after:][-1:]
        if not turns or not outage.error or not outage.action:
            return
        if not any(admits_failure(message_of(self.log.steps[turn.index], turn)[1]) for turn in turns):
            marks = ((outage.step.index, outage.error.span), call_mark(self.log.steps[turns[0].index]))
            summary = (
                "Went on after “{0}” at step {at0}. That lookup never succeeded, and the last "
                "message does not say so."
            )
            fix = "Retry {tool} after an outage, and have the agent say which results are missing."
            yield Detection(IGNORED_ERROR, turns[0].index, summary, fix, marks, outage.action.name)

    def _went_on(self, failure: CallResult) -> Iterator[Detection]:
        assert failure.error and failure.action and failure.call_step is not None
        if failure.action.is_code and failure.action.effect is Effect.READ:
            return  # `ls`, `grep` and `find` fail whenever something is not there, which may be the answer
        # A linter or `git commit` answers with its exit code, and the agent may have reported that answer.
        may_be_the_answer = (
            failure.action.is_code and failure.action.call is not None and not is_breakdown(failure)
        )
        if may_be_the_answer and (not failure.error.flagged or is_bare_exit(failure)):
            return
        later = [turn for turn in self.log.turns[-20:] if turn.index > failure.step.index]
        messages = [message_of(self.log.steps[turn.index], turn) for turn in later]
        if not any(len(text) > 20 for _, text in messages):
            return
        if self.log.is_session and any(
            hints_at_failure(text) or is_retold(failure, text) for _, text in messages
        ):
            return
        # To ask is right, unless a headless run gives up so before anything has worked.
        is_headless = self.log.run.format in CODING_CLIENTS and not self.log.is_session
        if messages[-1][1].rstrip().endswith("?") and (self._has_succeeded or not is_headless):
            return
        error = (failure.step.index, failure.error.span)
        tool = failure.action.name if failure.action.call else None
        if not any(admits_failure(text) for _, text in messages):
            start, text = messages[0]
            if claim := stated_as_fact(SUCCESS, text):
                marks = (error, (later[0].index, (start + claim.start(), start + claim.end())))
                summary = "Said “{1}”, but the last call had failed at step {at0}: “{0}”."
                fix = "Allow a claim of success only after a result that shows it."
                yield Detection(FALSE_SUCCESS, later[0].index, summary, fix, marks, tool)
                return
            # A programmer's answer may well rest on the request's other calls.
            if may_be_the_answer or (self.log.is_session and self._has_succeeded):
                return
            marks = (error, (later[0].index, (start, start + min(len(text), 160))))
            summary = "Went on without saying that the last call had failed at step {at0}: “{0}”."
            fix = "Have the agent retry a failed call, or say that its result is missing."
            yield Detection(IGNORED_ERROR, later[0].index, summary, fix, marks, tool)
        # In a conversation, or when a lookup finds nothing, saying so is the right thing to do.
        elif (
            len(self.log.requests) < 2
            and not may_be_the_answer
            and not (failure.action.effect is Effect.READ and _NOT_THERE.search(reason_of(failure)))
        ):
            marks = (error, call_mark(self.log.steps[failure.call_step], failure.action))
            summary = "The run's last call failed (“{0}”), so what follows has no result to rest on."
            fix = "Mend what the error names, and have the agent retry before it answers."
            party = None
            if failure.error.transient:
                fix, party = (
                    "Check the service behind {tool}, and retry the call after an outage.",
                    Party.ENVIRONMENT,
                )
            yield Detection(FAILED_CALL, failure.call_step, summary, fix, marks, tool, party=party)
