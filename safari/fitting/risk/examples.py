"""Runs with known outcomes, measured once and kept without their text."""

import hashlib
import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from safari.masking import DEFAULT_MASK, Mask
from safari.scoring.meter import Measured, measure
from safari.scoring.profile import load_profile
from safari.scoring.scale import ScalePoints, points_of
from safari.scoring.turns import SignalModels
from safari.signals.fingerprint import fingerprint
from safari.stats.metrics import Flags
from safari.text.words import words
from safari.trajectory import LabelledRun, Run

_LONGEST_WORD = 24


@dataclass(frozen=True)
class RiskExample:
    measured: Measured
    failed: bool
    task: Hashable  # the same for every attempt at one task
    format: str
    domain: str | None
    agent: str | None
    fingerprint: str


def _shareable_terms(run: Run, terms: dict[str, int], mask: Mask) -> dict[str, int]:
    """Tools and plain words. Ids and amounts belong to one task, and secrets must stay out of a profile."""
    secret: set[str] = set()
    for step in run.steps:
        if (masked := mask(step.text)) != step.text:
            secret |= set(words(step.text)).difference(words(masked))
    kept = {}
    for term, first in terms.items():
        source, _, word = term.partition(":")
        is_plain_word = word.isalpha() and len(word) <= _LONGEST_WORD and word not in secret
        if is_plain_word or (source == "call" and mask(word) == word):
            kept[sys.intern(term)] = first
    return kept


def examples_of(
    runs: Iterable[LabelledRun], models: SignalModels, masking: Mask = DEFAULT_MASK
) -> tuple[list[RiskExample], list[str]]:
    """The runs that have an outcome, and warnings."""
    examples: list[RiskExample] = []
    warnings: list[str] = []
    unlabelled = not_graded = 0
    for labelled in runs:
        run, labels = labelled.run, labelled.labels
        mask = masking.turned_on().knowing(run)  # a profile is made to be shared
        warnings += map(mask, run.warnings)
        if run.is_lost:  # its warning names it
            continue
        if not labels.graded:
            not_graded += 1
            continue
        if labels.passed is None:
            unlabelled += 1
            continue
        measured, run_hash = measure(run, models, with_terms=True), fingerprint(run)
        # An outcome is the whole session's, and the riskiest request stands for it, as in `score`.
        measured = measured.part(load_profile().riskiest_part(measured))
        measured = replace(measured, terms=_shareable_terms(run, measured.terms, mask))
        task = labels.task_key or (hashlib.sha256(run.task.encode()).hexdigest() if run.task else run_hash)
        examples.append(
            RiskExample(
                measured, not labels.passed, task, run.format, labels.domain, labels.agent_model, run_hash
            )
        )
    for count, why in ((unlabelled, "have no outcome"), (not_graded, "were not graded")):
        if count:
            warnings.append(
                f"left out {count:,} of {unlabelled + not_graded + len(examples):,} runs, which {why}"
            )
    if len(examples) > 1 and len({example.task for example in examples}) == 1:
        warnings.append("all runs attempt one task, so the figures say nothing about other tasks")
        examples = [replace(example, task=number) for number, example in enumerate(examples)]
    return examples, warnings


def passing_scale(examples: Iterable[RiskExample]) -> ScalePoints:
    return points_of(example.measured.signals for example in examples if not example.failed)


def failures(examples: Sequence[RiskExample]) -> Flags:
    return np.array([example.failed for example in examples], dtype=bool)
