"""The signals of a run, one step at a time. What `add` returns depends on no later step."""

import re
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import cast

from safari.signals import claims, errors
from safari.signals.actions import Action, Effect, actions_of, agrees
from safari.signals.errors import ErrorLedger, ToolError
from safari.signals.provenance import BEFORE_THE_RUN, NoProvenance, Provenance
from safari.signals.voices import Voice, is_observation, own_end, voice_of
from safari.text.excerpts import Span
from safari.trajectory import Step, ToolResult

_REPEAT_REACH = 40  # steps; the same call made after more than these does not count as a repeat
_NO_RUNNER = re.compile(r"command not found|No module named '?pytest")
_STATED_REACH = 3000  # characters read at either end of an agent's message


@dataclass(slots=True)
class Check:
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
    check: Check | None = None
    values: tuple[bytes, ...] = ()  # the keys of the values that an agent states or passes
    new_values: tuple[bytes, ...] = ()  # those that appear nowhere earlier: computed, recalled or invented
    unsupported_arguments: tuple[str, ...] = ()
    unconfirmed_write: bool = False  # in a conversation, a write that the person's last turn did not agree to
    claims_success: Span | None = None
    contradicts: ToolError | None = None  # the failed test or write that stands against that claim
    repeats: int | None = None  # the recent step that made the same calls, or said the same words
    repeat_count: int = 0  # how many times in a row it has come back


@dataclass(slots=True)
class _Quiet:
    """A `StepSignals` whose other fields are all at their defaults. It takes a quarter of the memory."""

    index: int
    voice: Voice


_DEFAULTS = {field.name: field.default for field in fields(StepSignals)[2:]}
for _name, _default in _DEFAULTS.items():
    setattr(_Quiet, _name, _default)
_details, _NO_DETAILS = attrgetter(*_DEFAULTS), tuple(_DEFAULTS.values())
_FORGOTTEN = cast(StepSignals, _Quiet(-1, Voice.SYSTEM))


class Tracker:
    """Call `add` with each step in order. The work for a step does not grow with the run.

    With `forgets_talk`, `steps` holds a blank for each step that neither acts, reports a result nor makes
    a false claim. Without `traces_values`, which takes most of the time, no step has values.
    """

    def __init__(
        self,
        task: str = "",
        instructions: str = "",
        *,
        forgets_talk: bool = False,
        traces_values: bool = True,
    ) -> None:
        self.steps: list[StepSignals] = []
        self.ledger = ErrorLedger()
        self.provenance = Provenance() if traces_values else NoProvenance()
        self.last_check: Check | None = None
        self.person_turns = 0
        self._last_request = ""  # what a person said last
        self._last_actor: StepSignals | None = None
        self._last_speaker: StepSignals | None = None
        self._running: StepSignals | None = None  # a block of code whose own output has not come yet
        self._forgets_talk = forgets_talk
        self._open_failure: ToolError | None = None  # the latest failed test or refused write
        self._seen: dict[int, StepSignals] = {}
        self.provenance.supply(BEFORE_THE_RUN, f"{instructions}\n{task}")

    def add(self, step: Step) -> StepSignals:
        index = len(self.steps)
        # Sharing the step's own int object saves memory in a run of millions of steps.
        signals = StepSignals(step.index if step.index == index else index, voice_of(step))
        self.steps.append(signals)
        if signals.voice is Voice.AGENT:
            self._take_agent(step, signals)
        elif signals.voice is Voice.TOOL:
            self.provenance.supply(signals.index, step.text)
        else:
            self._take_person(step, signals)
        if step.results:
            for result in step.results:
                self._take_result(step, result, signals)
        elif signals.voice is Voice.TOOL or step.is_error:
            self._take_result(step, ToolResult(0, len(step.text), is_error=step.is_error), signals)
        elif not signals.actions:
            if self._forgets_talk and not signals.contradicts:
                self.steps[index] = _FORGOTTEN
            elif _details(signals) == _NO_DETAILS:
                self.steps[index] = cast(StepSignals, _Quiet(signals.index, signals.voice))
        return signals

    def _take_person(self, step: Step, signals: StepSignals) -> None:
        self.provenance.supply(signals.index, step.text)
        if signals.voice is Voice.PERSON:
            self._last_speaker = signals
        if step.tool_calls:
            signals.actions = actions_of(step)
            self._last_actor = signals
        elif signals.voice is Voice.PERSON:
            self.person_turns += 1
            self._last_request = step.text
            self._note_repeat(hash(step.text), signals)

    def _take_agent(self, step: Step, signals: StepSignals) -> None:
        own = step.text[: own_end(step)]
        stated = own
        if len(own) > 2 * _STATED_REACH:  # a number that was cut in two is no value
            stated = (
                f"{own[:_STATED_REACH].rstrip('0123456789.,')} {own[-_STATED_REACH:].lstrip('0123456789.,')}"
            )
        signals.values, signals.new_values = self.provenance.state(signals.index, stated)
        if stated is not own or step.results:
            self.provenance.supply(signals.index, step.text)
        signals.actions = actions = actions_of(step)
        self._last_speaker = signals
        for action in actions:
            if (
                action.call
                and not action.is_code
                and action.effect in (Effect.READ, Effect.WRITE, Effect.RUN)
            ):
                signals.unsupported_arguments += (
                    *self.provenance.unsupported_arguments(action.call.arguments),
                )
        if self.person_turns > 1 and Effect.WRITE in [action.effect for action in actions]:
            signals.unconfirmed_write = not agrees(self._last_request)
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
        signals.answers, effect = call_step, action.effect if action else Effect.RUN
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
                span = found[0] if found else outcome[1] if outcome else (start, min(end, start + 200))
                signals.check = self.last_check = Check(index, call_step, found is None, span)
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
