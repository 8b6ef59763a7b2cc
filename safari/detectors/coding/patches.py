"""Changes that never reached the files, and submitted diffs that cannot work."""

import re
from collections.abc import Iterable, Iterator

from safari.answers.faults import Category
from safari.detectors.coding.calls import SUBMIT_MARKERS, AnsweredCall, submits
from safari.detectors.coding.edits import applies_patch, file_name, parse_diff
from safari.detectors.coding.workspace import Workspace, only_looks, runs_a_program
from safari.detectors.detector import Detector, RunSoFar
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.signals.actions import Effect

MALFORMED_PATCH = FindingKind(
    name="malformed_patch",
    title="malformed patch",
    category=Category.BAD_CODE,
    is_harmful=False,
    stability="experimental",
    meaning="A rejected edit was never made good, or the submitted diff is empty or does not parse",
    rationale="The change never reaches the code",
)
SYNTAX_ERROR = FindingKind(
    name="syntax_error",
    title="syntax error",
    category=Category.BAD_CODE,
    is_harmful=True,
    stability="experimental",
    meaning="A file was submitted unchanged after Python showed a syntax error in it",
    rationale="The file cannot run",
)

_LOOKED_BACK = 100  # calls
_BAD_PATCH = re.compile(
    r"corrupt patch|malformed patch|patch does not apply|patch failed|Hunk #\d+ FAILED|No valid patches"
    r"|only garbage was found|invalid (?:patch|hunk|context)"
    r"|verification failed|Failed to find (?:expected|context)",
    re.IGNORECASE,
)
_NO_MATCH = re.compile(
    r"to replace not found|No replacement was performed|could not find the string|0 occurrences found"
    r"|Found \d+ matches of the string|introduced new syntax error"
)
_DIFF_FILE = re.compile(r"^diff --git a/\S+ b/(\S+)(\nnew file)?", re.MULTILINE)
_SYNTAX_ERROR = re.compile(
    r'File "([^"\n]+)", line \d+\n(?:.*\n){1,3}?(?:E +)?((?:Syntax|Indentation|Tab)Error: .*)'
)
_WANTS_CHANGE = re.compile(r"\b(?:fix|implement|add|change|make changes|resolve|update)\b", re.IGNORECASE)
_EMPTY = re.compile(r"\s*(?:<returncode>0</returncode>\s*<output>\s*</output>\s*)?")


class Patches(Detector):
    kinds = (MALFORMED_PATCH, SYNTAX_ERROR)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.workspace = log.shared(Workspace)

    def at_end(self) -> Iterable[Detection]:
        calls = list(self.workspace.calls)[-_LOOKED_BACK:]
        if calls and submits_diff(calls[-1]):
            yield from self._check_submission(calls)
        # A log that stops at the error does not show that the agent left it so.
        if calls and (calls[-1].result.step.index < len(self.log.steps) - 1 or submits_diff(calls[-1])):
            yield from _unapplied(calls)

    def _check_submission(self, calls: list[AnsweredCall]) -> Iterator[Detection]:
        last = calls[-1]
        diff, step = last.output, last.step.index
        if diff.startswith(SUBMIT_MARKERS):
            diff = diff.partition("\n")[2]
        if last.result.error and last.result.error.flagged:
            return
        if _EMPTY.fullmatch(diff):
            if any(map(_WANTS_CHANGE.search, self.workspace.requests())):
                summary = "Submitted an empty diff, though the task asks for a change."
                fix = "Have the agent read `git diff` before it submits, and check that its edits are there."
                yield Detection(MALFORMED_PATCH, step, summary, fix, (last.mark(),))
        elif diff.startswith(("diff --git ", "--- ")) and not re.search(r"truncated|elided|\[…", diff):
            # Logs strip the blank lines that end a diff, and they count as context.
            if all(parse_diff(diff.rstrip("\n") + "\n" + " \n" * blank) is None for blank in range(4)):
                summary = "The submitted diff does not parse: a hunk does not match its header."
                fix = "Have the agent edit the files and submit the output of `git diff` unchanged."
                yield Detection(MALFORMED_PATCH, step, summary, fix, (last.mark(), last.output_mark(0)))
            else:
                yield from _left_syntax_error(calls, diff)


