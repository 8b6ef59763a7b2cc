"""The features of every prefix of a run, measured one step at a time."""

import re
from array import array
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from safari.detectors.detector import RunSoFar
from safari.detectors.registry import OWN_DETECTORS
from safari.detectors.scan import Scanner
from safari.scoring.closing import Closing
from safari.scoring.counted_findings import CountedFindings
from safari.scoring.features import (
    FEATURE_VERSION,
    FEATURES,
    FINDINGS_SINCE,
    REQUESTS_SINCE,
    UNFINISHED_KINDS,
    Kind,
)
from safari.scoring.provenance import Provenance
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels, TurnMeter
from safari.signals.actions import Effect
from safari.signals.requests import requests_of
from safari.signals.tracker import StepSignals, Tracker
from safari.signals.voices import Voice, own_end
from safari.text.words import READ_CHARACTERS, word_set, words
from safari.trajectory import Run, Step

_DOUBT = frozenset(
    {"but", "however", "wait", "actually", "hmm", "maybe", "perhaps", "probably", "might", "seems", "unless",
     "instead"}
)  # fmt: skip
_PUSHBACK = frozenset(
    {"actually", "instead", "but", "still", "wrong", "again", "frustrated", "frustrating", "disappointed",
     "disappointing", "annoyed", "upset", "unacceptable"}
)  # fmt: skip
_REFUSAL = re.compile(r"\b(?:cannot|can't|could not|unable|failed|not found|denied|not allowed)\b")
_SHORT_RESULT = 300  # in a longer one, such words are more likely content than a refusal
_REASONING_READ = 10_000
_CODING_PACE = 0.15  # coding takes more steps, text and writes than a conversation, so each counts for less
_MOST_TERMS = 100_000


@dataclass(frozen=True)
class Measured:
    """One row a step. A row depends on no later step, with two exceptions.

    A call's gap awaits its results, and how a request ended counts only in its last row.
    """

    features: NDArray[np.float32]  # in the order of FEATURES, NaN where unavailable
    signals: NDArray[np.float64]  # in the order of SIGNAL_NAMES, likewise
    tracers: NDArray[np.float64]  # NaN before the first turn
    terms: dict[str, int]  # the step at which each word or tool first appears
    parts: tuple[slice, ...] = ()  # the rows of each request

    def part(self, rows: slice) -> "Measured":
        terms = {term: max(0, step - rows.start) for term, step in self.terms.items() if step < rows.stop}
        features = self.features[rows]
        return Measured(features, self.signals[rows], self.tracers[rows], terms, (slice(0, len(features)),))


