"""The steps behind a score."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from safari.answers.findings import Finding
from safari.detectors.finding import Detection
from safari.masking import Mask
from safari.scoring.features import FINDING_FEATURES, Feature, Kind
from safari.scoring.result import CriticalTurn, Episode
from safari.scoring.tracer import SIGNAL_NAMES, Parameters
from safari.signals.tracker import StepSignals
from safari.stats.metrics import Floats
from safari.text.excerpts import line_at
from safari.trajectory import Step

_MOST_EPISODES = 5
_MOST_TURNS = 3
_LONGEST_PAUSE = 6  # steps between two rises of one episode
_SMALLEST_RISE = 0.01
_EXCERPT = 160


def episodes_of(
    contributions: Iterable[tuple[Feature, Floats]],
    parts: Sequence[slice],
    steps: Sequence[Step],
    noted: Sequence[StepSignals],
    detections: Mapping[tuple[int, str | None], Detection],
    mask: Mask,
) -> tuple[Episode, ...]:
    """Stretches of steps in which one feature raised the risk for good. A repaired error is not one."""
    names: list[str] = []
    largest, total, cause = np.zeros(len(steps)), np.zeros(len(steps)), np.full(len(steps), -1, np.int8)
    for feature, added in contributions:
        if feature.kind is Kind.EVENT and (added != added[0]).any():  # most never change in a run
            rises = _lasting_rises(added, parts)
            cause[rises > largest] = len(names)  # a step's whole rise goes to the feature that rose most
            np.maximum(largest, rises, out=largest)
            total += rises
            names.append(feature.name)
    found = []
    for code, name in enumerate(names):
        risen = np.flatnonzero(cause == code)
        starts = np.flatnonzero(np.diff(risen, prepend=-np.inf) > _LONGEST_PAUSE)
        rises, lasts = np.add.reduceat(total[risen], starts), risen[np.roll(starts, -1) - 1]
        found += [
            (round(float(rises[chosen]), 4), int(risen[starts[chosen]]), int(lasts[chosen]), name)
            for chosen in np.argsort(-rises, kind="stable")[:_MOST_EPISODES]
        ]
    found.sort(key=lambda episode: (-episode[0], episode[1]))

    def finding_in(first: int, last: int, name: str) -> Finding | None:
        shown = [(step, own) for step, own in detections if first <= step <= last and own == name]
        return detections[min(shown)].finding(lambda step: mask(steps[step].text), mask) if shown else None

    episodes = (
        Episode(
            first, last, name, rise, _excerpt(steps[first], noted[first], mask), finding_in(first, last, name)
        )
        for rise, first, last, name in found[:_MOST_EPISODES]
        if rise >= _SMALLEST_RISE
    )
    return tuple(each for each in episodes if each.finding or each.signal not in FINDING_FEATURES)


def _lasting_rises(added: Floats, parts: Sequence[slice]) -> Floats:
    """The rises at each step that hold to the end of their request."""
    rises = np.zeros(len(added))
    for rows in parts:
        lasting = np.minimum.accumulate(added[rows][::-1])[::-1]  # the least that it is from each step on
        rises[rows] = np.diff(lasting, prepend=lasting[0])
    return rises


def critical_turns_of(
    signals: Floats, parameters: Parameters, steps: Sequence[Step], mask: Mask
) -> tuple[CriticalTurn, ...]:
    """`signals` has a row for each of `steps`."""
    risks = np.fmax.reduce(signals * parameters.weights, axis=1, initial=-1.0)  # -1 without a signal
    found = []
    for _ in range(min(_MOST_TURNS, parameters.tail_size(int((risks >= 0).sum())))):
        step = int(risks.argmax())
        if risks[step] > 0:
            signal = SIGNAL_NAMES[np.nanargmax(signals[step] * parameters.weights)]
            found.append(
                CriticalTurn(
                    steps[step].index, signal, round(float(risks[step]), 6), _excerpt(steps[step], None, mask)
                )
            )
        risks[step] = -1
    return tuple(found)


def _excerpt(step: Step, noted: StepSignals | None, mask: Mask) -> str:
    start = 0
    if noted and noted.errors:
        start = noted.errors[0].span[0]
    elif noted and noted.contradicts and noted.claims_success:
        start = line_at(step.text, noted.claims_success[0], reach=60)[0]
    elif noted and step.tool_calls:
        start = len(step.prose)
    line = " ".join(mask(step.text)[start : start + 2 * _EXCERPT].split())
    return line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + "…"
