"""Which prompts are sent: how many examples of each kind, in which order, and before which probes."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice, product
from typing import Literal

from safari.errors import UsageError

Order = Literal["second_last", "first_last", "shuffled"]
ORDERS: tuple[Order, ...] = ("second_last", "first_last", "shuffled")
FIRST, SECOND = 0, 1
CALLS = 720
MOST_EXAMPLES = 16  # of each kind in one prompt, unless the user gives the counts


@dataclass(frozen=True)
class Context:
    """One draw of examples, and the probes that are asked after it."""

    shots: tuple[tuple[int, int], ...]  # each example's kind, and its index among that kind
    order: Order
    probes: tuple[int, ...]

    @property
    def counts(self) -> tuple[int, int]:
        second = sum(kind == SECOND for kind, _ in self.shots)
        return len(self.shots) - second, second

    @property
    def lateness(self) -> float:
        """Above 0 if the second kind stands nearer the end than the first; 0 with one kind alone."""
        middle = (len(self.shots) - 1) / 2
        places = (place for place, (kind, _) in enumerate(self.shots) if kind == SECOND)
        return sum((place - middle) / len(self.shots) for place in places)


def default_counts(sizes: tuple[int, int], most: int = MOST_EXAMPLES) -> list[int]:
    """A quarter, half and all of what the smaller kind has, and all of the other if that is much more."""
    fewer, more = sorted(min(size, most) for size in sizes)
    return sorted({math.ceil(fewer / 4), math.ceil(fewer / 2), fewer, more if more >= 2 * fewer else fewer})


def plan(sizes: tuple[int, int], probes: int, counts: Sequence[int], calls: int, seed: int) -> list[Context]:
    """Rounds of contexts. A round puts the same probes after every pair of counts.

    Each kind takes 0 and the `counts` that it has examples for, and each pair gets every order equally often.
    """
    if min(counts, default=0) < 0 or not any(0 < count <= min(sizes) for count in counts):
        raise UsageError(
            f"--counts takes whole numbers, one of them from 1 to {min(sizes)}, which both kinds have"
        )
    if max(counts) > max(sizes):
        raise UsageError(f"--counts has {max(counts)}, and neither kind has more than {max(sizes)} examples")
    pairs = list(product(*(sorted({0, *(count for count in counts if count <= size)}) for size in sizes)))
    if calls < (fewest := len(pairs) * len(ORDERS)):
        raise UsageError(f"--calls must be at least {fewest}: {len(pairs)} pairs of counts in three orders")
    rounds = len(ORDERS) * math.ceil(calls // fewest / probes)
    generator = random.Random(seed)
    dealt = cycle(generator.sample(range(probes), probes))
    contexts = []
    for number in range(rounds):
        asked = tuple(islice(dealt, calls // (rounds * len(pairs))))
        orders = islice(cycle(ORDERS), number, None)
        drawn = [
            Context(_draw(sizes, pair, order, generator), order, asked)
            for pair, order in zip(pairs, orders, strict=False)
        ]
        contexts += sorted(drawn, key=lambda context: context.shots)  # neighbours share a prefix
    return contexts


def _draw(
    sizes: tuple[int, int], counts: Sequence[int], order: Order, generator: random.Random
) -> tuple[tuple[int, int], ...]:
    kinds = (SECOND, FIRST) if order == "first_last" else (FIRST, SECOND)
    shots = [(kind, index) for kind in kinds for index in generator.sample(range(sizes[kind]), counts[kind])]
    if order == "shuffled":
        generator.shuffle(shots)
    return tuple(shots)
