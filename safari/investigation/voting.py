"""`--samples`: one answer from several investigations of a run."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mode

from safari.answers.faults import Fault
from safari.investigation.result import Investigation, Vote


def vote(samples: Sequence[Investigation], top: int) -> Investigation:
    """The step that most samples put first. To blame no step takes more than half of all samples.

    So does `no_fault` by itself: a sample that blames another party has seen a failure.
    """
    if len(samples) == 1:
        return samples[0]
    answered = [sample for sample in samples if sample.status != "inconclusive"]
    camps: dict[int | None, list[Investigation]] = {}
    for sample in answered:
        camps.setdefault(sample.faults[0].step if sample.status == "attributed" else None, []).append(sample)

    def confidence(step: int | None) -> float:
        """A sample that does not name the step counts as 0."""
        named = (fault.confidence for sample in answered for fault in sample.faults if fault.step == step)
        return round(sum(named) / len(answered), 3)

    order = sorted(camps, key=lambda step: (-len(camps[step]), -confidence(step)))
    steps, failed = [step for step in order if step is not None], len(samples) - len(answered)
    if 2 * len(camps.get(None, ())) > len(samples):
        parties = [sample.party for sample in camps[None]]
        party = None if 2 * parties.count(None) > len(samples) else mode(filter(None, parties))
        result = next(sample for sample in camps[None] if sample.party == party)
    elif steps:
        result = max(camps[steps[0]], key=lambda sample: sample.faults[0].confidence)
        others = (fault for sample in (result, *answered) for fault in sample.faults)
        faults: dict[int, Fault] = {}
        for fault in [result.faults[0], *(camps[step][0].faults[0] for step in steps[1:]), *others]:
            faults.setdefault(fault.step, fault)
        ranked = [replace(one, confidence=confidence(one.step), verified=False) for one in faults.values()]
        ranked = [replace(ranked[0], verified=True), *sorted(ranked[1:], key=lambda one: -one.confidence)]
        cleared = tuple(one for one in result.ruled_out if one.step not in faults)
        result = replace(result, faults=tuple(ranked[:top]), ruled_out=cleared)
    else:
        result = next(sample for sample in samples if sample.status == "inconclusive")
    warnings = [warning for sample in samples for warning in sample.warnings]
    if failed and answered:
        reason = next(sample.reason for sample in samples if sample.status == "inconclusive")
        warnings.append(f"{failed} of {len(samples)} samples gave no answer: {reason}")
    votes = tuple(Vote(step, len(camps[step])) for step in order)
    return replace(result, samples=len(samples), votes=votes, warnings=tuple(dict.fromkeys(warnings)))
