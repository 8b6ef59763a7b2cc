"""A crash, a limit or an outage that ended the run."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.detector import Detector, call_mark
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.readers.grading.outages import closing_notices, final_outage, is_provider_error
from safari.readers.run_fields import opening_words
from safari.signals.errors import find_error
from safari.signals.objections import is_interruption
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import line_at
from safari.trajectory import Step

HIT_LIMIT = FindingKind(
    name="hit_limit",
    title="hit a limit",
    category=Category.OTHER,
    is_harmful=False,
    party=None,
    is_ending=True,
    stability="stable",
    meaning="A limit on steps, time or tokens ended the run",
    rationale="The work was cut short",
)
CRASHED = FindingKind(
    name="crashed",
    title="crashed",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=None,
    is_ending=True,
    stability="stable",
    meaning="An error ended the run",
    rationale="The agent had no chance to finish",
)
PROVIDER_ERROR = FindingKind(
    name="provider_error",
    title="provider's error",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=Party.PROVIDER,
    is_ending=True,
    meaning="An outage, a rate limit or a refused key of the model's provider ended the run",
    rationale="The outcome says nothing about the agent",
)
TIMED_OUT = FindingKind(
    name="timed_out",
    title="timed out",
    category=Category.OTHER,
    is_harmful=False,
    party=None,
    is_ending=True,
    stability="stable",
    meaning="The harness stopped the agent when its time was up",
    rationale="The work was cut short, by the agent's pace or by a provider that did not answer",
)

_LIMIT = re.compile(
    r"\bmax(?:imum)?[ _](?:number of )?(?:turns|steps|rounds|iterations|time|tokens"
    r"|budget)\b[^\n]{0,20}(?:reached|exceeded)"
    r"|(?:reached|exceeded|hit) (?:the |its |your )?(?:max(?:imum)?[ _]\w+|(?:\w+ )?limit)"
    r"|error_max_\w+|limits? ?exceeded"
    r"|(?:step|turn|cost|token|time|message|iteration|recursion|usage|budget)[ _]limit"
    r"|context[ _](?:length|window)[ _]exceeded"
    r"|prompt is too long",
    re.IGNORECASE,
)
_STOPPED = re.compile(r"\W*(?:(?:agent|run|execution) )?(?:stopped|terminated|aborted)\b", re.IGNORECASE)
_TIME_IS_UP = re.compile(r"agent.?time.?out|\b(?:agent|run|task|execution) timed out", re.IGNORECASE)
_LONG_WAIT = 300  # seconds without a reply, which no model needs
_BUSY = 10  # turns, which show that the model was answering
_TRACEBACK = "Traceback (most recent call last)"
_CATCH_IT = "Catch this error in the harness, and let the agent retry or report it."
_RAISE_THE_LIMIT = "See what used up the limit, such as a loop or long results, before you raise it."


def _ends_a_session(last: Step) -> bool:
    """Only the client's own error does. After anything else, the user may have left or may yet go on."""
    return last.is_error and not last.results and last.role != "tool" and not is_interruption(last)


class Endings(Detector):
    kinds = (HIT_LIMIT, CRASHED, PROVIDER_ERROR, TIMED_OUT)

    def at_end(self) -> Iterator[Detection]:
        steps, run = self.log.steps, self.log.run
        if len(steps) < 2 or run.is_lost:
            return
        last = steps[-1]
        is_the_end = len(steps) >= run.scope.stop  # and not only that of an earlier request
        if outage := final_outage(steps, run.stop_reason if is_the_end else None):
            told = next((step for step in closing_notices(steps) if outage in step.text), last)
            summary = "The provider's error ended the run: {error}."
            fix = "Run it again, and have the harness wait and retry. If it lasts, check the key and quota."
            values = {"error": opening_words(outage).rstrip(".")}
            yield Detection(PROVIDER_ERROR, told.index, summary, fix, (call_mark(told),), values=values)
        elif last.role == "system" and last.is_error and _TIME_IS_UP.search(last.text, 0, 200):
            yield self._time_out(last)
        elif not self.log.is_session or _ends_a_session(last):
            yield from self._limit_or_crash(last)

    def _time_out(self, last: Step) -> Detection:
        """It is the provider's where the agent was waiting for the model, and not at work."""
        notices = list(closing_notices(self.log.steps))
        marks: tuple[Mark, ...] = (call_mark(last),)
        waited = 0.0
        work = self.log.steps[max(0, last.index - len(notices))]
        if work.results and work.time and last.time:
            waited = last.time - work.time
        if retry := next((step for step in notices[1:] if is_provider_error(step.text)), None):
            summary, marks = (
                "The time ran out while the provider was failing: “{1}”.",
                (*marks, call_mark(retry)),
            )
        elif waited > _LONG_WAIT:
            summary = f"The time ran out after {waited:,.0f} seconds without a reply from the model."
        else:
            fix = "See what used up the time, such as a loop or a command that hangs, before you allow more."
            party = Party.AGENT if work.tool_calls or len(self.log.turns) >= _BUSY else None
            return Detection(TIMED_OUT, last.index, "The time ran out: “{0}”.", fix, marks, party=party)
        fix = "Check the server that runs the model, and run it again. The prompt is not at fault."
        return Detection(TIMED_OUT, last.index, summary, fix, marks, party=Party.PROVIDER)

    def _limit_or_crash(self, last: Step) -> Iterator[Detection]:
        voice = voice_of(last)
        is_harness = voice is Voice.SYSTEM or last.is_error or _STOPPED.match(last.text)
        # An agent may speak of limits, but only a harness opens a message with one.
        limit = _LIMIT.search(last.text, 0, 2000) if is_harness else _LIMIT.match(last.text)
        if limit:
            mark = (last.index, line_at(last.text, limit.start(), 80))
            yield Detection(
                HIT_LIMIT, last.index, "The run ended at a limit: “{0}”.", _RAISE_THE_LIMIT, (mark,)
            )
        elif voice is not Voice.PERSON and (crashes := list(self._crash(last, voice))):
            yield from crashes
        elif reason := self.log.run.stop_reason:
            is_limit = re.search("max|limit|too.many|exceed|time|context", reason, re.IGNORECASE)
            kind, fix = (HIT_LIMIT, _RAISE_THE_LIMIT) if is_limit else (CRASHED, _CATCH_IT)
            summary = "The log says that the run was cut short here: {reason}."
            values = {"reason": reason.partition("\n")[0]}
            yield Detection(kind, last.index, summary, fix, (call_mark(last),), values=values)

    def _crash(self, last: Step, voice: Voice) -> Iterator[Detection]:
        text = last.text
        start = 0 if last.is_error or voice is Voice.TOOL else last.text.find(_TRACEBACK)
        is_quoted = start > 0 and text.count("```", 0, start) % 2 == 1
        has_failed = last.is_error or _TRACEBACK in text
        if start < 0 or is_quoted or not has_failed or not text.strip():
            return
        if found := find_error(text, start, len(text), flagged=True, exit_code=None, shows_file=False):
            summary = "The run ended on an error: “{0}”."
            fix = _CATCH_IT
            if voice is Voice.TOOL:
                fix = (
                    "Give the agent another turn after a failed call: find the limit or crash that "
                    "ended the run."
                )
            yield Detection(CRASHED, last.index, summary, fix, ((last.index, found[0]),))
