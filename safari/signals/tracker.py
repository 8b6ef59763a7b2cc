"""The signals of a run, one step at a time. What `add` returns depends on no later step."""

import re
from dataclasses import dataclass

from safari.signals import claims, errors
from safari.signals.actions import Action, Effect, actions_of
from safari.signals.errors import ErrorLedger, ToolError
from safari.signals.voices import Voice, is_observation, own_end, voice_of
from safari.text.excerpts import Span
from safari.trajectory import Step, ToolResult

_REPEAT_REACH = 40  # steps; the same call made after more than these does not count as a repeat
_NO_RUNNER = re.compile(r"command not found|No module named '?pytest")


@dataclass(slots=True)
class SuiteOutcome:
    """A run of tests."""

    step: int
    call_step: int | None
    passed: bool
    span: Span


@dataclass(slots=True)
class StepSignals:
    index: int
    voice: Voice
    actions: tuple[Action, ...] = ()
    errors: tuple[ToolError, ...] = ()  # in this step's results; failed tests are among them
    repaired: tuple[ToolError, ...] = ()  # earlier errors that this step's results make up for
    answers: int | None = None  # the step whose call this one's results answer
    empty_result: bool = False  # a search or a program returned nothing
    check: SuiteOutcome | None = None
    claims_success: Span | None = None
    contradicts: ToolError | None = None  # the failed test or write that stands against that claim
    repeats: int | None = None  # the recent step that made the same calls, or said the same words
    repeat_count: int = 0  # how many times in a row it has come back


class Tracker:
    """Call `add` with each step in order. The work for a step does not grow with the run."""

    def __init__(self) -> None:
        self.steps: list[StepSignals] = []
        self.ledger = ErrorLedger()
        self.person_turns = 0
        self._last_actor: StepSignals | None = None
        self._last_speaker: StepSignals | None = None
        self._running: StepSignals | None = None  # a block of code whose own output has not come yet
        self._open_failure: ToolError | None = None  # the latest failed test or refused write
        self._seen: dict[int, StepSignals] = {}

    def add(self, step: Step) -> StepSignals:
        signals = StepSignals(len(self.steps), voice_of(step))
        self.steps.append(signals)
        if signals.voice is Voice.AGENT:
            self._take_agent(step, signals)
        elif signals.voice is not Voice.TOOL:
            self._take_person(step, signals)
        if step.results:
            for result in step.results:
                self._take_result(step, result, signals)
        elif signals.voice is Voice.TOOL or step.is_error:
            self._take_result(step, ToolResult(0, len(step.text), is_error=step.is_error), signals)
        return signals

    def _take_person(self, step: Step, signals: StepSignals) -> None:
        if signals.voice is Voice.PERSON:
            self._last_speaker = signals
        if step.tool_calls:
            signals.actions = actions_of(step)
            self._last_actor = signals
        elif signals.voice is Voice.PERSON:
            self.person_turns += 1
            self._note_repeat(hash(step.text), signals)

    def _take_agent(self, step: Step, signals: StepSignals) -> None:
        own = step.text[: own_end(step)]
        signals.actions = actions = actions_of(step)
        self._last_speaker = signals
        if actions:
            self._last_actor = signals
            if not step.tool_calls:
                self._running = signals
            self._note_repeat(hash(tuple([action.signature for action in actions])), signals)
        elif len(own) > 40:
            self._note_repeat(hash(own), signals)
        if not actions or actions[0].effect in (Effect.FINISH, Effect.HANDOFF, Effect.RUN):
            self._take_words(own if actions and actions[0].effect is Effect.FINISH else step.prose, signals)

    def _take_words(self, words: str, signals: StepSignals) -> None:
        signals.claims_success = claims.success_claim(words)
        if signals.claims_success and self._open_failure and self._open_failure.repaired_at is None:
            signals.contradicts = self._open_failure

    def _note_repeat(self, signature: int, signals: StepSignals) -> None:
        earlier = self._seen.get(signature)
        if earlier and signals.index - earlier.index <= _REPEAT_REACH:
            signals.repeats, signals.repeat_count = earlier.index, earlier.repeat_count + 1
        self._seen[signature] = signals
        if len(self._seen) > 25 * _REPEAT_REACH:
            oldest = signals.index - _REPEAT_REACH
            self._seen = {key: seen for key, seen in self._seen.items() if seen.index >= oldest}

    def _caller(self, step: Step, result: ToolResult, index: int) -> tuple[int | None, Action | None]:
        if result.call_step is not None and 0 <= result.call_step <= index:
            actor = self.steps[result.call_step]
        elif self._last_actor and index - self._last_actor.index <= 3:
            actor = self._last_actor
        else:
            return None, None
        if not actor.actions:
            return result.call_step, None
        # Code that asked another agent gets its output once that agent has finished.
        if (
            self._running
            and actor.actions[0].effect is Effect.FINISH
            and (step.role == "system" or is_observation(step))
        ):
            actor = self._running
        if actor is self._running:
            self._running, self._last_actor = None, actor
        if len(actor.actions) > 1:
            for action in actor.actions[:64]:
                call = action.call
                if call and call.id == result.call_id and call.result_step in (index, None):
                    return actor.index, action
        return actor.index, actor.actions[0]

    def _blame_words(self, step: Step, error: ToolError) -> None:
        """An error straight after words alone is about those words: a reply that could not be parsed."""
        speaker = self._last_speaker
        if not speaker or speaker.voice is not Voice.AGENT or speaker.actions:
            return
        if 0 < error.step - speaker.index <= 2 and (step.role == "system" or is_observation(step)):
            error.call_step, error.action = speaker.index, None

    def _take_result(self, step: Step, result: ToolResult, signals: StepSignals) -> None:
        text, start, end, index = step.text, result.start, result.end, signals.index
        call_step, action = self._caller(step, result, index)
        signals.answers = call_step
        effect = action.effect if action else Effect.RUN
        flagged = result.is_error or (step.is_error and len(step.results) <= 1)
        shows_file = effect in (Effect.READ, Effect.EDIT, Effect.NOTE)
        found = errors.find_error(
            text, start, end, flagged=flagged, exit_code=result.exit_code, shows_file=shows_file
        )
        could_not_start = found and effect is Effect.TEST and _NO_RUNNER.search(text, *found[0])
        if not could_not_start and (effect is Effect.TEST or action is None):
            outcome = claims.outcome_of_tests(text, start, end)
            if outcome and not outcome[0]:
                found = outcome[1], bool(found and found[1])
            if outcome or effect is Effect.TEST:
                telling_line = outcome[1] if outcome else (start, min(end, start + 200))
                span = found[0] if found else telling_line
                signals.check = SuiteOutcome(index, call_step, found is None, span)
        if found:
            transient = effect is not Effect.TEST and errors.is_transient(text[found[0][0] : found[0][1]])
            error = ToolError(index, found[0], call_step, action, found[1], transient)
            if result.call_step is None and not transient and not signals.check:
                self._blame_words(step, error)
            self.ledger.failed(error)
            signals.errors += (error,)
            if signals.check or effect is Effect.WRITE:
                self._open_failure = error
            return
        signals.repaired += self.ledger.succeeded(index, action)
        if effect is Effect.WRITE and self._open_failure and not self.steps[self._open_failure.step].check:
            self._open_failure = None  # a claim that follows may well be about this write
        if effect in (Effect.READ, Effect.RUN) and errors.is_empty(text, start, end):
            signals.empty_result = True
