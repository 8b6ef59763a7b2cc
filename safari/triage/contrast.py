"""Which behaviours are commoner in failed runs than chance, the task or the run's length can explain.

Each behaviour gets a score: how many more failed runs show it than expected, in standard deviations.
Outcomes are then shuffled among comparable runs, and a behaviour's adjusted p is the share of shuffles in
which any behaviour scores as high (Westfall and Young's max-T).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Flags = NDArray[np.bool_]
Numbers = NDArray[np.intp]
Scores = NDArray[np.float64]
Bits = NDArray[np.uint8]
Onsets = NDArray[np.uint8]  # for each behaviour and run: the band of the step at which it first shows, or 0
Method = Literal["within_tasks", "across_tasks"]

LEVEL = 0.025  # half of the 5% that is promised, so that a check of some hundred trials shows it too
_SHUFFLES, _CELLS_AT_ONCE = 1999, 200_000
_ENOUGH_MIXED_TASKS = 10
_BANDS_A_DOUBLING = 8


def band_of(steps: ArrayLike) -> Onsets:
    """Step 0 is in band 1. Each early step has a band of its own, and later ones share theirs."""
    bands: Onsets = (1 + np.round(_BANDS_A_DOUBLING * np.log2(np.maximum(steps, 0) + 1))).astype(np.uint8)
    return bands


@dataclass(frozen=True)
class Design:
    """The runs that are compared, and the groups within which their outcomes could have been swapped."""

    runs: Numbers  # in the order of their groups
    groups: Numbers
    failed: Flags
    steps: Numbers
    method: Method

    @classmethod
    def of(cls, among: Flags, failed: Flags, tasks: Numbers, steps: Numbers) -> "Design":
        """Trials of one task are compared with each other, if enough tasks have both outcomes.

        Otherwise each task counts once, as ten trials that fail alike are not ten pieces of evidence.
        """
        runs = np.flatnonzero(among)
        _, task, trials = np.unique(tasks[runs], return_inverse=True, return_counts=True)
        failures = np.bincount(task, failed[runs], len(trials))
        is_mixed = (failures > 0) & (failures < trials)
        if is_mixed.sum() >= _ENOUGH_MIXED_TASKS or 2 * failures[is_mixed].sum() > failures.sum():
            groups = np.where(trials[task] > 1, task, -1)  # tasks that were tried once make one group
            order = np.argsort(groups, kind="stable")
            runs, groups = runs[order], np.unique(groups[order], return_inverse=True)[1]
            return cls(runs, groups, failed[runs], steps[runs], "within_tasks")
        is_typical = failed[runs] == (2 * failures >= trials)[task]
        runs = runs[is_typical][np.unique(task[is_typical], return_index=True)[1]]
        return cls(runs, np.zeros_like(runs), failed[runs], steps[runs], "across_tasks")

    @classmethod
    def pooled(cls, among: Flags, failed: Flags) -> "Design":
        """With no allowance for tasks or length."""
        runs = np.flatnonzero(among)
        return cls(runs, np.zeros_like(runs), failed[runs], np.ones_like(runs), "across_tasks")

    def without(self, left_out: Flags) -> "Design":
        kept = ~left_out[self.runs]
        groups = np.unique(self.groups[kept], return_inverse=True)[1]
        return Design(self.runs[kept], groups, self.failed[kept], self.steps[kept], self.method)

    def sums(self, values: Scores) -> Scores:
        """For each row, its sum within each group."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.groups, prepend=-1)), axis=-1)


def scores(shown: Onsets, design: Design) -> Scores:
    if not (len(design.runs) and len(shown)):
        return np.zeros(len(shown))
    return np.concatenate([block.score for block in _blocks(shown, design)])


def contrast(shown: Onsets, design: Design, head_starts: Scores | None = None) -> tuple[Scores, Scores]:
    """Each behaviour's score, and its p adjusted for all. A head start counts in the shuffles too."""
    if not (len(design.runs) and len(shown)):
        return np.zeros(len(shown)), np.ones(len(shown))
    shuffles, highest, found = list(_shuffles(design)), np.zeros(_SHUFFLES), []
    starts = np.zeros(len(shown)) if head_starts is None else head_starts
    for block in _blocks(shown, design):
        own, starts = np.split(starts, [len(block.score)])
        found.append(np.where(block.score > 0, block.score + own, 0))
        excess = (block.excess(_unpacked(each, len(design.runs))) for each in shuffles)
        best = [((each - 0.5) / block.deviation[:, None] + own[:, None]).max(axis=0) for each in excess]
        highest = np.maximum(highest, np.concatenate(best))
    score = np.concatenate(found)
    as_high = _SHUFFLES - np.searchsorted(np.sort(highest), score - 1e-4)  # a tie counts against it
    return score, (1 + as_high) / (1 + _SHUFFLES)


