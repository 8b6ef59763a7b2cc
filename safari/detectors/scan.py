"""Taking a run's steps through all the detectors."""

import re
from collections.abc import Iterator
from functools import cache

from safari.answers.findings import Finding
from safari.detectors.access import Access
from safari.detectors.coding import CODING_DETECTORS
from safari.detectors.counts import Counts
from safari.detectors.detector import Detector, Result, RunSoFar
from safari.detectors.endings import Endings
from safari.detectors.failures import Failures
from safari.detectors.figures import Figures
from safari.detectors.finding import Detection
from safari.detectors.grounding import Grounding
from safari.detectors.identifiers import Identifiers
from safari.detectors.loops import Loops
from safari.detectors.regressions import Regressions
from safari.detectors.writes import Writes
from safari.masking import DEFAULT_MASK, Mask
from safari.signals.actions import Action, Effect
from safari.signals.errors import ToolError
from safari.signals.tracker import StepSignals, Tracker
from safari.signals.voices import Voice
from safari.trajectory import Run, Step, ToolResult

DETECTORS: tuple[type[Detector], ...] = (
    Figures,
    Identifiers,
    Counts,
    Writes,
    Grounding,
    Failures,
    Regressions,
    Loops,
    Access,
    Endings,
    *CODING_DETECTORS,
)

_REFUSED = re.compile(
    r'\s*\{[^{\[]*"(?:(?:status|state|result|outcome)": ?"(rejected|declined|denied|refused|failed)"'
    r'|(?:ok|success)": ?false)',
    re.IGNORECASE,
)


class Scanner:
    """Call `add` with each step in order, once `tracker` has taken it."""

    def __init__(self, run: Run, tracker: Tracker) -> None:
        self.log, self.tracker = RunSoFar(run), tracker
        self._detectors = [kind(self.log) for kind in DETECTORS]
        self._on_request, self._on_turn, self._on_result = (
            [getattr(each, event) for each in self._detectors if event in vars(type(each))]
            for event in ("on_request", "on_turn", "on_result")
        )

    def add(self, step: Step, signals: StepSignals) -> None:
        self.log.steps.append(step)
        if signals.voice is Voice.AGENT:
            self.log.turns.append(signals)
            for listen in self._on_turn:
                listen(step, signals)
        elif signals.voice is Voice.PERSON and not signals.actions:
            self.log.requests.append(step.index)
            for listen in self._on_request:
                listen(step, signals)
        if step.results or signals.voice is Voice.TOOL:
            self.log.has_results = True
            for result in self._results(step, signals):
                for listen in self._on_result:
                    listen(result)

    def standing(self) -> list[Detection]:
        """What the steps so far show, whether or not more follow."""
        return [detection for each in self._detectors for detection in each.standing.values()]

    def at_end(self) -> list[Detection]:
        """All that the log shows if the run stops here, in the order of the run, a kind once for a step."""
        found = [*self.standing(), *(detection for each in self._detectors for detection in each.at_end())]
        # A loop of failing calls is a repeated error too, and is told once.
        told = {(each.tool, each.marks[0][0]) for each in found if each.kind == "loop"}
        found = [
            each for each in found if each.kind != "repeated_error" or (each.tool, each.step) not in told
        ]
        distinct = {(detection.step, detection.kind): detection for detection in reversed(found)}
        return [distinct[key] for key in sorted(distinct)]

    def _results(self, step: Step, signals: StepSignals) -> Iterator[Result]:
        for own in step.results or (ToolResult(0, len(step.text)),):
            call_step = signals.answers if own.call_step is None else own.call_step
            errors = (error for error in signals.errors if own.start <= error.span[0] <= own.end)
            error = next(errors, None) if signals.errors else None
            action = self._action(call_step, own)
            if not error and action and action.effect is Effect.WRITE:
                error = _refusal(step, own, call_step, action)
            yield Result(step, own.start, own.end, call_step, action, error)

    def _action(self, call_step: int | None, result: ToolResult) -> Action | None:
        is_known = call_step is not None and 0 <= call_step < len(self.tracker.steps)
        actions = self.tracker.steps[call_step or 0].actions if is_known else ()
        if len(actions) > 1:
            return next((a for a in actions[:64] if a.call and a.call.id == result.call_id), actions[0])
        return actions[0] if actions else None


def _refusal(step: Step, result: ToolResult, call_step: int | None, action: Action) -> ToolError | None:
    """Many APIs answer a refused write with a status, and no error. For `reject_claim`, that is success."""
    found = _REFUSED.match(step.text, result.start, min(result.end, result.start + 200))
    if found is None or (found[1] and found[1][:4].lower() in action.name.lower()):
        return None
    span = (result.start, min(result.end, found.end() + 60))
    return ToolError(step.index, span, call_step, action, flagged=False, transient=False)


def scan(run: Run) -> Scanner:
    tracker = Tracker(run.task, run.instructions, traces_values=False)
    scanner = Scanner(run, tracker)
    for step in run.steps:
        scanner.add(step, tracker.add(step))
    return scanner


def findings_of(run: Run, mask: Mask = DEFAULT_MASK) -> tuple[Finding, ...]:
    mask = mask.knowing(run)
    masked = cache(lambda step: mask(run.steps[step].text))
    return tuple(detection.finding(masked, mask) for detection in scan(run).at_end())
