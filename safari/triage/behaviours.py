"""What code can see a run do: its findings, calls and their order, arguments, errors and commands.

The run is read as it was logged. A key goes on to name a cause, so its text is masked, before any is cut.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import combinations, islice
from typing import Any

import orjson

from safari.detectors.coding.calls import script_of
from safari.detectors.coding.edits import file_name
from safari.detectors.coding.shell import commands_in, git_command
from safari.detectors.detector import call_mark
from safari.detectors.finding import Detection, Mark
from safari.detectors.scan import scan
from safari.masking import NO_MASK, Mask
from safari.signals.actions import Action, Effect
from safari.signals.errors import ToolError
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice
from safari.text.excerpts import Span
from safari.toolbox.view import RunView
from safari.trajectory import Run, Step

Key = tuple[str, ...]  # a kind of behaviour, then what it is about: ("call", "refund"). naming.py lists them.

EDIT, TESTS = "an edit", "a test run"  # they stand for a tool in orders of calls, whichever tool made them

_MOST_BEHAVIOURS, _MOST_ORDERED, _MOST_FIELDS, _LOOKUPS_KEPT = 2000, 25, 30, 20
_RESULTS_KEPT, _SHORTEST_INDEXED = 200, 10_000
_WORD = re.compile(r"""[^\s"',;()\[\]{}]+""")
_LONGEST_RESULT, _LONGEST_SCRIPT, _LONGEST_NAME = 50_000, 20_000, 80
_CHOICE = re.compile(r"[A-Za-z][A-Za-z _-]{0,23}")  # `basic_economy`, but no id and no sentence
_IDENTIFIER = re.compile(r"(?=\S*[\d@])\S{3,60}")
_LIMIT = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)[ -]([a-z]{3,}?)s?\b", re.IGNORECASE)  # "30 days"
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
    rule: Span | None = None  # in the run's standing instructions

    def all_marks(self, run: Run) -> tuple[Mark, ...]:
        if self.action or not self.marks:
            return (call_mark(run.steps[self.step], self.action), *self.marks)
        return self.marks


@dataclass(slots=True)
class _Lookup:
    tool: str
    asked: set[str]  # the values of its arguments
    step: Step
    span: Span


def behaviours_of(run: Run, mask: Mask) -> dict[Key, Sighting]:
    scanner, reader = scan(run), _BehaviourFinder(run, mask)
    for found in scanner.at_end():
        reader.note(("finding", found.kind.name), Sighting(found.step, None, found.marks, found))
    for step, signals in zip(run.steps, scanner.tracker.steps, strict=True):
        reader.add(step, signals)
    return reader.finish()


def standing_instructions(run: Run) -> str:
    return run.instructions or next((step.text for step in run.steps[:3] if step.role == "system"), "")


