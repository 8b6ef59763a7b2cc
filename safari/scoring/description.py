"""A risk curve in one sentence, such as "low until step 40, jumps at 41, and stays high".

Smoothing only chooses what to say. Every step and value in the sentence is read from the curve itself.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from safari.stats.metrics import Flags, Floats

LEVELS = {"low": (0.0, 1 / 3), "medium": (1 / 3, 2 / 3), "high": (2 / 3, 1.0)}
NOTABLE = 0.1 - 1e-9  # the smallest change that is mentioned; in floats, 0.3 - 0.2 is under 0.1
_LONGEST_SPIKE = 4  # steps
_MOST_JUMPS = 3
_MOST_CLAUSES = 5
_NOISE_LEFT = 0.012  # the standard deviation that smoothing aims for


@dataclass(frozen=True)
class Clause:
    """What the curve does from step `first` to step `last`."""

    verb: Literal["stays", "varies", "rises", "falls", "jumps", "drops"]
    first: int
    last: int
    values: tuple[float, float]  # the least and greatest where it stays or varies; else the first and last

    @property
    def is_level(self) -> bool:
        return self.verb in ("stays", "varies")

    @property
    def level(self) -> str | None:
        """The level that holds both values, if one does. A curve that varies is always given in numbers."""
        if self.verb == "varies":
            return None
        least, most = sorted(self.values)
        return next((name for name, (low, high) in LEVELS.items() if low <= least and most <= high), None)


class Outline(NamedTuple):
    clauses: list[Clause]
    curve: Floats  # without its spikes, which is what the clauses hold for
    spikes: int


def describe(risks: Floats, first: int = 0) -> str:
    """`first` is the step of the first risk."""
    clauses, curve, spikes = outline(risks)
    clauses = [replace(each, first=each.first + first, last=each.last + first) for each in clauses]
    phrases = [_phrase(clauses, position) for position in range(len(clauses))]
    sentence = ", ".join([*phrases[:-1], f"and {phrases[-1]}"]) if len(phrases) > 1 else phrases[0]
    if spikes:
        highest = np.where(risks != curve, risks, -1).argmax()
        which = "a spike" if spikes == 1 else f"{spikes:,} spikes, the highest"
        sentence += f", apart from {which} to {risks[highest]:.2f} at step {first + highest}"
    before, word, after = sentence.partition("step ")
    return before + word + after.replace("step ", "")


def outline(risks: Floats) -> Outline:
    noise = _noise(risks)
    sudden = max(NOTABLE, 6 * noise)  # a difference of two noisy values seldom passes this
    in_spike = _in_spike(risks, sudden)
    # A spike's steps take the value of the step before it, and no clause starts or ends on one.
    before = np.maximum.accumulate(np.arange(len(risks)) * ~in_spike)
    curve = risks[before]
    clauses = _clauses(curve, _jump_sizes(curve, sudden) * ~in_spike[:-1], noise)
    clauses = [replace(one, first=before.item(one.first), last=before.item(one.last)) for one in clauses]
    return Outline(clauses, curve, int(np.count_nonzero(in_spike[1:] & ~in_spike[:-1])))


def _clauses(curve: Floats, jump_sizes: Floats, noise: float) -> list[Clause]:
    """With as many of the largest jumps as a short sentence has room for."""
    steps = np.flatnonzero(jump_sizes)
    largest = steps[np.argsort(-jump_sizes[steps], kind="stable")[: _MOST_JUMPS + 1]]
    for count in range(min(len(largest), _MOST_JUMPS), 0, -1):
        # Naming two of a hundred like jumps would mislead.
        if count == len(largest) or jump_sizes[largest[count - 1]] >= 1.25 * jump_sizes[largest[count]]:
            clauses = _around_jumps(curve, sorted((largest[:count] + 1).tolist()), noise)
            if len(clauses) <= _MOST_CLAUSES:
                return clauses
    return _stretch(curve, 0, len(curve) - 1, noise)


def _noise(risks: Floats) -> float:
    """A standard deviation, from the median change between steps, which a few jumps do not move."""
    if len(risks) < 8:
        return 0.0
    changes = np.diff(risks)[:: len(risks) // 5000 * 2 + 1]
    # A curve that goes up and down in turn has a large median change, but no slope.
    slope = np.median(changes[1:] + changes[:-1]) / 2
    return float(1.05 * np.median(np.abs(changes - slope)))


def _in_spike(risks: Floats, sudden: float) -> Flags:
    """A spike is a jump that is undone within a few steps."""
    before = np.flatnonzero(np.diff(risks) >= sudden)
    in_spike = np.zeros(len(risks), bool)
    for width in range(1, min(_LONGEST_SPIKE, max(1, len(risks) // 5)) + 1):
        before = before[before + width + 1 < len(risks)]
        left = risks[before + width + 1] - risks[before]
        is_back = (left < sudden / 2) & (left > -sudden)
        in_spike[before[is_back, None] + np.arange(1, width + 1)] = True
        before = before[left >= sudden / 2]
    return in_spike


def _jump_sizes(curve: Floats, sudden: float) -> Floats:
    """Of each change, or 0 if it is small or one of several like it in a row, which make a steep slope."""
    changes = np.pad(np.diff(curve), 1)
    large = np.flatnonzero(np.abs(changes) >= sudden)
    alone = large[np.maximum(changes[large - 1] / changes[large], changes[large + 1] / changes[large]) <= 0.6]
    sizes = np.zeros(len(curve) - 1)
    sizes[alone - 1] = np.abs(changes[alone])
    return sizes


def _around_jumps(curve: Floats, jumps: list[int], noise: float) -> list[Clause]:
    clauses = []
    for first, end in pairwise([0, *jumps, len(curve)]):
        if first:
            values = curve.item(first - 1), curve.item(first)
            clauses.append(Clause("jumps" if values[1] > values[0] else "drops", first, first, values))
        if not first or end - first > 1:
            clauses += _stretch(curve, first, end - 1, noise)
    return clauses


def _stretch(curve: Floats, first: int, last: int, noise: float) -> list[Clause]:
    """Steps without a named jump: one slope, a slope up and one down in either order, or a range."""
    smooth = _smoothed(curve[first : last + 1], noise)
    if np.ptp(smooth) >= NOTABLE:
        for turns in ([], [int(smooth.argmax())], [int(smooth.argmin())]):
            legs = list(pairwise([0, *turns, len(smooth) - 1]))
            if all(_is_slope(smooth[a : b + 1], curve[first + b] - curve[first + a]) for a, b in legs):
                if not turns:
                    return _slope_between_levels(curve, first, smooth)
                return [_slope(curve, first + a, first + b) for a, b in legs]
    level = _level(curve, first, last)
    is_wide = np.ptp(smooth) >= 1.5 * NOTABLE or level.values[1] - level.values[0] > 0.5
    return [replace(level, verb="varies") if is_wide else level]


def _smoothed(values: Floats, noise: float) -> Floats:
    reach = min(math.ceil((noise / _NOISE_LEFT) ** 2) // 2, len(values) // 6)
    if not reach:
        return values
    sums, steps = np.append(0, values.cumsum()), np.arange(len(values))
    starts, ends = np.maximum(steps - reach, 0), np.minimum(steps + reach + 1, len(values))
    means: Floats = (sums[ends] - sums[starts]) / (ends - starts)
    return means


def _is_slope(smooth: Floats, real_change: float) -> bool:
    """It gets somewhere, and never goes back by half as much."""
    upward = smooth if real_change > 0 else -smooth
    change, setback = upward[-1] - upward[0], (np.maximum.accumulate(upward) - upward).max()
    return bool(min(change, abs(real_change)) >= NOTABLE and setback < change / 2)


def _slope_between_levels(curve: Floats, first: int, smooth: Floats) -> list[Clause]:
    """A slope, apart from a level start or end that takes a quarter of the steps or more."""
    share, last = (smooth - smooth[0]) / (smooth[-1] - smooth[0]), len(smooth) - 1
    start = int((share > 0.1).argmax()) - 1
    end = last - int((share[::-1] < 0.9).argmax()) + 1
    enough = max(4, len(smooth) // 4)
    start, end = start if start >= enough else 0, end if last - end >= enough else last
    if not _is_slope(smooth[start : end + 1], curve[first + end] - curve[first + start]):
        start, end = 0, last
    before = [_level(curve, first, first + start)] if start else []
    after = [_level(curve, first + end, first + last)] if end < last else []
    return [*before, _slope(curve, first + start, first + end), *after]


def _slope(curve: Floats, first: int, last: int) -> Clause:
    values = curve.item(first), curve.item(last)
    return Clause("rises" if values[1] > values[0] else "falls", first, last, values)


def _level(curve: Floats, first: int, last: int) -> Clause:
    values = curve[first : last + 1]
    return Clause("stays", first, last, (float(values.min()), float(values.max())))


def _phrase(clauses: list[Clause], position: int) -> str:
    clause, following = clauses[position], next(iter(clauses[position + 1 :]), None)
    one, other = (f"{value:.2f}" for value in clause.values)
    if clause.verb in ("jumps", "drops"):
        is_said_next = following and following.is_level and following.level and not clause.level
        return f"{clause.verb} {'' if is_said_next else f'to {other} '}at step {clause.first}"
    ends_in_jump = following is not None and following.verb in ("jumps", "drops")
    if not clause.is_level:
        origin = "" if position else f"from {one} "
        return f"{clause.verb} {origin}to {other}" + ("" if ends_in_jump else f" by step {clause.last}")
    where = clause.level or (f"at {one}" if one == other else f"between {one} and {other}")
    said = f"{clause.verb} {where}" if position or clause.verb == "varies" else where
    if clause.last == clauses[0].first:
        return f"{said} at step {clause.last}"
    if following is None:
        return said if position else f"{said} throughout"
    return said if position and ends_in_jump else f"{said} until step {clause.last}"
