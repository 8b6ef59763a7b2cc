"""A coding run's edits: which file each changed, and which of them are in the change that it handed in."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from safari.detectors.detector import call_mark
from safari.ranking.run_index import RunIndex
from safari.signals.actions import Action, Effect
from safari.signals.voices import Voice

MOST = 1000  # edits and test runs that are looked at, the latest
_MOST_LINES = 200  # of the final change
_SCAFFOLDING = re.compile(
    r"(?:^|_)(?:tests?|repro\w*|debug|check|verify|scratch)(?:$|[_.\d])|^conftest", re.IGNORECASE
)
_SCAFFOLDING_FOLDER = re.compile(r"(?:^|/)(?:_*tests?_*|repro\w*)/")
_DEBUG_OUTPUT = re.compile(r"(?:print|write|log)\(.{0,6}DEBUG|/DEBUG")
_REMOVAL = re.compile(r"(?:^|[\s\"])rm ((?:[\w./*-]+ ?){1,100})")
_FILE_NAME = re.compile(r"^(?:open|create) (\S+\.\w+)", re.MULTILINE)
_WRITING = re.compile(r"\.write|sed -i|git apply")
_NOT_CODE = re.compile(r"\W+")


@dataclass(frozen=True, eq=False)
class EditingStep:
    step: int
    action: Action
    path: str  # empty where the log does not say


def edits_of(log: RunIndex) -> list[EditingStep]:
    """The edits that took effect. One that names no file changes the file that was last opened."""
    edits, opened = [], ""
    for turn in log.turns:
        for action in turn.actions:
            if action.is_code and action.effect in (Effect.READ, Effect.EDIT):
                if action.target == "open" and (named := _FILE_NAME.search(log.own_text(turn.index))):
                    opened = named[1]
                elif "." in action.target:
                    opened = action.target
            if action.effect is Effect.EDIT and log.took_effect(turn, Effect.EDIT):
                edits.append(EditingStep(turn.index, action, action.target or opened))
                break
    return edits[-MOST:]


def _code_start(log: RunIndex, step: int) -> int:
    return call_mark(log.run.steps[step], log.steps[step].actions[0])[1][0]


def _is_scaffolding(path: str) -> bool:
    return bool(_SCAFFOLDING.search(PurePosixPath(path).stem) or _SCAFFOLDING_FOLDER.search(path))


def without_scaffolding(log: RunIndex, edits: list[EditingStep]) -> list[EditingStep]:
    """Leave out tests, debugging output, and scripts that were removed again and changed no file."""
    removed_at = {
        path.rstrip("/"): turn.index
        for turn in log.turns[-MOST:]
        if any(action.target == "rm" for action in turn.actions)
        for paths in _REMOVAL.findall(log.own_text(turn.index), _code_start(log, turn.index) - 1)
        for path in paths.split()
    }
    kept = []
    for edit in edits:
        text = log.own_text(edit.step)
        removed = max(removed_at.get(path, -1) for path in (edit.path, edit.path.partition("/")[0]))
        is_scratch = _is_scaffolding(edit.path) or (removed > edit.step and ".write" not in text)
        if not is_scratch and not _DEBUG_OUTPUT.search(text):
            kept.append(edit)
    return kept


def _added_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each telling line that a diff adds to a source file, as its letters and digits, with the file."""
    path = ""
    for line in diff[:200_000].splitlines():
        if line.startswith("+++ "):
            path = line[4:].removeprefix("b/").strip()
            path = "" if _is_scaffolding(path) else path
        elif path and line.startswith("+") and len(letters := _NOT_CODE.sub("", line)) >= 10:
            yield letters, path


def _scripts(log: RunIndex) -> Iterator[EditingStep]:
    """Commands that may change a file among other things."""
    for turn in log.turns[-MOST:]:
        action = turn.actions[0] if turn.actions else None
        if (
            action
            and action.is_code
            and action.effect is Effect.RUN
            and _WRITING.search(log.own_text(turn.index))
        ):
            yield EditingStep(turn.index, action, "")


def final_change(
    log: RunIndex, edits: list[EditingStep], after: int
) -> tuple[dict[EditingStep, Counter[str]], int]:
    """For the last diff shown after a step: how many of its lines each edit wrote, by file, of how many."""
    edited = {edit.step for edit in edits}  # an editor may echo a diff of its one change
    closing = log.steps[max(after, len(log.steps) - 20) :]
    shown = [log.text(s.index) for s in closing if s.voice is not Voice.AGENT and s.answers not in edited]
    diff = next((text for text in reversed(shown) if "\n+++ " in text), "")
    waiting = dict(list(_added_lines(diff))[:_MOST_LINES])
    total, written = len(waiting), {}
    # Latest first: a file that was written twice holds the second writing.
    writers = sorted([*edits, *_scripts(log)], key=lambda edit: edit.step) if waiting else []
    for edit in reversed(writers[-100:]):
        text = log.own_text(edit.step, 50_000)[_code_start(log, edit.step) :]
        if _is_scaffolding(edit.path) or _DEBUG_OUTPUT.search(text):
            continue
        letters = _NOT_CODE.sub("", text)
        if files := Counter(waiting.pop(line) for line in list(waiting) if line in letters):
            written[edit] = files
    return written, total
