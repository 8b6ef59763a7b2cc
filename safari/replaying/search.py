"""The search for the turn at which the chance of passing falls. It runs nothing: it says what to try next.

Turns count the model's replies from 0. A try at point k keeps the first k replies, so turn k is redone at
point k and kept at point k + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The chances of passing that are weighed: before and after a fall, and for a run with no fall.
_FALLS = np.array(
    [
        (before, after)
        for before in (0.3, 0.45, 0.6, 0.7, 0.8, 0.95)
        for after in (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
        if before - after >= 0.25
    ]
)
_FALL_WEIGHTS = (1 - _FALLS[:, 1]) ** 4  # the logged run failed, and few runs recover from a decisive error
_LEVELS = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
_LEVEL_WEIGHTS = np.array([4.0, 2, 1, 1, 1, 1, 1, 1, 2])
_NO_FALL_PRIOR = 0.15
_RANKING_PRIOR = 0.5  # the suspects' share; the rest is spread evenly, so that a wrong ranking costs little
_TEST_ABOVE, _DROP_BELOW, _NO_FALL_ABOVE = 0.7, 0.3, 0.95  # posterior chances

FALSE_CONFIRMATIONS = 0.05
_FEWEST_PAIRS = 5


@dataclass(frozen=True)
class Probe:
    """A try to make."""

    point: int
    testing: int | None = None  # the turn that it is a fresh sample for


@dataclass(frozen=True)
class Verdict:
    kind: Literal["confirmed", "no_fall", "too_few_samples", "out_of_reach"]
    turn: int | None = None


class Test:
    """Fresh tries on both sides of one turn. Its error rate holds whenever it is stopped."""

    def __init__(self, error_rate: float) -> None:
        self.error_rate = error_rate
        self.redone: list[bool] = []
        self.kept: list[bool] = []
        self._expected: list[tuple[float, float]] = []  # for each pair

    def add(self, passed: bool, *, is_kept: bool, expected: tuple[float, float]) -> None:
        """`expected` has the chances with the turn redone and kept, as they seemed before this try.

        The test is valid whatever a pair is expected to show, and quickest where that is right.
        """
        side = self.kept if is_kept else self.redone
        side.append(passed)
        if len(side) > len(self._expected):
            self._expected.append(expected)

    @property
    def pairs(self) -> int:
        return min(len(self.redone), len(self.kept))

    @property
    def evidence(self) -> float:
        """A likelihood ratio. With no fall, the chance that it ever reaches x is at most 1/x."""
        ratio = 1.0
        for expected, *outcomes in zip(self._expected, self.redone, self.kept, strict=False):
            neither = sum(expected) / 2
            for chance, passed in zip(expected, outcomes, strict=True):
                ratio *= chance / neither if passed else (1 - chance) / (1 - neither)
        return ratio

    @property
    def shows_a_fall(self) -> bool:
        return self.evidence * self.error_rate >= 1


class Search:
    """A noisy binary search: a posterior over the turn, and the most telling point next."""

    def __init__(
        self, turns: int, suspects: Sequence[int] = (), samples: int | None = None, tests_made: int = 0
    ) -> None:
        """`suspects` are turns, the likeliest first. `samples` fixes the fresh tries on each side."""
        self.turns = turns
        self.reach = turns  # the last point that can be tried
        self.tests: dict[int, Test] = {}
        self._samples, self._tests_made = samples, tests_made  # by earlier searches of the same run
        self._counts = np.zeros((turns + 1, 2))  # failures and passes at each point
        self._log_prior = np.log(_prior(turns, suspects))
        self._testing: int | None = None
        self._update()

    def add(self, probe: Probe, passed: bool) -> None:
        self._counts[probe.point, int(passed)] += 1
        if probe.testing is not None:
            # Each further turn is tested at half the rate, so the rates add up to less than the whole.
            rate = FALSE_CONFIRMATIONS / 2 ** (self._tests_made + len(self.tests) + 1)
            expected = float(self._before[probe.testing]), float(self._after[probe.testing])
            test = self.tests.setdefault(probe.testing, Test(rate))
            test.add(passed, is_kept=probe.point != probe.testing, expected=expected)
        self._update()

    @property
    def likeliest(self) -> tuple[int, float]:
        """A turn, and the chance that the fall is there."""
        turn = int(self._belief[:-1].argmax())
        return turn, float(self._belief[turn])

    def verdict(self) -> Verdict | None:
        """None while further tries can tell more."""
        if self._belief[-1] >= _NO_FALL_ABOVE:
            return Verdict("no_fall")
        is_beyond = self.reach < self.turns and self._belief[self.reach :].sum() >= _NO_FALL_ABOVE
        if self.reach == 0 or is_beyond:
            return Verdict("out_of_reach")
        if (turn := self._testing) is None or (test := self.tests.get(turn)) is None:
            return None
        if test.pairs >= (self._samples or _FEWEST_PAIRS) and test.shows_a_fall:
            return Verdict("confirmed", turn)
        return Verdict("too_few_samples", turn) if self._samples and test.pairs >= self._samples else None

    def next_probes(self, most: int = 1) -> list[Probe]:
        if (turn := self._testing) is None or turn >= self.reach:
            best = np.argsort(-self._information()[: self.reach + 1], kind="stable")[: (most + 1) // 2]
            return [Probe(int(point)) for point in np.resize(best, most)]
        test = self.tests.get(turn) or Test(0)
        wanted = [
            Probe(point, turn)
            for sample in range(test.pairs, self._samples or test.pairs + most)
            for point, side in ((turn, test.redone), (turn + 1, test.kept))
            if sample >= len(side)
        ]
        return wanted[:most]

    def _update(self) -> None:
        up_to, total = self._counts.cumsum(axis=0)[:-1], self._counts.sum(axis=0)
        with_fall = up_to @ _logs(_FALLS[:, 0]) + (total - up_to) @ _logs(_FALLS[:, 1])
        with_fall += self._log_prior[:, None] + np.log(_FALL_WEIGHTS / _FALL_WEIGHTS.sum())
        without = total @ _logs(_LEVELS) + np.log(_NO_FALL_PRIOR * _LEVEL_WEIGHTS / _LEVEL_WEIGHTS.sum())
        peak = max(with_fall.max(), without.max())
        falls, levels = np.exp(with_fall - peak) + 1e-300, np.exp(without - peak) + 1e-300
        # An entry for each turn, and a last one for no fall.
        weights = np.append(falls.sum(axis=1), levels.sum())
        self._belief: Floats = weights / weights.sum()
        self._before: Floats = np.append(falls @ _FALLS[:, 0], levels @ _LEVELS) / weights
        self._after: Floats = np.append(falls @ _FALLS[:, 1], levels @ _LEVELS) / weights
        if self._testing is None or self._belief[self._testing] < _DROP_BELOW:
            turn, chance = self.likeliest
            self._testing = turn if chance >= _TEST_ABOVE else None

    def _information(self) -> Floats:
        """For each point, the mutual information between a try's outcome and the place of the fall."""

        def mean(before: Floats, after: Floats) -> Floats:
            change = self._belief * (after - before)  # a point lies after the fall of every earlier turn
            return np.asarray(self._belief @ before + change.cumsum() - change)

        outcome = _entropy(mean(self._before, self._after))
        return outcome - mean(_entropy(self._before), _entropy(self._after))


def _prior(turns: int, suspects: Sequence[int]) -> Floats:
    weights = np.zeros(turns)
    for rank, turn in enumerate(dict.fromkeys(suspects), 1):
        weights[turn] = 1 / rank
    even = np.full(turns, 1 / turns)
    mixed = _RANKING_PRIOR * weights / weights.sum() + (1 - _RANKING_PRIOR) * even if suspects else even
    return np.asarray((1 - _NO_FALL_PRIOR) * mixed)


def _logs(chances: Floats) -> Floats:
    """The logarithms of the chances of failing and of passing, as two rows."""
    return np.stack([np.log(1 - chances), np.log(chances)])


def _entropy(chances: Floats) -> Floats:
    return np.asarray(-chances * np.log(chances) - (1 - chances) * np.log(1 - chances))
