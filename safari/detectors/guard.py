"""Running another package's detector, so that its mistakes are errors that name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import extract_tb

from safari.detectors.detector import CallResult, Detector, RunSoFar
from safari.detectors.finding import Detection
from safari.masking import NO_MASK
from safari.plugins import PluginError
from safari.signals.tracker import StepSignals
from safari.trajectory import Step


class _BadDetection(Exception):
    """Its words go on from "reported a detection"."""


class GuardedDetector(Detector):
    """Passes each event on. What the plugin finds is checked, and handed over when the run ends."""

    def __init__(self, log: RunSoFar, label: str, plugin: type[Detector]) -> None:
        super().__init__(log)
        self._label = label
        with self._blaming():
            self._plugin = plugin(log)

    def on_request(self, step: Step, signals: StepSignals) -> None:
        with self._blaming():
            self._plugin.on_request(step, signals)

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        with self._blaming():
            self._plugin.on_turn(step, signals)

    def on_result(self, result: CallResult) -> None:
        with self._blaming():
            self._plugin.on_result(result)

    def at_end(self) -> list[Detection]:
        with self._blaming():
            found = [*self._plugin.standing.values(), *self._plugin.at_end()]
            for detection in found:
                self._vet(detection)
        return found

    def _vet(self, detection: Detection) -> None:
        steps = self.log.steps
        if detection.kind not in self._plugin.kinds:
            raise _BadDetection("whose kind is not in its `kinds`")
        if not detection.marks:
            raise _BadDetection("with no mark as its evidence")
        marked = [step for step, _ in detection.marks]
        for step in (detection.step, detection.last_step or 0, *detection.led_to, *marked):
            if not 0 <= step < len(steps):
                raise _BadDetection(f"at step {step}, which the run does not have")
        for step, (start, end) in detection.marks:
            if not 0 <= start <= end <= len(steps[step].text):
                raise _BadDetection(f"whose mark lies outside the text of step {step}")
        try:
            detection.finding(lambda step: steps[step].text, NO_MASK)
        except (LookupError, ValueError) as error:
            raise _BadDetection("whose summary or fix has braces that no mark or value fills") from error

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except _BadDetection as error:
            raise PluginError(self._label, f"reported a detection {error}") from error
        except Exception as error:
            # The error's own words may quote a secret from the log, so only its type and place are told.
            frame = extract_tb(error.__traceback__)[-1]
            place = f"{frame.filename}, line {frame.lineno}"
            raise PluginError(self._label, f"raised {type(error).__name__} in {place}") from error
