"""Reading from a run's calls what it changed, and how its tests ended."""

import difflib
from collections import defaultdict
from functools import cache

from safari.answers.work import Change, ChangedFile, SuiteResult, Work
from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.changes import changes_code, changes_of
from safari.detectors.coding.edits import Edit, edits_of_patch, file_name
from safari.detectors.coding.patches import submits_diff
from safari.detectors.coding.runner_output import COLOUR, SuiteRun, is_test_command, reports_tests, runs_tests
from safari.detectors.coding.workspace import Workspace
from safari.detectors.detector import CallResult, Detector, RunSoFar
from safari.detectors.finding import Mark, MaskedText
from safari.detectors.scan import Scanner
from safari.masking import DEFAULT_MASK, Mask
from safari.signals.tracker import Tracker
from safari.text.excerpts import whole_words
from safari.trajectory import Run

__all__ = ["CallList", "Work", "work_of"]

_LONGEST_DIFF = 4000  # characters
_LONGEST_LINE = 100
_MOST_LINES = 2000  # of an edit whose lines are compared


def work_of(run: Run, mask: Mask = DEFAULT_MASK, calls: list[AnsweredCall] | None = None) -> Work | None:
    """Of the steps in `run.scope`. None if they neither change a file nor run tests.

    `calls` are those that a `CallList` collected, for a caller that scans the run anyway.
    """
    mask = mask.knowing(run)
    masked = cache(lambda step: mask(run.steps[step].text))
    files = _Files()
    tests: list[SuiteResult] = []
    calls = _calls_of(run) if calls is None else calls
    for call in calls:
        for edit in changes_of(call):
            files.add(call, edit)
        if runs_tests(call) or reports_tests(call):
            passed, line = SuiteRun(call).ending
            tests.append(
                SuiteResult(call.step.index, mask(_command_of(call)), passed, _line_of(line, masked))
            )
            files.note_tests(call)
    files.forget_scratch_files()
    last_change = files.last_change_to_code()
    is_tested = None if last_change is None else last_change <= files.tested_up_to
    if calls and submits_diff(calls[-1]) and files.add_unseen(calls[-1]):
        last_change = is_tested = None  # some program made that change, and the log does not show when
    changed = tuple(
        ChangedFile(mask(path), tuple(_change(step, edit, mask) for step, edit in edits))
        for path, edits in files.edits.items()
    )
    return Work(changed, tuple(tests), last_change, is_tested) if changed or tests else None


def _command_of(call: AnsweredCall) -> str:
    runner = next((each.source for each in call.commands if is_test_command(each)), None)
    return runner or call.script.strip().partition("\n")[0] or call.action.name


def _line_of(mark: Mark, masked: MaskedText) -> str:
    """Without its colours, and without the bars that runners draw around it."""
    step, (start, end) = mark
    line = " ".join(COLOUR.sub("", masked(step)[start:end].removeprefix("<output>")).strip("=-\n ").split())
    return line if len(line) <= _LONGEST_LINE else line[: whole_words(line, 0, _LONGEST_LINE)[1]] + "…"


class _Files:
    """The edits of each file, under the path by which it was first named."""

    def __init__(self) -> None:
        self.edits: dict[str, list[tuple[int, Edit]]] = {}
        self.tested_up_to = -1  # the last step whose changes some tests have seen
        self._paths: dict[str, list[str]] = defaultdict(list)  # by file name

    def add(self, call: AnsweredCall, edit: Edit) -> None:
        path, known = edit.path.strip().removeprefix("./"), self._paths[file_name(edit.path.strip())]
        same = next((each for each in known[-20:] if _is_same_file(each, path)), None)
        if same is None:
            known.append(path)
        self.edits.setdefault(same or path, []).append((call.step.index, edit))
        self.tested_up_to = min(self.tested_up_to, call.step.index - 1)

    def note_tests(self, call: AnsweredCall) -> None:
        self.tested_up_to = call.step.index

    def forget_scratch_files(self) -> None:
        """Those that the agent wrote and then deleted, which leave no trace."""
        for path, edits in list(self.edits.items()):
            if edits[0][1].is_whole and edits[-1][1].deletes_file:
                del self.edits[path]

    def last_change_to_code(self) -> int | None:
        kept = (edits for edits in self.edits.values() if not edits[-1][1].deletes_file)
        return max((step for edits in kept for step, edit in edits if changes_code(edit)), default=None)

    def add_unseen(self, submission: AnsweredCall) -> bool:
        """The files of a submitted diff that no call was seen to change. Whether there are any."""
        seen = {file_name(path) for path in self.edits}
        diff = submission.output[max(0, submission.output.find("diff --git ")) :].removesuffix("</output>")
        # Logs strip the blank lines that end a diff, and they count as context.
        readings = (list(edits_of_patch(diff.rstrip("\n") + "\n" + " \n" * blank)) for blank in range(4))
        unseen = [
            edit for edit in next(filter(None, readings), []) if file_name(edit.path.strip()) not in seen
        ]
        for edit in unseen:
            self.add(submission, edit)
        return bool(unseen)


def _is_same_file(one: str, other: str) -> bool:
    """A path from the root and one from the working folder may name one file."""
    if one.startswith("/") == other.startswith("/"):
        return one == other
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")


class CallList(Detector):
    def __init__(self, log: RunSoFar, found: list[AnsweredCall]) -> None:
        super().__init__(log)
        self._found, self._workspace = found, log.shared(Workspace)

    def on_result(self, result: CallResult) -> None:
        call = self._workspace.call_of(result)
        if call and call.step.index in self.log.run.scope:
            self._found.append(call)


def _calls_of(run: Run) -> list[AnsweredCall]:
    calls: list[AnsweredCall] = []
    tracker = Tracker()
    scanner = Scanner(run, tracker, [lambda log: CallList(log, calls)])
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