class Meter:
    """It measures as the given feature version did. Features that this version lacks may stay at 0."""

    def __init__(
        self, run: Run, turns: TurnMeter, *, with_terms: bool, version: int = FEATURE_VERSION
    ) -> None:
        self.tracker = Tracker()
        self.turns = turns
        self.findings = CountedFindings()
        self._provenance = Provenance(run)
        self.scanner: Scanner | None = None
        self._closing: Closing | None = None
        if version >= FINDINGS_SINCE:
            # No plugin's detector runs here: a stored profile must give the same risks on every machine.
            closing = [self._new_closing] if version >= REQUESTS_SINCE else []
            self.scanner = Scanner(run, self.tracker, [*OWN_DETECTORS, *closing])
        self.requests = requests_of(run) if version >= REQUESTS_SINCE else []
        self._later_starts = {request.start for request in self.requests[1:]}
        self._starts = [run.scope.start]  # of the requests so far. Earlier steps are only background
        self._rows = array("f")
        self._counts = {feature.name: 0.0 for feature in FEATURES if feature.kind is not Kind.MEAN}
        self._terms: dict[str, int] = {}
        self._with_terms = with_terms
        self._knows_task = bool(run.task)
        self._pace = 1.0  # what a step counts for: less once the run has turned out to be coding
        self._earlier_errors = 0
        self._last_write = 0
        self._failed_calls: set[int] = set()  # the steps whose calls met an error or a refusal
        self._setbacks: set[str] = set()  # the tools whose latest answer was an error or a refusal
        self._bad_answers: set[int] = set()  # a hash of each such call with its answer

    def _new_closing(self, log: RunSoFar) -> Closing:
        self._closing = Closing(log)
        return self._closing

    @property
    def _first(self) -> int:
        return self._starts[-1]

    def opens_request(self, step: Step) -> bool:
        return step.index in self._later_starts

    def add(self, step: Step) -> StepSignals:
        if self.opens_request(step):
            self._next_request(step.index)
        elif step.index - 1 in self.findings.endings:
            self._reopen()
        if step.index < self._first:
            return self._add_background(step)
        noted, counts, last_write = self.tracker.add(step), self._counts, self._last_write
        self.turns.add(step, noted)
        if noted.actions:
            self._add_actions(noted)
        counts["length"] += self._pace
        if noted.voice is Voice.AGENT:
            self._add_agent(step, noted, last_write)
        elif noted.voice is Voice.PERSON and self.tracker.person_turns > 1:
            counts["pushback"] += not _PUSHBACK.isdisjoint(self.turns.words)
        elif noted.voice is Voice.TOOL:
            counts["tool_output"] += len(step.text) * self._pace
        # A log that leaves out the task would make every value from it look invented.
        if self._provenance.add(step, noted) and (self._knows_task or self.tracker.person_turns):
            counts["unsupported_arguments"] += 1
        if noted.answers is not None:
            self._add_answer(step, noted, self.tracker.steps[noted.answers])
        counts["unrepaired_errors"] = max(0, self.tracker.ledger.unrepaired - self._earlier_errors)
        if self.scanner:
            self._scan(self.scanner, step, noted)
        if self._with_terms and len(self._terms) < _MOST_TERMS:
            self._add_terms(step, noted)
        self._rows.fromlist([*counts.values(), *self.turns.means])
        return noted

    def _add_background(self, step: Step) -> StepSignals:
        """It can be the source of a value or a permission, and counts for nothing itself."""
        noted = self.tracker.add(step)
        self._provenance.add(step, noted)
        if self.scanner:
            self.scanner.add(step, noted)
        if any(action.is_code for action in noted.actions):
            self._counts["coding"], self._pace = True, _CODING_PACE
        self._earlier_errors = self.tracker.ledger.unrepaired
        self.turns.skip()
        self._rows.fromlist([*self._counts.values(), *self.turns.means])
        return noted

    def _next_request(self, start: int) -> None:
        if start > self._first:
            self.close(is_last=False)
            self._starts.append(start)
            self._counts.update(dict.fromkeys(self._counts.keys() - {"coding"}, 0.0))
            self._earlier_errors = self.tracker.ledger.unrepaired
            self._setbacks.clear()
            self._bad_answers.clear()
            self.turns.start_afresh()
        if self.scanner:
            self.scanner.end_request()

    def close(self, *, is_last: bool = True) -> None:
        """Count how the request ended, in the latest row. A further step of the same request undoes this."""
        if not (self.scanner and self._closing and self._closing.has_stopped):
            return
        run, last = self.scanner.log.run, len(self.tracker.steps) - 1
        # As in `investigate`, an earlier request's ending is a finding only if an error cut it short.
        has_ending = is_last and (run.scope.stop >= len(run.steps) or bool(run.stop_reason))
        found = self.scanner.at_end() if has_ending else []
        endings = [each for each in found if each.kind.name in UNFINISHED_KINDS]
        self.findings.endings[last] = endings
        counts = self._closing.counts() if self._counts["coding"] else {}
        self._rewrite_last_row(counts | {"unfinished": bool(endings)})

    def _reopen(self) -> None:
        del self.findings.endings[len(self.tracker.steps) - 1]
        self._rewrite_last_row({})

    def _rewrite_last_row(self, changes: dict[str, float]) -> None:
        for place, count in enumerate((self._counts | changes).values(), -len(FEATURES)):
            self._rows[place] = count

    def measured(self) -> Measured:
        """Views, not copies: no step can be added while they are kept."""
        features = np.frombuffer(self._rows, dtype=np.float32).reshape(-1, len(FEATURES))
        parts = tuple(map(slice, self._starts, [*self._starts[1:], len(features)]))
        return Measured(features, self.turns.table(), self.turns.tracers(), self._terms, parts)

    def _scan(self, scanner: Scanner, step: Step, noted: StepSignals) -> None:
        scanner.add(step, noted)
        if self._closing and self._counts["coding"] and noted.answers is not None:
            self._counts["open_plan"] = self._closing.has_open_plan
        if self.findings.update(
            (each for each in scanner.standing() if each.step >= self._first), step.index
        ):
            standing = self.findings.standing
            harmful = sum(each.kind.is_harmful for each in standing)
            self._counts["harmful_findings"], self._counts["other_findings"] = (
                harmful,
                len(standing) - harmful,
            )

    def _add_agent(self, step: Step, noted: StepSignals, last_write: int) -> None:
        counts, prose = self._counts, step.prose
        counts["output"] += own_end(step) * self._pace
        if noted.actions and (len(prose) > READ_CHARACTERS or not _DOUBT.isdisjoint(self.turns.words)):
            counts["second_thoughts"] += sum(map(_DOUBT.__contains__, words(prose[:_REASONING_READ])))
        counts["parallel_calls"] += len(noted.actions) > 1
        # Running the same thing again after a change is a check, and one retry of a failure is no loop.
        if noted.repeats is not None and noted.repeats >= max(last_write, self._first):
            counts["repeats"] += noted.repeat_count > 1 or noted.repeats not in self._failed_calls
        counts["false_claims"] += noted.contradicts is not None

    def _add_actions(self, noted: StepSignals) -> None:
        counts = self._counts
        for action in noted.actions:
            if action.is_code:
                counts["coding"], self._pace = True, _CODING_PACE
            if action.effect is Effect.WRITE or action.effect is Effect.EDIT:
                counts["writes"] += self._pace
                counts["early_handoff"], self._last_write = False, noted.index
            elif action.effect is Effect.HANDOFF:
                counts["gave_up"] = bool(self._setbacks)
                counts["early_handoff"] = not (counts["writes"] or self._setbacks)

    def _add_answer(self, step: Step, noted: StepSignals, caller: StepSignals) -> None:
        if not caller.actions:
            return
        action = caller.actions[0]
        tool = (step.results[-1].name if step.results else None) or action.name
        is_bad = bool(noted.errors) or (
            not action.is_code and len(step.text) < _SHORT_RESULT and _REFUSAL.search(step.text.lower())
        )
        if is_bad:
            self._setbacks.add(tool)
            self._failed_calls.add(caller.index)
            answer = hash((action.signature, step.text))
            self._counts["futile_retries"] += answer in self._bad_answers
            self._bad_answers.add(answer)
        else:
            self._setbacks.discard(tool)
        self._counts["setbacks"] = len(self._setbacks)

    def _add_terms(self, step: Step, noted: StepSignals) -> None:
        found = word_set(step.text) if noted.voice is Voice.TOOL else self.turns.words
        prefix, terms = f"{noted.voice}:", self._terms
        for word in found:
            terms.setdefault(prefix + word, noted.index)
        for action in noted.actions:
            terms.setdefault(f"call:{action.name}", noted.index)


def measure(run: Run, models: SignalModels, *, with_terms: bool) -> Measured:
    """With TRACER as the paper sets it."""
    meter = Meter(run, TurnMeter(models, Parameters()), with_terms=with_terms)
    for step in run.steps[: run.scope.stop]:
        meter.add(step)
    meter.close()
    return meter.measured()