def _rows_at_once(design: Design) -> int:
    return min(max(_CELLS_AT_ONCE // len(design.runs), 16), 400)


def _unpacked(bits: Bits, runs: int) -> NDArray[np.float32]:
    return np.unpackbits(bits, axis=1, count=runs).astype(np.float32)


def _shuffles(design: Design) -> Iterator[Bits]:
    generator, rows = np.random.default_rng(0), _rows_at_once(design)
    for start in range(0, _SHUFFLES, rows):
        draws = generator.random((min(rows, _SHUFFLES - start), len(design.runs)))
        yield np.packbits(design.failed[np.argsort(design.groups + draws)], axis=1)


@dataclass(frozen=True)
class _Block:
    residuals: NDArray[np.float32]  # what a run shows, less what its length and its group lead one to expect
    plain: NDArray[np.float32]  # the same, with no allowance for length
    deviation: Scores  # of the residuals' sum over the failed runs, under shuffling
    score: Scores

    def excess(self, failed: NDArray[np.float32]) -> NDArray[np.float32]:
        """For each behaviour, and each row of outcomes."""
        least: NDArray[np.float32] = np.minimum(self.residuals @ failed.T, self.plain @ failed.T)
        return least


def _blocks(shown: Onsets, design: Design) -> Iterator[_Block]:
    """A few behaviours at a time, so that memory does not grow with runs times behaviours."""
    failed, groups = design.failed.astype(float), design.groups
    sizes, failures = np.bincount(groups), design.sums(failed)
    weights = failures * (sizes - failures) / (sizes * np.maximum(sizes - 1, 1))
    contrasts = failed - (failures / sizes)[groups]
    rows = _rows_at_once(design)
    for start in range(0, len(shown), rows):
        onsets = shown[start : start + rows, design.runs]
        shows = (onsets > 0).astype(float)
        expected, spread = _expected_from_length(onsets, design.steps)
        residuals = shows - expected
        residuals -= (design.sums(residuals) / sizes)[:, groups]
        variance = np.maximum(design.sums(residuals**2) @ weights, 1e-9)
        # Where failed runs are the long ones, a rare behaviour varies more among them than shuffles show.
        widening = (spread @ contrasts**2 + 1e-9) / (spread.mean(axis=1) * (contrasts**2).sum() + 1e-9)
        # Allowing for length may take from a behaviour's excess, but never add to it.
        excess = np.minimum(residuals @ failed, shows @ contrasts)
        score = (excess - 0.5) / np.sqrt(variance * np.maximum(widening, 1))
        plain = shows - (design.sums(shows) / sizes)[:, groups]
        yield _Block(
            residuals.astype(np.float32), plain.astype(np.float32), np.sqrt(variance), np.maximum(score, 0)
        )


def _expected_from_length(onsets: Onsets, steps: Numbers) -> tuple[Scores, Scores]:
    """How often each run should have shown each behaviour, and the variance of that, as in a log-rank test.

    A run has a chance at each step until it shows the behaviour or ends. Later steps do not count, so
    those that a behaviour adds itself, as a loop or a needless refund does, are not held against it.
    """
    ends = band_of(steps - 1)
    last_chances = np.where(onsets > 0, np.minimum(onsets, ends), ends)
    bands = int(ends.max()) + 1
    expected, spread = np.zeros((2, *onsets.shape))
    for row, (last_chance, shows) in enumerate(zip(last_chances, onsets > 0, strict=True)):
        still_going = np.bincount(last_chance, minlength=bands)[::-1].cumsum()[::-1]
        chance = np.bincount(last_chance[shows], minlength=bands) / np.maximum(still_going, 1)
        expected[row], spread[row] = (
            chance.cumsum()[last_chance],
            (chance * (1 - chance)).cumsum()[last_chance],
        )
    return expected, spread
