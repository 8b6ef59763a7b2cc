"""Clues from a coding run's edits and tests."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from safari.investigation.ranker.scene import Clue, Scene, tool_of
from safari.signals.actions import Action, Effect
from safari.signals.tracker import Check, StepSignals

_MOST = 1000  # edits and test runs that are looked at, the latest
_SCAFFOLDING = re.compile(
    r"(?:^|_)(?:tests?|repro\w*|debug|check|verify)(?:$|[_.\d])|^conftest", re.IGNORECASE
)
_DEBUG_OUTPUT = re.compile(r"(?:print|write|log)\(.{0,6}DEBUG|/DEBUG")


def coding_clues(scene: Scene) -> Iterator[Clue]:
    edits = [turn for turn in scene.turns if turn.actions and scene.took_effect(turn, Effect.EDIT)][-_MOST:]
    if not edits:
        return
    sources = _without_scaffolding(scene, edits)
    checks = [signals.check for signals in scene.steps if signals.check][-_MOST:]
    last_pass = max((check.step for check in checks if check.passed), default=-1)
    recent = [edit for edit in sources or edits if edit.index > last_pass]
    failures = [check for check in checks if recent and check.step > recent[0].index]
    if failures:
        yield from _before_the_failure(scene, recent, failures, checks)
    elif sources:
        yield from _kept(scene, sources)
        if recent and checks:
            yield replace(_about(scene, "untested_edit", recent[-1]), count=checks[-1].step)


def _edit(turn: StepSignals) -> Action:
    return next(action for action in turn.actions if action.effect is Effect.EDIT)


def _about(scene: Scene, name: str, turn: StepSignals) -> Clue:
    return Clue(name, turn.index, (scene.call(turn.index),), tool=tool_of(_edit(turn)))


def _without_scaffolding(scene: Scene, edits: list[StepSignals]) -> list[StepSignals]:
    """Leave out tests, debugging output, and scripts that were removed again and changed no file."""
    removals = (t for t in scene.turns[-_MOST:] if any(action.target == "rm" for action in t.actions))
    removed = {word for turn in removals for word in re.findall(r"[\w./-]+", scene.own(turn.index))}
    kept = []
    for edit in edits:
        path, text = _edit(edit).target, scene.own(edit.index)
        is_scratch = _SCAFFOLDING.search(PurePosixPath(path).stem) or (
            path in removed and ".write" not in text
        )
        if not is_scratch and not _DEBUG_OUTPUT.search(text):
            kept.append(edit)
    return kept


def _command(scene: Scene, check: Check) -> frozenset[str]:
    """The words of a test command, without its flags and redirections."""
    actions = () if check.call_step is None else scene.steps[check.call_step].actions
    words = (word for action in actions for word in action.target.partition("|")[0].split())
    return frozenset(word for word in words if not word.startswith(("-", "2>")))


def _before_the_failure(
    scene: Scene, edits: list[StepSignals], failures: list[Check], checks: list[Check]
) -> Iterator[Clue]:
    """The last edit before the tests began to fail for good, or the last to a file that they name."""
    first = failures[0]
    output = scene.text(first.step)[-20_000:]
    before = [edit for edit in edits if edit.index < first.step][-20:]
    named = [edit for edit in before if (PurePosixPath(_edit(edit).target).stem or "\0") in output]
    blamed = (named or before)[-1]
    has_passed = any(c.passed and _command(scene, c) == _command(scene, first) for c in checks)
    name, led_to = "broke_tests" if has_passed else "edit_left_failing", (first.step, failures[-1].step)
    # Real suites have failures of their own, and agents say so.
    is_disowned = (
        not has_passed and first.step + 1 < len(scene.steps) and scene.admits_failure(first.step + 1)
    )
    for edit in before[-3:] if blamed in before[-3:] else [blamed]:
        strength = 1.0 if edit is blamed else 0.4 if named and edit not in named else 0.6
        clue = _about(scene, name, edit)
        yield replace(
            clue,
            marks=((first.step, first.span), *clue.marks),
            led_to=tuple(dict.fromkeys(led_to)),
            strength=strength * (0.7 if is_disowned else 1.0),
        )


def _kept(scene: Scene, sources: list[StepSignals]) -> Iterator[Clue]:
    """With nothing else to go by, a coding run failed through a change that it kept."""
    largest = max(sources, key=lambda edit: len(scene.text(edit.index)))
    for which, edit in (("first", sources[0]), ("last", sources[-1]), ("largest", largest)):
        path, detail = _edit(edit).target, "only edit" if len(sources) == 1 else f"{which} edit"
        detail += f", to {path}" if 0 < len(path) < 200 else ""
        yield replace(_about(scene, "changed_source", edit), detail=detail)
