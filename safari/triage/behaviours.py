"""What code can see a run do: its findings, calls and their order, arguments, errors and commands.

The run is read as it was logged. A key goes on to name a cause, so its text is masked, before any is cut.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import combinations, islice

from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.traits import Trait
from safari.checks.wording import condition_met
from safari.detectors.coding.calls import script_of
from safari.detectors.coding.edits import file_name
from safari.detectors.coding.shell import commands_in, git_command
from safari.detectors.detector import call_mark
from safari.detectors.finding import Detection, Mark
from safari.detectors.outcome import outcome_findings
from safari.detectors.scan import scan
from safari.masking import NO_MASK, Mask
from safari.signals.actions import Action, Effect
from safari.signals.errors import ToolError
from safari.signals.requests import without_later_requests
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice
from safari.toolbox.view import RunView
from safari.trajectory import Labels, Run, Step
from safari.triage.call_traits import CallTraits, Key

__all__ = ["EDIT", "TESTS", "Key", "Sighting", "behaviours_of", "standing_instructions"]

EDIT, TESTS = "an edit", "a test run"  # they stand for a tool in orders of calls, whichever tool made them

_MOST_BEHAVIOURS, _MOST_ORDERED, _MOST_FIELDS = 2000, 25, 30
_LONGEST_SCRIPT, _LONGEST_NAME = 20_000, 80
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_PARTICULARS = re.compile(r"""(?<!\w)'[^']*'|(?<![{:,] )(?<![{:,])"[^" ]*"(?!:)|[^\s"]*[\d/@][^\s"]*""")
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|spec|__tests__)/")
_FLAG = re.compile(r"--?[A-Za-z][A-Za-z-]{0,24}")
_WITH_SUBCOMMANDS = frozenset({"pip", "npm", "yarn", "cargo", "go", "docker", "kubectl", "uv", "make"})
# Their flags say how the agent likes to read, and nothing about what it did.
_READERS = frozenset({"cat", "cd", "echo", "find", "grep", "head", "ls", "nl", "rg", "sort", "tail", "wc"})


@dataclass(slots=True)
class Sighting:
    """Where a run first shows a behaviour."""

    step: int
    action: Action | None = None
    marks: tuple[Mark, ...] = ()  # further passages that show it
    detection: Detection | None = None
    graded: Finding | None = None  # a finding that only the run's grading shows
    trait: Trait | None = None
    call: LoggedCall | None = None  # that has the trait

    @property
    def party(self) -> Party | None:
        """Only a finding says whose fault it is."""
        if self.detection:
            return self.detection.party or self.detection.kind.party
        return self.graded.party if self.graded else None

    def all_marks(self, view: RunView) -> tuple[Mark, ...]:
        if self.trait and self.call and self.trait.test != "comes_from":
            return tuple(condition_met(self.trait.forbidden(), self.call, CallHistory(view.run), view)[1])
        if self.action or not self.marks:
            return (call_mark(view.run.steps[self.step], self.action), *self.marks)
        return self.marks


def behaviours_of(run: Run, mask: Mask, labels: Labels | None = None) -> dict[Key, Sighting]:
    """Of a request, only what its own steps show."""
    run = without_later_requests(run)
    scanner, reader = scan(run), _BehaviourFinder(run, mask)
    for found in scanner.at_end():
        reader.note(("finding", found.kind.name), Sighting(found.step, None, found.marks, found))
    for graded in outcome_findings(run, labels, mask) if labels else ():
        reader.note(("finding", graded.kind), Sighting(graded.step, graded=graded))
    for step, signals in zip(run.steps, scanner.tracker.steps, strict=True):
        if step.index in run.scope:
            reader.add(step, signals)
    return reader.finish()


def standing_instructions(run: Run) -> str:
    return run.instructions or next((step.text for step in run.steps[:3] if step.role == "system"), "")


