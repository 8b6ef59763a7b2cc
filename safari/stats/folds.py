"""Cross-validation folds that keep every attempt at one task on the same side."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence


def grouped_folds(groups: Sequence[Hashable], folds: int = 5, *, seed: int = 0) -> list[int]:
    """The fold of each item, given its task's key. Folds are of about one size, whatever the items' order."""
    if folds < 2:
        raise ValueError("cross-validation needs at least 2 folds")
    sizes = Counter(groups)
    keys = sorted(sizes, key=repr)
    random.Random(seed).shuffle(keys)
    filled, fold_of = [0] * folds, {}
    for key in sorted(keys, key=sizes.__getitem__, reverse=True):
        fold_of[key] = emptiest = filled.index(min(filled))
        filled[emptiest] += sizes[key]
    return [fold_of[key] for key in groups]


def splits(
    groups: Sequence[Hashable], folds: int = 5, *, seed: int = 0
) -> Iterator[tuple[list[int], list[int]]]:
    """The indexes to fit on and the indexes to measure, for each fold that holds any."""
    assigned = grouped_folds(groups, folds, seed=seed)
    for fold in sorted(set(assigned)):
        yield (
            [index for index, own in enumerate(assigned) if own != fold],
            [index for index, own in enumerate(assigned) if own == fold],
        )
