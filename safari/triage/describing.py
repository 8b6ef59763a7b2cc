"""A counted behaviour with its name, examples, rule and fix."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from safari.answers.evidence import Evidence
from safari.answers.faults import Rule
from safari.answers.findings import Finding
from safari.detectors.finding import evidence_for
from safari.toolbox.view import RunView
from safari.triage.behaviours import Key, Sighting, standing_instructions
from safari.triage.candidates import MOST_ALSO, BehaviourGroup
from safari.triage.cause_list import KnownCause, known_as
from safari.triage.collection import Collection, FoundIn
from safari.triage.contrast import Flags
from safari.triage.naming import fix_for, id_of, name_of
from safari.triage.result import Behaviour, CauseExample, RunCount

_EXAMPLES, _LONGEST_RULE = 3, 600
_MOST_READ_FOR_A_FIX = 15


def describe(group: BehaviourGroup, runs: Collection, known: Sequence[KnownCause] = ()) -> Behaviour:
    key, patterns = group.key, group.patterns
    examples, fix, rule = [], fix_for(key), None
    party = runs.party_of(key)
    for number in example_runs(runs, group.runs):
        examples.append(_example_of(runs, key, number))
        view, sighting = _sighting(runs, key, number)
        if party and (finding := _finding(view, sighting)) and finding.party == party:
            fix = fix or finding.fix
        if sighting and sighting.trait and not rule:
            rule = _rule(view, sighting.trait.rule)
    earlier = known_as(patterns, known)
    own_id = earlier.id if earlier else id_of(key)
    runs.found_in[own_id] = FoundIn(group.runs, partial(_example_of, runs, key))
    return Behaviour(
        own_id,
        name_of(key),
        "finding" if key[0] == "finding" else "pattern",
        *counts(runs, group.runs, np.ones(len(runs), bool)),
        p_adjusted=group.p_adjusted,
        examples=tuple(examples),
        fix=fix or _usual_fix(runs, key, group.runs),
        rule=rule,
        also=tuple(map(name_of, group.merged[:MOST_ALSO])),
        patterns=patterns,
        party=party,
        not_graded=RunCount.of(group.runs, runs.not_graded),
    )


def counterpart(runs: Collection, shown: Flags) -> str | None:
    """A passing run without the behaviour, of the same task as its first example."""
    own = runs.entry(example_runs(runs, shown)[0])
    others = runs.passed & ~shown
    for entry in (each for each in runs.entries() if others[each.number]):
        if entry.info.task_key == own.info.task_key and (own.info.task_key or entry.wording == own.wording):
            return runs.shown_info(entry.number).name
    return None


def counts(runs: Collection, shown: Flags, among: Flags) -> tuple[RunCount, RunCount, RunCount]:
    """In failed runs, in passing ones, and in those with no outcome."""
    failed, passed = runs.failed & among, runs.passed & among
    return (
        RunCount.of(shown, failed),
        RunCount.of(shown, passed),
        RunCount.of(shown, among & runs.unlabelled),
    )


def example_runs(runs: Collection, shown: Flags) -> list[int]:
    """Failed runs of different tasks. Best are those whose task passes without it, and then short ones."""
    choices = (shown & runs.failed, shown & ~runs.passed)
    numbers = np.flatnonzero(next((each for each in choices if each.any()), shown))
    tasks = runs.tasks
    has_counterpart = np.isin(tasks[numbers], tasks[runs.passed & ~shown])
    ordered = numbers[np.lexsort((runs.steps[numbers], ~has_counterpart))]

    def distinct() -> Iterator[int]:
        seen = set()
        for number in ordered:
            if tasks[number] not in seen:
                seen.add(tasks[number])
                yield int(number)

    return list(islice(distinct(), _EXAMPLES))


def example(
    runs: Collection, number: int, step: int | None, summary: str, evidence: tuple[Evidence, ...]
) -> CauseExample:
    info = runs.shown_info(number)
    shown = next((each for each in evidence if each.step == step), evidence[0] if evidence else None)
    step, quote = (shown.step, shown.quote) if shown else (step, None)
    return CauseExample(
        info.path,
        info.id or "",
        info.task_id,
        info.name,
        step,
        quote,
        summary,
        evidence,
        request=info.request,
    )


def _usual_fix(runs: Collection, key: Key, shown: Flags) -> str:
    """One kind of finding can have several fixes, and the first example's may be a rare one."""
    numbers = np.flatnonzero(shown)
    spread = numbers[:: math.ceil(len(numbers) / _MOST_READ_FOR_A_FIX)]
    findings = (_finding(*_sighting(runs, key, int(number))) for number in spread)
    fixes = Counter(each.fix for each in findings if each)
    usual = max(fixes, key=fixes.__getitem__, default="Read the examples.")
    return f"These runs need different fixes. The commonest: {usual}" if len(fixes) > 1 else usual


def _sighting(runs: Collection, key: Key, number: int) -> tuple[RunView, Sighting | None]:
    view, sightings = runs.sightings(number)
    return view, sightings.get(("call", key[1]) if key[0] in ("not_before", "not_given") else key)


def _example_of(runs: Collection, key: Key, number: int) -> CauseExample:
    view, sighting = _sighting(runs, key, number)
    if finding := _finding(view, sighting):
        told = example(runs, number, finding.step, finding.summary, finding.evidence)
        quote = told.quote if told.step == finding.step else None
        return replace(told, step=finding.step, quote=quote, grader_evidence=finding.grader_evidence)
    if sighting is None:
        return example(runs, number, None, "", ())
    return example(runs, number, sighting.step, "", evidence_for(sighting.all_marks(view), view.text))


def _finding(view: RunView, sighting: Sighting | None) -> Finding | None:
    if sighting and sighting.detection:
        return sighting.detection.finding(view.text, view.mask)
    return sighting.graded if sighting else None


def _rule(view: RunView, sentence: str) -> Rule | None:
    instructions = standing_instructions(view.run)
    if not sentence or (start := instructions.find(sentence)) < 0:
        return None
    end = start + min(len(sentence), _LONGEST_RULE)
    return Rule(view.mask(instructions)[start:end], start, end)
