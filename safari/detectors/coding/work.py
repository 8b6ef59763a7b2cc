"""Reading from a run's calls what it changed, and how its tests ended."""

import difflib
from collections import defaultdict
from functools import cache

from safari.answers.work import Change, ChangedFile, SuiteResult, Work
from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.changes import changes_code, changes_of
from safari.detectors.coding.edits import Edit, file_name
from safari.detectors.coding.runner_output import COLOUR, SuiteRun, is_test_command, runs_tests
from safari.detectors.coding.workspace import answered_call
from safari.detectors.detector import CallResult, Detector, RunSoFar
from safari.detectors.finding import Mark, MaskedText
from safari.detectors.scan import Scanner
from safari.masking import DEFAULT_MASK, Mask
from safari.signals.tracker import Tracker
from safari.text.excerpts import whole_words
from safari.trajectory import Run

__all__ = ["Work", "work_of"]

_LONGEST_DIFF = 4000  # characters
_LONGEST_LINE = 100
_MOST_LINES = 2000  # of an edit whose lines are compared


def work_of(run: Run, mask: Mask = DEFAULT_MASK) -> Work | None:
    """Of the steps in `run.scope`. None if they neither change a file nor run tests."""
    mask = mask.knowing(run)
    masked = cache(lambda step: mask(run.steps[step].text))
    files = _Files()
    tests: list[SuiteResult] = []
    for call in _calls_of(run):
        for edit in changes_of(call):
            files.add(call, edit)
        if runs_tests(call):
            passed, line = SuiteRun(call).ending
            command = next((each.source for each in call.commands if is_test_command(each)), call.action.name)
            tests.append(SuiteResult(call.step.index, mask(command), passed, _line_of(line, masked)))
            files.note_tests(call)
    changed = tuple(
        ChangedFile(mask(path), tuple(_change(step, edit, mask) for step, edit in edits))
        for path, edits in files.edits.items()
    )
    if not changed and not tests:
        return None
    code_steps = [
        step
        for edits in files.edits.values()
        for step, edit in edits
        if changes_code(edit) and not edits[-1][1].deletes_file
    ]
    last_change = max(code_steps, default=None)
    is_tested = None if last_change is None else last_change <= files.tested_up_to
    return Work(changed, tuple(tests), last_change, is_tested)


def _line_of(mark: Mark, masked: MaskedText) -> str:
    """Without its colours, and without the bars that runners draw around it."""
    step, (start, end) = mark
    line = " ".join(COLOUR.sub("", masked(step)[start:end]).strip("=-\n ").split())
    return line if len(line) <= _LONGEST_LINE else line[: whole_words(line, 0, _LONGEST_LINE)[1]] + "…"


class _Files:
    """The edits of each file, under the path by which it was first named."""

    def __init__(self) -> None:
        self.edits: dict[str, list[tuple[int, Edit]]] = {}
        self.tested_up_to = -1  # the last step whose changes some tests have seen
        self._paths: dict[str, list[str]] = defaultdict(list)  # by file name

    def add(self, call: AnsweredCall, edit: Edit) -> None:
        path, known = edit.path.removeprefix("./"), self._paths[file_name(edit.path)]
        same = next((each for each in known[-20:] if _is_same_file(each, path)), None)
        if same is None:
            known.append(path)
        self.edits.setdefault(same or path, []).append((call.step.index, edit))
        self.tested_up_to = min(self.tested_up_to, call.step.index - 1)

    def note_tests(self, call: AnsweredCall) -> None:
        self.tested_up_to = call.step.index


def _is_same_file(one: str, other: str) -> bool:
    """A path from the root and one from the working folder may name one file."""
    if one.startswith("/") == other.startswith("/"):
        return one == other
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")


class _Calls(Detector):
    def __init__(self, log: RunSoFar, found: list[AnsweredCall]) -> None:
        super().__init__(log)
        self._found = found

    def on_result(self, result: CallResult) -> None:
        call = answered_call(result, self.log.steps)
        if call and call.step.index in self.log.run.scope:
            self._found.append(call)


def _calls_of(run: Run) -> list[AnsweredCall]:
    calls: list[AnsweredCall] = []
    tracker = Tracker()
    scanner = Scanner(run, tracker, [lambda log: _Calls(log, calls)])
    for step in run.steps[: run.scope.stop]:
        scanner.add(step, tracker.add(step))
    return calls


def _change(step: int, edit: Edit, mask: Mask) -> Change:
    if edit.deletes_file:
        return Change(step, "deleted", None)
    old, new = (mask(text).splitlines()[:_MOST_LINES] for text in (edit.old, edit.new))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=2))[2:]
    diff = "\n".join("@@" if line.startswith("@@") else line for line in lines)
    if len(diff) > _LONGEST_DIFF:
        diff = diff[: whole_words(diff, 0, _LONGEST_DIFF)[1]] + "\n…"
    return Change(step, "written" if edit.is_whole else "edited", diff or None)
