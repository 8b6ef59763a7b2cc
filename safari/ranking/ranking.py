"""The answer with no model: the detectors' findings, and the steps ranked with them in view."""

from dataclasses import dataclass, replace
from functools import cache

from safari.answers.faults import Category, Fault, Ranking, RuledOut
from safari.detectors.detector import call_mark
from safari.detectors.finding import Detection, MaskedText, evidence_for, quote
from safari.detectors.scan import Scanner, scan
from safari.masking import DEFAULT_MASK, Mask
from safari.ranking.features import Features, features_of, setting_of
from safari.ranking.model import shipped
from safari.ranking.run_index import RunIndex
from safari.signals.requests import requests_of
from safari.text.excerpts import Span
from safari.trajectory import Run, Step

_SUREST = {"finding": 0.9, "guess": 0.5}  # a run's only turn would otherwise be certain
_MOST_RULED_OUT = 5
# What a guess says of its step: the first of these features that it has. None of them is a fault.
_DESCRIPTIONS = {
    "diverges": "here the run departs from the passing one",
    "in_the_final_diff": "it wrote part of the final diff",
    "hands_off": "it hands the task over",
    "first_change": "it makes the run's first change",
    "changes": "it makes a change",
    "proposes_the_change": "it is the last message before the first change",
    "call_failed": "its call returned an error",
    "by_a_person": "it is a request that the agent had to interpret",
    "enters_the_answer": "words of the final answer first appear here",
    "concludes": "it draws a conclusion",
    "first_action": "it is the run's first action",
}


@dataclass(frozen=True)
class Examination:
    """The steps worth ranking, each with its features, and what the detectors found."""

    log: RunIndex
    features: dict[int, Features]
    setting: str
    detections: list[Detection]


def examine(run: Run, parted_at: int | None = None, scanner: Scanner | None = None) -> Examination:
    scanner = scanner or scan(run)
    log, detections = RunIndex(run, scanner.tracker), scanner.at_end()
    own = [each for each in detections if not each.is_from_outside]
    return Examination(log, features_of(log, own, parted_at), setting_of(log), detections)


def rank(
    run: Run,
    *,
    top: int = 3,
    mask: Mask = DEFAULT_MASK,
    parted_at: int | None = None,
    scanner: Scanner | None = None,
) -> Ranking:
    """The findings, and the likeliest decisive steps if the run failed.

    `parted_at` is the step where it diverges from a passing run of the same task.
    `scanner` is for a caller that has scanned the run already.
    """
    seen, hide = examine(run, parted_at, scanner), mask.knowing(run)
    masked = cache(lambda step: hide(run.steps[step].text))
    best = list(shipped().chances(seen.features, seen.setting).items())[:top]
    return Ranking(
        tuple(_fault(seen, step, chance, masked, hide) for step, chance in best),
        _ruled_out(seen, {step for step, _ in best}, masked),
        tuple(detection.finding(masked, hide) for detection in seen.detections),
    )


def _fault(seen: Examination, step: int, chance: float, masked: MaskedText, mask: Mask) -> Fault:
    log, source = seen.log, seen.log.run.steps[step]
    action = next(iter(log.steps[step].actions), None)
    blank = len(source.text) - len(source.text.lstrip())
    opening = evidence_for((call_mark(source, action),), masked) or evidence_for(
        ((step, (blank, blank + 160)),), masked
    )
    description = next((text for name, text in _DESCRIPTIONS.items() if name in seen.features[step]), None)
    guess = Fault(
        step=step,
        source_id=source.source_id and mask(source.source_id),
        agent=mask(source.agent),
        category=Category.OTHER,
        confidence=round(min(chance, _SUREST["guess"]), 3),
        summary=f"A place to look: {description or 'it ranks high by its length and place in the run'}.",
        fix="",
        evidence=opening,
        tool=mask(action.name) if action and action.call else None,
        basis="guess",
    )
    own = (each for each in seen.detections if not each.is_from_outside)
    detection = next((each for each in own if log.author_of.get(each.step, each.step) == step), None)
    if detection is None:
        return guess
    finding = detection.finding(masked, mask)
    evidence = finding.evidence
    if not any(each.step == step for each in evidence):
        evidence = tuple(sorted((*opening, *evidence), key=lambda each: each.step))
    return replace(
        guess,
        category=Category(detection.kind.category),
        confidence=round(min(chance, _SUREST["finding"]), 3),
        summary=finding.summary,
        fix=finding.fix,
        evidence=evidence,
        led_to=detection.led_to,
        tool=detection.tool and mask(detection.tool),
        last_step=detection.last_step,
        basis="finding",
        party=finding.party,
    )


def _was_not_allowed(step: Step, span: Span) -> bool:
    """A call that the user or a permission stopped is not made up for by a different one."""
    return any(each.is_declined for each in step.results) or "permission" in step.text[slice(*span)].lower()


def _ruled_out(seen: Examination, suspects: set[int], masked: MaskedText) -> tuple[RuledOut, ...]:
    """Errors that a later call of the same request made up for."""
    log, taken = seen.log, suspects | {step for each in seen.detections for step, _ in each.marks}
    requests = [log.run.request] if log.run.request else requests_of(log.run)
    repaired = {
        (error.call_step, id(error.action)): error  # a trace tells of one error in up to three steps
        for error in reversed(log.tracker.ledger.errors)
        if error.repaired_at is not None
        and any(each.start <= error.step and error.repaired_at <= each.end for each in requests)
        and not _was_not_allowed(log.run.steps[error.step], error.span)
        and taken.isdisjoint({error.step, log.author_of.get(error.call_step or 0, error.call_step)})
    }
    # Outages first: they are what a reader of the log is likeliest to blame.
    shown = sorted(repaired.values(), key=lambda error: (not error.transient, error.step))[:_MOST_RULED_OUT]
    return tuple(
        RuledOut(
            error.step, f"“{quote((error.step, error.span), masked, 70)}”, recovered at {error.repaired_at}"
        )
        for error in sorted(shown, key=lambda error: error.step)
    )
