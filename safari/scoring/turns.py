"""TRACER's four signals, measured one step at a time."""

import math
from array import array
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from safari.scoring.embedders import LEXICAL, load_embedder
from safari.scoring.features import FEATURE_VERSION
from safari.scoring.scale import RAW, Scale
from safari.scoring.surprisal import load_language_model, surprisal
from safari.scoring.tracer import Parameters, RunningTracer, turn_risk
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice, own_end
from safari.text.words import READ_CHARACTERS, jaccard, word_set
from safari.trajectory import Step

_SURPRISAL, _REPETITION, _AGENT_GAP, _USER_GAP = range(4)
_UNMEASURED = array("d", [math.nan] * 4)
_TEXTS_COMPARED = 3
_CALLS_COMPARED = 5
_LONGEST_WAIT = 48  # steps; a later result no longer changes its turn
_PLACEHOLDER = "(no content)"  # what Claude Code logs where a model says nothing, which is no repetition
_PLACEHOLDER_SKIPPED_SINCE = 3  # the feature version
_NO_WORDS: frozenset[str] = frozenset()


class SignalModels(Struct, frozen=True, forbid_unknown_fields=True):
    """The models that measure TRACER's signals. A profile stores them as `parts`."""

    embedder: str = LEXICAL
    surprisal_model: str | None = None  # without one, surprisal needs logprobs in the log

    def load(self) -> None:
        """Load the models now, so that a wrong name is found before any log is read."""
        load_embedder(self.embedder)
        if self.surprisal_model:
            load_language_model(self.surprisal_model)


@dataclass(slots=True)
class _Text:
    words: frozenset[str]
    vector: Any


@dataclass(slots=True)
class _Waiting:
    """A turn whose calls have not all been answered."""

    action: _Text | None
    unanswered: int
    risk: float
    results: str = ""


class TurnMeter:
    """A turn is an agent's or a user's message. Tool results feed the gap of the turn that called them."""

    def __init__(
        self, models: SignalModels, parameters: Parameters, scale: Scale = RAW, version: int = FEATURE_VERSION
    ) -> None:
        self._signals = array("d")  # four a step, NaN where there is none
        self._tracers = array("d")
        self.words = _NO_WORDS  # of the latest step's prose
        self._embedder = load_embedder(models.embedder)
        self._model = load_language_model(models.surprisal_model) if models.surprisal_model else None
        self._parameters, self._scale = parameters, scale
        self._reads_placeholder = version < _PLACEHOLDER_SKIPPED_SINCE
        self._context = ""
        self.start_afresh()

    def start_afresh(self) -> None:
        """For a new request, whose turns are not compared or pooled with earlier ones."""
        self.means = [math.nan] * 4  # of each signal so far
        self._running = RunningTracer(self._parameters)
        self._sums, self._counts = [0.0] * 4, [0] * 4
        self._texts: deque[_Text] = deque(maxlen=_TEXTS_COMPARED)
        self._calls: deque[set[int]] = deque(maxlen=_CALLS_COMPARED)
        self._waiting: dict[int, _Waiting] = {}
        self._awaiting_reply: _Text | None = None

    def add(self, step: Step, noted: StepSignals) -> None:
        self._signals += _UNMEASURED
        self.words = _NO_WORDS
        if noted.voice is Voice.AGENT:
            self._add_agent(step, noted)
        elif noted.voice is Voice.PERSON:
            self._add_user(step, noted.index)
        if step.results:
            for result in step.results:
                caller = noted.answers if result.call_step is None else result.call_step
                self._add_result(caller, step.text, result.start, result.end)
        elif noted.voice is Voice.TOOL:
            self._add_result(noted.answers, step.text, 0, len(step.text))
        self._context, waiting = step.text, self._waiting
        if noted.index - _LONGEST_WAIT in waiting:
            self._running.settle(waiting.pop(noted.index - _LONGEST_WAIT).risk)
        tracer = self._running.value([turn.risk for turn in waiting.values()] if waiting else [])
        self._tracers.append(math.nan if tracer is None else tracer)

    def skip(self) -> None:
        """Keep the place of a step that is not measured."""
        self._signals += _UNMEASURED
        self._tracers.append(math.nan)

    def tracers(self) -> NDArray[np.float64]:
        """A view of the score of each prefix."""
        return np.frombuffer(self._tracers)

    def table(self) -> NDArray[np.float64]:
        """A view of the signals, one row a step."""
        return np.frombuffer(self._signals).reshape(-1, 4)

    def _add_agent(self, step: Step, noted: StepSignals) -> None:
        index, prose, repetition = noted.index, step.prose, 0.0
        if noted.actions:
            calls = {action.signature for action in noted.actions}
            if not all(map(calls.isdisjoint, self._calls)):
                repetition = 1.0
            self._calls.append(calls)
        is_silent = prose.strip() == _PLACEHOLDER and not self._reads_placeholder
        if said := None if is_silent else self._read(prose):
            self.words, self._awaiting_reply = said.words, said
            for earlier in self._texts if repetition < 1 else ():
                if (overlap := jaccard(said.words, earlier.words)) > repetition:
                    repetition = max(repetition, overlap * self._embedder.cosine(said.vector, earlier.vector))
            # The latest goes first: it is the likeliest to be alike, which spares the others' cosines.
            self._texts.appendleft(said)
        self._record(index, _REPETITION, repetition)
        logprobs = step.logprobs
        if self._model:
            logprobs = self._model.logprobs(self._context, prose)
        if logprobs and (surprise := surprisal(logprobs)) is not None:
            self._record(index, _SURPRISAL, surprise)
        if not noted.actions:
            self._running.settle(self._risk(index))
            return
        action = self._read(step.text[len(prose) : own_end(step)]) or said
        self._waiting[index] = _Waiting(action, len(noted.actions), self._risk(index))

    def _add_user(self, step: Step, index: int) -> None:
        if not (reply := self._read(step.prose)):
            return
        self.words = reply.words
        if self._awaiting_reply:
            self._record(index, _USER_GAP, self._gap(self._awaiting_reply, reply))
            self._running.settle(self._risk(index))
            self._awaiting_reply = None

    def _add_result(self, caller: int | None, text: str, start: int, end: int) -> None:
        if caller is None or not (turn := self._waiting.get(caller)):
            return
        if turn.action and (room := READ_CHARACTERS - len(turn.results)) > 0:
            turn.results += text[start : min(end, start + room)] + "\n"
            if results := self._read(turn.results):
                self._record(caller, _AGENT_GAP, self._gap(turn.action, results))
                turn.risk = self._risk(caller)
        turn.unanswered -= 1
        if not turn.unanswered:
            self._running.settle(self._waiting.pop(caller).risk)

    def _read(self, text: str) -> _Text | None:
        words = word_set(text) if text else None
        return _Text(words, self._embedder.embed(text, words)) if words else None

    def _gap(self, first: _Text, second: _Text) -> float:
        return 1 - self._embedder.cosine(first.vector, second.vector)

    def _record(self, index: int, signal: int, value: float) -> None:
        earlier = self._signals[4 * index + signal]
        if math.isnan(earlier):
            self._counts[signal] += 1
        else:
            self._sums[signal] -= earlier
        self._signals[4 * index + signal] = value
        self._sums[signal] += value
        self.means[signal] = self._sums[signal] / self._counts[signal]

    def _risk(self, index: int) -> float:
        signals = self._signals[4 * index : 4 * index + 4]
        return turn_risk(self._scale.of_turn(signals, self.means), self._parameters)