class _BehaviourFinder:
    def __init__(self, run: Run, mask: Mask) -> None:
        self._run, self._mask = run, mask.knowing(run)
        self._view = RunView(run, self._mask if self._mask.finds_secrets_in(run) else NO_MASK)
        self._name = cache(partial(_name, self._view.mask))
        self._words_in = cache(lambda text: frozenset(_WORD.findall(text)))
        self._seen: dict[Key, Sighting] = {}
        self._first_calls: dict[str, Sighting] = {}
        self._previous = ""
        self._last_call: tuple[Key, Sighting] | None = None  # by anyone
        self._untested_edit: Sighting | None = None
        self._lookups: list[_Lookup] = []
        self._results: deque[str] = deque(maxlen=_RESULTS_KEPT)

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
            self.note(self._error_key(step, error), Sighting(error.step, None, ((error.step, error.span),)))
        if step.results or signals.voice is Voice.TOOL:
            self._results.append(step.text)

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
        for field, value in islice(self._view.mask.json(arguments).items(), _MOST_FIELDS):
            if (choice := _choice(value)) is not None:
                self.note(("argument", name, self._name(str(field)), choice), here)
        values = {str(value) for value in arguments.values() if isinstance(value, str | int)}
        if action.effect is not Effect.READ:
            self._add_write(name, arguments, values, here)
        answered = action.call.result_step
        if action.effect is not Effect.WRITE and answered is not None and answered < len(self._run.steps):
            step = self._run.steps[answered]
            spans = ((each.start, each.end) for each in step.results if each.call_id == action.call.id)
            self._lookups.append(_Lookup(name, values, step, next(spans, (0, len(step.text)))))
            del self._lookups[:-_LOOKUPS_KEPT]

    def _add_write(self, name: str, arguments: dict[str, Any], values: set[str], here: Sighting) -> None:
        """Where its arguments came from, and what the agent knew of the thing that it changes."""
        for field, value in islice(arguments.items(), _MOST_FIELDS):
            field = str(field)
            unsourced = "unsourced", name, self._name(field)
            is_identifier = isinstance(value, str) and _IDENTIFIER.fullmatch(value)
            if is_identifier and unsourced not in self._seen and not self._was_looked_up(value):
                self.note(unsourced, here)
            self._add_limits_passed(name, field, value, here)
        answered = [each for each in reversed(self._lookups) if each.step.index <= here.step]
        if not answered:
            return
        lookup = next((each for each in answered if each.asked & values), answered[0])
        for field, value, mark in _fields(lookup):
            with_field = Sighting(here.step, here.action, (mark,))
            if (choice := _choice(self._view.mask.json(value, field))) is not None and self._is_shown(mark):
                self.note(("state", name, self._name(field), choice), with_field)
            self._add_limits_passed(name, field, value, with_field)

    def _is_shown(self, mark: Mark) -> bool:
        step, (start, end) = mark
        return self._view.text(step)[start:end] == self._run.steps[step].text[start:end]

    def _was_looked_up(self, value: str) -> bool:
        if any(value in lookup.asked for lookup in self._lookups):
            return True
        # A long list of ids is not searched again for each call that uses one of them.
        if any(value in self._words_in(text) for text in self._results if len(text) > _SHORTEST_INDEXED):
            return True
        return any(value in text for text in reversed(self._results))

    def _add_limits_passed(self, name: str, field: str, value: Any, here: Sighting) -> None:
        """`days_since_delivery: 90` is over the "30 days" of the instructions, as they share a word."""
        if isinstance(value, bool) or not isinstance(value, int | float):
            return
        for number, unit, span in _limits(standing_instructions(self._run)):
            if unit in field.lower() and value > float(number):
                limit = self._masked_instructions[span[0] : span[0] + len(number)]
                self.note(("over_limit", name, self._name(field), limit), replace(here, rule=span))

    @cached_property
    def _masked_instructions(self) -> str:
        return self._view.mask(standing_instructions(self._run))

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


@lru_cache(maxsize=8)
def _limits(instructions: str) -> list[tuple[str, str, Span]]:
    return [(each[1], each[2].lower(), each.span()) for each in islice(_LIMIT.finditer(instructions), 100)]


def _choice(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return f'"{value}"' if isinstance(value, str) and _CHOICE.fullmatch(value) else None


def _fields(lookup: _Lookup) -> Iterator[tuple[str, Any, Mark]]:
    """The plain fields of a result that is a JSON object."""
    (start, end), text = lookup.span, lookup.step.text
    if end - start > _LONGEST_RESULT or (opening := text.find("{", start, min(end, start + 100))) < 0:
        return
    try:
        record = orjson.loads(text[opening:end])
    except orjson.JSONDecodeError:
        return
    for field, value in islice(record.items(), _MOST_FIELDS):
        if isinstance(value, str | int | float) and (at := text.find(f'"{field}"', opening, end)) >= 0:
            span = at, min(end, at + len(field) + len(str(value)) + 4)
            yield field, value, (lookup.step.index, span)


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
