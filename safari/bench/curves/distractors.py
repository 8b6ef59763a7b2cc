"""Whether one series' description is false of another."""

from collections import defaultdict

import numpy as np

from safari.bench.curves.table import Series
from safari.scoring.description import LEVELS, NOTABLE, Clause, describe, outline
from safari.stats.metrics import Floats
from safari.text.words import words

_ALIKE = 0.3  # the correlation from which two series may share a description
_POINTS = 64


class Distractors:
    def __init__(self, found: list[Series]) -> None:
        self._shapes: dict[tuple[str, ...], list[Floats]] = defaultdict(list)  # by description
        for series in found:
            if not series.is_risk:
                self._shapes[tuple(words(series.description))].append(_shape(series.values))

    def taken_from(self, other: Series, series: Series) -> str | None:
        """The other's description, if it is false of the series."""
        if series.is_risk != other.is_risk:
            return None
        if series.is_risk:
            return _false_sentence(other.values, series.values)
        # Code cannot read a table's text, so it goes by the shapes of all series that were so described.
        own, theirs = words(series.description), words(other.description)
        says_the_same = set(own) <= set(theirs) or set(own) >= set(theirs)
        likeness = (np.array(self._shapes[tuple(theirs)]) @ _shape(series.values)).max()
        return None if says_the_same or likeness >= _ALIKE else other.description


def _false_sentence(other: Floats, curve: Floats) -> str | None:
    """The other curve is described at this one's length, as a step past the end would give it away."""
    other = other[np.arange(len(curve)) * len(other) // len(curve)]
    refuted = [clause for clause in outline(other).clauses if _refutes(curve, clause)]
    if not refuted:
        return None
    without_spikes = outline(curve).curve  # it must be false of that too
    return describe(other) if any(_refutes(without_spikes, clause) for clause in refuted) else None


def _refutes(curve: Floats, clause: Clause) -> bool:
    """Whether the clause is false of the curve by a margin, so that no reader could take it for true."""
    if clause.is_level:
        least, most = LEVELS[clause.level] if clause.level else clause.values
        own = curve[clause.first : clause.last + 1]
        return bool(np.mean((own < least - NOTABLE) | (own > most + NOTABLE)) >= 0.25)
    if clause.verb in ("rises", "falls"):
        return bool(abs(curve[clause.last] - clause.values[1]) > 1.5 * NOTABLE)
    nearby = np.diff(curve[max(clause.first - 3, 0) : clause.first + 3])
    return bool((nearby if clause.verb == "jumps" else -nearby).max() < NOTABLE / 2)


def _shape(values: Floats) -> Floats:
    """A vector whose product with another is their correlation, plus 1 if both are constant or mere noise."""
    steps = np.flatnonzero(np.isfinite(values))
    centred = values[steps] - values[steps].mean()
    if not np.ptp(centred):
        return np.append(np.zeros(_POINTS), 1)
    each = len(values) // _POINTS + 1
    filled = np.interp(np.linspace(0, len(values) - 1, _POINTS * each), steps, centred)
    means = filled.reshape(_POINTS, each).mean(axis=1) - filled.mean()
    energy = centred @ centred
    is_one_spike = (centred**2).max() > energy / 2
    is_noise = len(steps) >= 8 and centred[1:] @ centred[:-1] < 0.3 * energy and not is_one_spike
    return np.append(means / (np.linalg.norm(means) or 1), is_noise)