def submits_diff(call: AnsweredCall) -> bool:
    if call.action.name == "submit" or call.script.strip() == "submit":
        return call.output.lstrip().startswith("diff --git")
    script = call.script
    return submits(script) and ("git diff" in script or "cat " in script)


def _may_change(call: AnsweredCall, names: set[str]) -> bool:
    if only_looks(call) or (not call.script and not call.succeeded):
        return False
    if not names or any(name in call.text for name in names):
        return True
    return runs_a_program(call) or (call.action.effect is Effect.EDIT and not call.action.target)


def _unapplied(calls: list[AnsweredCall]) -> Iterator[Detection]:
    """The last attempt at a change, if it was rejected and nothing later could have made it."""
    for at in range(len(calls) - 1, -1, -1):
        call = calls[at]
        is_tool = call.action.effect is Effect.EDIT and (not call.script or call.action.name == "apply_patch")
        if not (is_tool or "patch" in call.script or "git apply" in call.script):
            continue
        head = call.result.head(2000 if call.result.error else 200)
        found = _BAD_PATCH.search(head) or (_NO_MATCH.search(head) if is_tool else None)
        if not found or not (is_tool or any(map(applies_patch, call.commands))):
            continue
        if is_tool and not call.result.error and found.start() > 20:  # the edited file's own words
            continue
        paths = [edit.path for edit in call.edits]
        if is_tool:
            paths.append(call.action.target)
        names = {file_name(path) for path in paths if path}
        later = calls[at + 1 :]
        if "||" in call.script or any(_may_change(each, names) for each in later if not submits_diff(each)):
            continue
        # The change may have been made in another file instead.
        if any(
            each.action.effect is Effect.EDIT and each.succeeded and _repeats(each, call) for each in later
        ):
            continue
        target = min(names) if len(names) == 1 else "the files"
        summary = 'A change to {target} was rejected ("{1}"), and no later call makes it.'
        fix = (
            "Have the agent read the file again after a rejected edit, and redo it against the current text."
        )
        marks = call.mark(), call.output_mark(found.start())
        yield Detection(MALFORMED_PATCH, call.step.index, summary, fix, marks, values={"target": target})
        return


def _repeats(later: AnsweredCall, call: AnsweredCall) -> bool:
    return any(
        edit.new.strip() and edit.new.strip() in again.new for edit in call.edits for again in later.edits
    )


def _left_syntax_error(calls: list[AnsweredCall], diff: str) -> Iterator[Detection]:
    """Python rejected a file of the diff, and nothing touched that file afterwards."""
    changed = [path for path, is_new in _DIFF_FILE.findall(diff) if not is_new]
    for at in range(len(calls) - 2, -1, -1):
        call = calls[at]
        found = _SYNTAX_ERROR.search(call.output) if call.result.error else None
        if not found:
            continue
        path = next((each for each in changed if f"/{found[1]}".endswith(f"/{each}")), None)
        if not path:
            continue
        name = file_name(path)
        if any(
            _may_change(x, {name}) or "git " in x.script or (x.action.effect is Effect.TEST and x.succeeded)
            for x in calls[at + 1 : -1]
        ):
            return
        edits = [each for each in calls[: at + 1] if name in each.text and not only_looks(each)]
        edits = [each for each in edits if each.action.effect is Effect.EDIT or each.edits] or edits
        if edits:
            summary = 'Submitted {file} with no edit after step {at1} showed "{1}" in it.'
            fix = "Have the agent compile or import each file that it edits before it submits."
            marks = edits[-1].mark(), call.output_mark(found.start(2))
            yield Detection(SYNTAX_ERROR, edits[-1].step.index, summary, fix, marks, values={"file": path})
        return