class _BehaviourFinder:
    def __init__(self, run: Run, mask: Mask) -> None:
        self._run, self._mask = run, mask.knowing(run)
        self._view = RunView(run, self._mask if self._mask.finds_secrets_in(run) else NO_MASK)
        self._name = cache(partial(_name, self._view.mask))
        self._traits = CallTraits(run, self._view.mask)
        self._seen: dict[Key, Sighting] = {}
        self._first_calls: dict[str, Sighting] = {}
        self._previous = ""
        self._last_call: tuple[Key, Sighting] | None = None  # by anyone
        self._untested_edit: Sighting | None = None

    def note(self, key: Key, sighting: Sighting) -> None:
        if len(self._seen) < _MOST_BEHAVIOURS:
            self._seen.setdefault(key, sighting)

    def add(self, step: Step, signals: StepSignals) -> None:
        for action in signals.actions:
            here, name = Sighting(signals.index, action), self._name(action.name)
            if action.call and not action.is_code and action.effect is not Effect.NOTE:
                self._last_call = ("last_call", name), here
            if signals.voice is not Voice.AGENT:
                self.note(("user_call", name), here)
                continue
            if action.is_code:
                self._add_code(step, action, here)
            if action.call:
                self._add_call(name, action, here)
            self._add_to_order(name, action, here)
        for error in signals.errors:
            key, here = self._error_key(step, error), Sighting(error.step, None, ((error.step, error.span),))
            self.note(key, here)
            if key[0] == "error" and key[1]:
                self.note(("any_error", key[2]), here)

    def finish(self) -> dict[Key, Sighting]:
        run = self._run
        if self._untested_edit:
            self.note(("untested_edit",), self._untested_edit)
        if self._last_call:
            self.note(*self._last_call)
        if run.stop_reason and run.steps:
            self.note(("stop", _signature(self._mask(run.stop_reason))), Sighting(len(run.steps) - 1))
        for earlier, later in combinations(islice(self._first_calls, _MOST_ORDERED), 2):
            self.note(("before", later, earlier), self._first_calls[later])
        return self._seen

    def _add_to_order(self, name: str, action: Action, here: Sighting) -> None:
        if action.is_code:
            name = {Effect.EDIT: EDIT, Effect.TEST: TESTS}.get(action.effect, "")
        if not name or action.effect is Effect.NOTE:
            return
        self.note(("call", name), here)
        self._first_calls.setdefault(name, here)
        if self._previous not in ("", name):
            self.note(("then", name, self._previous), here)
        self._previous = name

    def _add_code(self, step: Step, action: Action, here: Sighting) -> None:
        if action.effect is Effect.EDIT:
            self._untested_edit = here
            if _TEST_FILE.search(action.target):
                self.note(("test_edit",), here)
            if name := file_name(self._view.mask(action.target)):
                self.note(("edit", name[:_LONGEST_NAME]), here)
        elif action.effect is Effect.TEST:
            self._untested_edit = None
        for key in _command_keys(self._view.mask(script_of(action, step))[:_LONGEST_SCRIPT]):
            self.note(key, here)

    def _add_call(self, name: str, action: Action, here: Sighting) -> None:
        assert action.call
        if action.effect is Effect.WRITE and ("call", name) in self._seen:
            self.note(("again", name), here)
        self.note(("call", name), here)
        arguments = action.call.arguments
        if action.is_code or action.effect is Effect.NOTE or not isinstance(arguments, dict):
            return
        only_looks = action.effect is Effect.READ
        for field in () if only_looks else islice(arguments, _MOST_FIELDS):
            if arguments[field] is not None:
                self.note(("given", name, self._name(str(field))), here)
        position = self._run.steps[here.step].tool_calls.index(action.call)
        call = LoggedCall(here.step, position, action.call.name, arguments)
        for (kind, *parts), trait in self._traits.of(call, only_looks):
            self.note((kind, *map(self._name, parts)), Sighting(here.step, action, trait=trait, call=call))

    def _error_key(self, step: Step, error: ToolError) -> Key:
        (start, end), action = error.span, error.action
        line = self._view.text(step.index)[start:end][:300]
        if action and action.effect is Effect.TEST:
            return ("failing_tests",)
        if action is None or action.is_code:
            named = _EXCEPTION.search(line)
            return "error", "", named[0] if named else _signature(line)
        return "error", self._name(action.name), _signature(line)


def _name(mask: Mask, text: str) -> str:
    return mask(text)[:_LONGEST_NAME]


def _signature(message: str) -> str:
    """The message without its ids, numbers, paths and quoted values."""
    return " ".join(_PARTICULARS.sub("…", message[:300]).split())[:100]


@lru_cache(maxsize=256)
def _command_keys(script: str) -> tuple[Key, ...]:
    keys: list[Key] = []
    for command in commands_in(script) if script else ():
        program, operands = command.program.rstrip("0123456789.") or command.program, command.operands
        if git := git_command(command):
            program = f"git {git.program}"
        elif operands and command.arguments[0] == "-m":
            program += f" -m {operands[0]}"
        elif operands and program in _WITH_SUBCOMMANDS:
            program += f" {operands[0]}"
        program = program[:_LONGEST_NAME]
        if program not in ("cd", "echo"):
            keys.append(("command", program))
        if program not in _READERS:
            flags = (word.partition("=")[0] for word in command.arguments[:20] if word != "-m")
            keys += [("flag", program, flag) for flag in flags if _FLAG.fullmatch(flag)]
    return tuple(keys)
