"""The check that would catch a cause, and adding such checks to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from safari.checks.calls import CallHistory
from safari.checks.candidates import comes_before, never_called, never_without, only_once
from safari.checks.check import Check
from safari.checks.expressions import COMMAND_KEYS
from safari.checks.fields import Field, Situation, mask_for
from safari.checks.file import append_check
from safari.checks.rules import apply
from safari.checks.traits import Trait
from safari.text.excerpts import one_line
from safari.triage.behaviours import Key, Sighting
from safari.triage.collection import Collection
from safari.triage.contrast import Flags
from safari.triage.describing import example_runs
from safari.triage.result import Behaviour, Pinned

_MOST_TRIED = 100  # runs that show the behaviour, and as many passing runs that do not
_CAUGHT = 0.9  # the share of the former that a check must catch
_MOST_SOURCES = 8


def check_for(key: Key, shown: Flags, example: int, runs: Collection) -> Check | None:
    """One that the runs with the behaviour break, and that the passing runs without it keep."""
    view, sightings = runs.sightings(example)
    sighting = sightings.get(key)
    if key[0] == "finding":
        return Check.against_finding(key[1]) if sighting and sighting.detection else None
    history, mask = CallHistory(view.run), mask_for(view.run, runs.mask)
    secrets = Situation.of(sighting.call, history, mask).secrets() if sighting and sighting.call else ()
    written = (form for check in _written(key, sighting, history) for form in (check, check.with_guard()))
    checks = [check for check in written if check and check.can_be_kept(mask, secrets)]
    for history in _histories(runs, runs.passed & ~shown) if checks else ():
        checks = [check for check in checks if apply(check, history).is_kept]
    caught, tried = np.zeros(len(checks)), 0
    for history in _histories(runs, shown) if checks else ():
        caught += [bool(apply(check, history).broken) for check in checks]
        tried += 1
    return next(
        (check for check, count in zip(checks, caught, strict=True) if count >= _CAUGHT * tried), None
    )


def _histories(runs: Collection, among: Flags) -> Iterator[CallHistory]:
    return (CallHistory(runs.run(int(number))) for number in np.flatnonzero(among)[:_MOST_TRIED])


def _written(key: Key, sighting: Sighting | None, history: CallHistory) -> Iterator[Check]:
    kind, *parts = key
    if sighting and sighting.trait and sighting.call:
        if kind == "unsourced":
            sources = [tool for tool in history.results_for(sighting.call) if tool != sighting.call.tool]
            yield from map(sighting.trait.must_come_from, reversed(sources[-_MOST_SOURCES:]))
        else:
            yield sighting.trait.forbidden()
    elif kind == "not_before":
        yield comes_before(parts[1], parts[0])
    elif kind == "not_given":
        yield never_without(parts[0], parts[1])
    elif kind in ("call", "again"):
        yield never_called(parts[0]) if kind == "call" else only_once(parts[0])
    elif kind in ("command", "flag") and sighting and sighting.action and (call := sighting.action.call):
        for name in COMMAND_KEYS:
            if isinstance(call.arguments, dict) and name in call.arguments:
                yield Trait(call.name, Field(("arguments", name)), "contains", parts[-1]).forbidden()


def pin_checks(causes: Sequence[Behaviour], path: Path, runs: Collection) -> Pinned:
    """A check that a passing run breaks would fail good runs, so it is written only if none does."""
    added: list[str] = []
    present: list[str] = []
    left_out = []
    for cause in causes:
        check = Check.from_table(cause.check) if cause.check else None
        if check is None:
            left_out.append(f"{cause.name}: no check can express it")
        elif breaks := _passing_breaks(cause, check, runs):
            left_out.append(
                f"{cause.name}: {breaks} of {runs.passed.sum()} passing runs do not keep its check"
            )
        elif not runs.passed.any():
            left_out.append(f"{cause.name}: there is no passing run to try its check on")
        else:
            rule = _rule_of(cause, runs)
            written, is_new = append_check(path, check, rule)
            (added if is_new else present).append(written.name)
    return Pinned(str(path), tuple(added), tuple(present), tuple(left_out))


def _rule_of(cause: Behaviour, runs: Collection) -> str:
    """As a comment for the file, which never gets a secret, even with --no-redact."""
    if cause.rule is None:
        return ""
    examples = map(runs.run, example_runs(runs, runs.found_in[cause.id].runs))
    return f"Rule: {one_line(runs.mask.turned_on().knowing(*examples)(cause.rule.quote), 200)}"


def _passing_breaks(cause: Behaviour, check: Check, runs: Collection) -> int:
    if not check.tool:
        return cause.passed.count
    histories = (CallHistory(runs.run(int(number))) for number in np.flatnonzero(runs.passed))
    return sum(not apply(check, history).is_kept for history in histories)
