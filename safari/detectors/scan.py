"""Taking a run's steps through all the detectors."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from safari.answers.findings import Finding
from safari.detectors.detector import CallResult, Detector, Listener, RunSoFar, writes_outside
from safari.detectors.failures import REPEATED_ERROR
from safari.detectors.finding import Detection
from safari.detectors.guard import GuardedDetector
from safari.detectors.loops import LOOP
from safari.detectors.overlap import without_symptoms, without_work_in_progress
from safari.detectors.registry import OWN_DETECTORS, plugin_detectors
from safari.masking import DEFAULT_MASK, Mask
from safari.signals.actions import Action
from safari.signals.errors import ToolError
from safari.signals.requests import requests_of
from safari.signals.tracker import StepSignals, Tracker
from safari.signals.voices import Voice
from safari.trajectory import Run, Step, ToolResult

_REFUSED = re.compile(
    r'\s*\{[^{\[]*"(?:(?:status|state|result|outcome)": ?"(rejected|declined|denied|refused|failed)"'
    r'|(?:ok|success)": ?false)',
    re.IGNORECASE,
)
_NEVER = ("never passed again.", "no later call to it succeeded.", "no later call makes it.")


class Scanner:
    """Call `add` with each step in order, once `tracker` has taken it."""

    def __init__(
        self, run: Run, tracker: Tracker, detectors: Iterable[Callable[[RunSoFar], Detector]]
    ) -> None:
        self.log, self.tracker = RunSoFar(run), tracker
        self._detectors = [make(self.log) for make in detectors]
        self._of_earlier_requests: list[Detection] = []
        listeners = [*self._detectors, *self.log.listeners.values()]
        self.log.listeners.clear()  # each refers back to the log, which would keep the run in memory
        self._on_request = _handlers(listeners, "on_request")
        self._on_turn = _handlers(listeners, "on_turn")
        self._on_result = _handlers(listeners, "on_result")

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
        ignored = self.log.run.ignored_kinds
        reports = [each.standing for each in self._detectors if each.standing]  # `score` asks at every step
        return [each for report in reports for each in report.values() if each.kind.name not in ignored]

    def end_request(self) -> None:
        """The user moves on. What the request's steps show now stays, whatever later ones do."""
        run, next_step = self.log.run, len(self.log.steps)
        # To the whole run this is no ending. To a chosen request it is, if an error cut that request short.
        is_cut_short = next_step == run.scope.stop and bool(run.stop_reason)
        self._of_earlier_requests += [
            _within_its_request(each)
            for each in self._of_this_request()
            if is_cut_short or not each.kind.is_ending
        ]
        for detector in self._detectors:
            detector.standing.clear()
        self.log.request_start = next_step

    def _of_this_request(self) -> list[Detection]:
        found = [*self.standing(), *(detection for each in self._detectors for detection in each.at_end())]
        found = [each for each in found if each.step >= self.log.request_start]
        return without_symptoms(without_work_in_progress(found, self.log), self.log.steps)

    def at_end(self) -> list[Detection]:
        """All that the log shows if the run stops here, in the order of the run, a kind once for a step."""
        run = self.log.run
        found = [
            each
            for each in (*self._of_earlier_requests, *self._of_this_request())
            if run.request is None or each.step in run.scope
        ]
        # A loop of failing calls is a repeated error too, and is told once.
        loops = {(each.tool, each.marks[0][0]) for each in found if each.kind is LOOP}
        distinct: dict[tuple[int, str], Detection] = {}
        for each in found:
            if each.kind is not REPEATED_ERROR or (each.tool, each.step) not in loops:
                distinct.setdefault((each.step, each.kind.name), each)
        return [distinct[step, kind] for step, kind in sorted(distinct) if kind not in run.ignored_kinds]

    def _results(self, step: Step, signals: StepSignals) -> Iterator[CallResult]:
        for own in step.results or (ToolResult(0, len(step.text)),):
            if own.is_declined:  # the call never ran, and no tool failed
                continue
            call_step = signals.answers if own.call_step is None else own.call_step
            error = next((each for each in signals.errors if own.start <= each.span[0] <= own.end), None)
            action = self._action(call_step, own)
            if not error and action and writes_outside(action):
                error = _refusal(step, own, call_step, action)
            yield CallResult(step, own.start, own.end, call_step, action, error)

    def _action(self, call_step: int | None, result: ToolResult) -> Action | None:
        if call_step is None or not 0 <= call_step < len(self.tracker.steps):
            return None
        actions = self.tracker.steps[call_step].actions
        for action in actions[:64]:
            if action.call and action.call.id == result.call_id:
                return action
        return actions[0] if actions else None


def _within_its_request(detection: Detection) -> Detection:
    """A summary that ends on what never happened must stay true if a later request makes it happen."""
    if not detection.summary.endswith(_NEVER):
        return detection
    return replace(detection, summary=detection.summary.removesuffix(".") + " within its request.")


def _handlers(listeners: list[Listener], event: str) -> list[Callable[..., None]]:
    """Each listener's method for the event, its own or inherited, but for the empty default."""
    idle = getattr(Listener, event)
    return [getattr(each, event) for each in listeners if getattr(type(each), event) is not idle]


def _refusal(step: Step, result: ToolResult, call_step: int | None, action: Action) -> ToolError | None:
    """Many APIs answer a refused write with a status, and no error. For `reject_claim`, that is success."""
    found = _REFUSED.match(step.text, result.start, min(result.end, result.start + 200))
    if found is None or (found[1] and found[1][:4].lower() in action.name.lower()):
        return None
    span = (result.start, min(result.end, found.end() + 60))
    return ToolError(step.index, span, call_step, action, flagged=False, transient=False)


def scan(run: Run, *also: Callable[[RunSoFar], Detector]) -> Scanner:
    """Take a whole run through safari's detectors, the installed plugins, and whatever `also` listens."""
    plugins = [
        partial(GuardedDetector, label=label, plugin=each) for label, each in plugin_detectors().items()
    ]
    tracker = Tracker()
    scanner = Scanner(run, tracker, [*OWN_DETECTORS, *plugins, *also])
    later_starts = {request.start for request in requests_of(run)[1:]}
    for step in run.steps:
        if step.index in later_starts:
            scanner.end_request()
        scanner.add(step, tracker.add(step))
    return scanner


def findings_of(run: Run, mask: Mask = DEFAULT_MASK) -> tuple[Finding, ...]:
    mask = mask.knowing(run)
    masked = cache(lambda step: mask(run.steps[step].text))
    return tuple(detection.finding(masked, mask) for detection in scan(run).at_end())
