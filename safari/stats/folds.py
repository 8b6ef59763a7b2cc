"""Cross-validation folds that keep every attempt at one task on the same side."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence


def splits(
    groups: Sequence[Hashable], folds: int = 5, *, seed: int = 0
) -> Iterator[tuple[list[int], list[int]]]:
    """The indexes to fit on and the indexes to measure, for each fold that holds any.

    `groups` has each item's task. Folds are of about one size, whatever the items' order.
    """
    if folds < 2:
        raise ValueError("cross-validation needs at least 2 folds")
    sizes = Counter(groups)
    keys = sorted(sizes, key=repr)
    random.Random(seed).shuffle(keys)
    filled, fold_of = [0] * folds, {}
    for key in sorted(keys, key=sizes.__getitem__, reverse=True):
        fold_of[key] = emptiest = filled.index(min(filled))
        filled[emptiest] += sizes[key]
    for fold in sorted(set(fold_of.values())):
        yield (
            [index for index, key in enumerate(groups) if fold_of[key] != fold],
            [index for index, key in enumerate(groups) if fold_of[key] == fold],
        )
