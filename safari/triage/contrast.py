"""Which behaviours are commoner in failed runs than chance, the task or the run's length can explain.

Each behaviour gets a score: how many more failed runs show it than expected, in standard deviations.
Outcomes are then shuffled among comparable runs, and a behaviour's adjusted p is the share of shuffles in
which any behaviour scores as high (Westfall and Young's max-T).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Numbers = NDArray[np.intp]
Scores = NDArray[np.float64]
Bits = NDArray[np.uint8]  # a row for each behaviour, with a bit for each run
Method = Literal["within_tasks", "across_tasks"]

LEVEL = 0.025  # half of the 5% that is promised, so that a check of some hundred trials shows it too
_SHUFFLES, _CELLS_AT_ONCE = 1999, 200_000
_ENOUGH_MIXED_TASKS = 10
_GROWTHS = (0.0, 0.5, 1.0, 1.5)  # the chances of a behaviour grow with these powers of a run's length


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


def scores(shown: Bits, design: Design) -> Scores:
    if not (len(design.runs) and len(shown)):
        return np.zeros(len(shown))
    return np.concatenate([block.score for block in _blocks(shown, design)])


def contrast(shown: Bits, design: Design, head_starts: Scores | None = None) -> tuple[Scores, Scores]:
    """Each behaviour's score, and its p adjusted for all. A head start counts in the shuffles too."""
    if not (len(design.runs) and len(shown)):
        return np.zeros(len(shown)), np.ones(len(shown))
    shuffles, highest, found = list(_shuffles(design)), np.zeros(_SHUFFLES), []
    starts = np.zeros(len(shown)) if head_starts is None else head_starts
    for block in _blocks(shown, design):
        own, starts = np.split(starts, [len(block.score)])
        found.append(np.where(block.score > 0, block.score + own, 0))
        excess = (block.residuals @ _unpacked(each, len(design.runs)).T for each in shuffles)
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
    deviation: Scores  # of their sum over the failed runs, under shuffling
    score: Scores


def _blocks(shown: Bits, design: Design) -> Iterator[_Block]:
    """A few behaviours at a time, so that memory does not grow with runs times behaviours."""
    failed, groups = design.failed.astype(float), design.groups
    sizes, failures = np.bincount(groups), design.sums(failed)
    weights = failures * (sizes - failures) / (sizes * np.maximum(sizes - 1, 1))
    contrasts = failed - (failures / sizes)[groups]
    rows = _rows_at_once(design)
    for start in range(0, len(shown), rows):
        shows = np.unpackbits(shown[start : start + rows], axis=1)[:, design.runs].astype(float)
        expected = _expected_from_length(shows, design.steps)
        residuals = shows - expected
        residuals -= (design.sums(residuals) / sizes)[:, groups]
        variance = np.maximum(design.sums(residuals**2) @ weights, 1e-9)
        # Where failed runs are the long ones, a rare behaviour varies more among them than shuffles show.
        spread = expected * (1 - expected)
        widening = (spread @ contrasts**2 + 1e-9) / (spread.mean(axis=1) * (contrasts**2).sum() + 1e-9)
        # Allowing for length may take from a behaviour's excess, but never add to it.
        excess = np.minimum(residuals @ failed, shows @ contrasts)
        score = (excess - 0.5) / np.sqrt(variance * np.maximum(widening, 1))
        yield _Block(residuals.astype(np.float32), np.sqrt(variance), np.maximum(score, 0))


def _expected_from_length(shows: Scores, steps: Numbers) -> Scores:
    """The best fit of 1 - exp(-rate * steps ** growth) to each behaviour, which never sees an outcome.

    A free curve would explain away any behaviour that adds steps of its own, such as a loop.
    """
    bands, band = np.unique(np.round(8 * np.log2(np.maximum(steps, 1))), return_inverse=True)
    lengths, runs = 2 ** ((bands - bands.mean()) / 8), np.bincount(band)
    hits = np.array([np.bincount(band, row, len(bands)) for row in shows])
    total, best = hits.sum(axis=1, keepdims=True), np.full((len(shows), 1), -np.inf)
    fitted = np.zeros_like(hits)
    for growth in _GROWTHS:
        exposure, rate = lengths**growth, np.zeros_like(total)
        for _ in range(12):  # Newton's method, for the rate that gives as many runs as show it
            misses = np.exp(-rate * exposure)
            rate += (total - ((1 - misses) @ runs)[:, None]) / ((misses * exposure) @ runs + 1e-9)[:, None]
        chance = np.clip(1 - np.exp(-rate * exposure), 1e-9, 1 - 1e-9)
        fit = (hits * np.log(chance) + (runs - hits) * np.log1p(-chance)).sum(axis=1, keepdims=True)
        fitted, best = np.where(fit > best, chance, fitted), np.maximum(fit, best)
    return fitted[:, band]
