"""A crash or a limit that ended the run."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.detectors.detector import Detector, call_mark
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.signals.errors import find_error
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import line_at
from safari.trajectory import Step

HIT_LIMIT = FindingKind(
    name="hit_limit",
    title="hit a limit",
    category=Category.OTHER,
    is_harmful=False,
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
    is_ending=True,
    stability="stable",
    meaning="An error ended the run",
    rationale="The agent had no chance to finish",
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
_TRACEBACK = "Traceback (most recent call last)"
_CATCH_IT = "Catch this error in the harness, and let the agent retry or report it."
_RAISE_THE_LIMIT = "See what used up the limit, such as a loop or long results, before you raise it."


class Endings(Detector):
    kinds = (HIT_LIMIT, CRASHED)

    def at_end(self) -> Iterator[Detection]:
        if len(self.log.steps) < 2:
            return
        last = self.log.steps[-1]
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
