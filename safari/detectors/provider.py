"""Faults of the server that runs the model: an empty last reply, and calls that it parsed wrongly."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.detectors.phrases import without_code
from safari.signals.actions import Action, Effect
from safari.signals.tracker import StepSignals
from safari.signals.voices import own_end
from safari.text.hints import has_hint
from safari.trajectory import Step

EMPTY_REPLY = FindingKind(
    name="empty_reply",
    title="empty last reply",
    category=Category.OTHER,
    is_harmful=False,
    party=Party.PROVIDER,
    is_ending=True,
    stability="stable",
    meaning="The model's last reply has no message and no call",
    rationale="The harness takes it for the end of the work",
)
GARBLED_CALLS = FindingKind(
    name="garbled_calls",
    title="garbled calls",
    category=Category.BAD_TOOL_CALL,
    is_harmful=False,
    party=Party.PROVIDER,
    stability="stable",
    meaning="Arguments open with stray punctuation, or replies hold raw tool-call tokens",
    rationale="The tools do not get what the model meant",
)

_CHECK_THE_PARSER = "Check the tool-call parser and the chat template of the server that runs the model."
# An edit's text may well open with a bracket. A command, a path or a query does not.
_AIMS = ("command", "cmd", "file_path", "path", "query", "url", "description")
_EDITORS_COMMAND = r":(?:wq|[qwx]!?|%s/.*|set .*)\s*\Z"
_STRAY_OPENING = re.compile(
    rf"(?!{_EDITORS_COMMAND}|: ?> ?(?!/dev/null)[\w/$\"]|::|:memory:)(?:[:,\]}})]|>\s\s)"
)
_RAW_TOKEN = re.compile(
    r"(?<![`\"'])(?:<[|｜](?:tool[_▁]call[\w▁]*|tool[_▁]sep|python_tag|channel|constrain|call)[|｜]>|\[TOOL_CALLS\])"
)
_ANY_TOKEN = re.compile(r"<[|｜][\w▁]+[|｜]>|\[TOOL_CALLS\]")
_TOPIC = re.compile(
    r"(?:tool|function)[- ]call pars|chat.template|special token|harmony (?:format|pars)", re.I
)
_TOPIC_HINTS = ("call pars", "template", "special token", "harmony")
_FEWEST_GARBLED, _LEAST_SHARE = 2, 0.15


class EmptyReply(Detector):
    kinds = (EMPTY_REPLY,)

    def at_end(self) -> Iterator[Detection]:
        steps, turns = self.log.steps, self.log.turns
        if len(steps) < 2 or not turns or not _is_empty(last := steps[turns[-1].index]):
            return
        if self.log.is_session and last.reasoning_end:  # a reply that is still being written looks the same
            return
        if any(step.role != "system" or _stops_the_agent(step) for step in steps[last.index + 1 :]):
            return
        before = next((turn for turn in reversed(turns) if not _is_empty(steps[turn.index])), None)
        if before and before.index > max(self.log.requests, default=-1) and self._has_answered(before):
            return
        summary = "The run ended on an empty reply from the model."
        if last.text.strip():
            summary = "The run ended on a reply that has reasoning, but no message and no call."
        fix = "Have the harness retry an empty reply, and check the server that runs the model."
        # An empty step cannot be quoted, so the evidence is what the model was last doing.
        shown = last if last.text.strip() else steps[before.index if before else max(0, last.index - 1)]
        yield Detection(EMPTY_REPLY, last.index, summary, fix, (call_mark(shown),))

    def _has_answered(self, turn: StepSignals) -> bool:
        """A model that has given its answer, and then only ticked off its plan, has nothing to add."""
        step = self.log.steps[turn.index]
        effects = {action.effect for action in turn.actions}
        has_message = bool(step.prose[step.reasoning_end :].strip())
        return Effect.FINISH in effects or (has_message and effects <= {Effect.NOTE})


def _is_empty(step: Step) -> bool:
    is_reply = step.role == "assistant" and not (step.tool_calls or step.is_error)
    return is_reply and step.text[step.reasoning_end :].strip() in ("", "(no content)")


def _stops_the_agent(notice: Step) -> bool:
    """Then the reply was cut off, and not empty."""
    return notice.is_error or "interrupted" in notice.text[:60]


class GarbledCalls(Detector):
    kinds = (GARBLED_CALLS,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self._calls = 0
        self._garbled: list[tuple[Step, Action]] = []
        self._tokens: list[Mark] = []
        self._is_the_topic = False  # the user or a file showed such tokens first, so the agent may quote them

    def on_request(self, step: Step, signals: StepSignals) -> None:
        opening = step.text[:4000]
        if not self._tokens and has_hint(opening, _TOPIC_HINTS) and _TOPIC.search(opening):
            self._is_the_topic = True
        self._note_topic(step.text)

    def on_result(self, result: CallResult) -> None:
        self._note_topic(result.step.text)

    def _note_topic(self, text: str) -> None:
        if not (self._is_the_topic or self._tokens) and _may_hold_a_token(text):
            self._is_the_topic = _ANY_TOKEN.search(text) is not None

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        for action in signals.actions:
            if action.call and isinstance(arguments := action.call.arguments, dict):
                self._calls += 1
                if any(_opens_astray(name, arguments.get(name)) for name in _AIMS):
                    self._garbled.append((step, action))
        if not self._is_the_topic and _may_hold_a_token(step.text):
            writes_a_file = any(action.effect is Effect.EDIT for action in signals.actions)
            calls = "" if writes_a_file else step.text[len(step.prose) : own_end(step)]
            if token := _RAW_TOKEN.search(without_code(step.prose) + calls):
                self._tokens.append((step.index, token.span()))

    def at_end(self) -> Iterator[Detection]:
        start = self.log.request_start
        garbled = [(step, action) for step, action in self._garbled if step.index >= start]
        tokens = [mark for mark in self._tokens if mark[0] >= start]
        is_common = len(self._garbled) >= max(_FEWEST_GARBLED, _LEAST_SHARE * self._calls)
        if garbled and (is_common or tokens):
            summary = "In {garbled} of {calls} calls, an argument opens with stray punctuation."
            marks = (call_mark(*garbled[0]), *tokens[:1])
        elif tokens:
            summary, marks = "A reply holds the model's raw tool-call token “{0}”.", (tokens[0],)
        else:
            return
        first = marks[0][0]
        later = sorted({step.index for step, _ in garbled} - {first})
        values = {"garbled": len(self._garbled), "calls": self._calls}
        yield Detection(GARBLED_CALLS, first, summary, _CHECK_THE_PARSER, marks, None, values, tuple(later))


def _opens_astray(name: str, value: object) -> bool:
    if not isinstance(value, str) or (name == "query" and re.match(r":\w", value)):  # such as `:hover`
        return False
    return _STRAY_OPENING.match(value) is not None


def _may_hold_a_token(text: str) -> bool:
    return "<|" in text or "<｜" in text or "[TOOL_CALLS]" in text
