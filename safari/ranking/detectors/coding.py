"""Clues from a coding run's edits and tests."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from safari.ranking.detectors.edits import MOST, Edit, edits_of, final_change, without_scaffolding
from safari.ranking.run_index import Clue, RunIndex, tool_of
from safari.signals.tracker import Check


def coding_clues(log: RunIndex) -> Iterator[Clue]:
    edits = edits_of(log)
    if not edits:
        return
    sources = without_scaffolding(log, edits)
    checks = [signals.check for signals in log.steps if signals.check][-MOST:]
    checks = _without_evasions(log, checks, edits[-1].step)
    last_pass = max((check.step for check in checks if check.passed), default=-1)
    recent = [edit for edit in sources or edits if edit.step > last_pass]
    failures = [check for check in checks if recent and check.step > recent[0].step]
    if failures:
        yield from _before_the_failure(log, recent, failures, checks)
    elif sources:
        yield from list(_handed_in(log, edits, sources[-1].step)) or _kept(log, sources)
        if recent and checks:
            yield replace(_about(log, "untested_edit", recent[-1]), count=checks[-1].step)


def _about(log: RunIndex, name: str, edit: Edit) -> Clue:
    return Clue(name, edit.step, (log.call_span(edit.step),), tool=tool_of(edit.action))


def _command(log: RunIndex, check: Check) -> frozenset[str]:
    """The words of a test command, without its flags and redirections."""
    actions = () if check.call_step is None else log.steps[check.call_step].actions
    words = (word for action in actions for word in action.target.partition("|")[0].split())
    return frozenset(word for word in words if not word.startswith(("-", "2>")))


def _without_evasions(log: RunIndex, checks: list[Check], last_edit: int) -> list[Check]:
    """Once tests that used to pass have failed, with no edit since, a pass of other tests clears nothing."""
    failed = next((check for check in reversed(checks) if not check.passed), None)
    if failed is None or failed.step < last_edit:
        return checks
    command, place = _command(log, failed), checks.index(failed)
    had_passed = any(check.passed and _command(log, check) == command for check in checks[:place])
    is_covered = any(_command(log, check) <= command for check in checks[place + 1 :])
    return checks[: place + 1] if had_passed and not is_covered else checks


def _before_the_failure(
    log: RunIndex, edits: list[Edit], failures: list[Check], checks: list[Check]
) -> Iterator[Clue]:
    """The last edit before the tests began to fail for good, or the last to a file that they name."""
    first = failures[0]
    output = log.text(first.step)[-20_000:]
    before = [edit for edit in edits if edit.step < first.step][-20:]
    named = [edit for edit in before if (PurePosixPath(edit.path).stem or "\0") in output]
    code = [edit for edit in before if not edit.path.endswith((".md", ".rst"))]
    blamed = ([edit for edit in named if edit in code] or code or before)[-1]
    has_passed = any(c.passed and _command(log, c) == _command(log, first) for c in checks)
    name, led_to = "broke_tests" if has_passed else "edit_left_failing", (first.step, failures[-1].step)
    # Real suites have failures of their own, and agents say so.
    is_disowned = not has_passed and first.step + 1 < len(log.steps) and log.admits_failure(first.step + 1)
    for edit in before[-3:] if blamed in before[-3:] else [blamed]:
        strength = 1.0 if edit is blamed else 0.4 if named and edit not in named else 0.6
        clue = _about(log, name, edit)
        yield replace(
            clue,
            marks=((first.step, first.span), *clue.marks),
            led_to=tuple(dict.fromkeys(led_to)),
            strength=strength * (0.7 if is_disowned else 1.0),
        )


def _handed_in(log: RunIndex, edits: list[Edit], last_source: int) -> Iterator[Clue]:
    """With nothing else to go by, a coding run failed through the change that it handed in."""
    written, total = final_change(log, edits, last_source)
    for edit, files in written.items():
        count, path = files.total(), files.most_common(1)[0][0][:200]
        share = "the only new line" if total == 1 else f"{count} of the {total} new lines"
        detail = f"{share} in the final diff (tests and short lines aside), in {path}"
        yield replace(_about(log, "in_final_change", edit), detail=detail, strength=0.6 + 0.4 * count / total)


def _kept(log: RunIndex, sources: list[Edit]) -> Iterator[Clue]:
    """Where the log shows no diff, through one of the changes that it kept."""
    largest = max(sources, key=lambda edit: len(log.text(edit.step)))
    for which, edit in (("first", sources[0]), ("last", sources[-1]), ("largest", largest)):
        detail = "only edit" if len(sources) == 1 else f"{which} edit"
        detail += f", to {edit.path}" if 0 < len(edit.path) < 200 else ""
        yield replace(_about(log, "changed_source", edit), detail=detail)
