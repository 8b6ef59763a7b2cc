"""GRPO's advantage for a run, and its division among the run's turns."""

from collections.abc import Sequence
from math import fsum, hypot, sqrt

EPSILON = 1e-4  # TRL adds the same to the deviation


def mean_and_deviation(rewards: Sequence[float]) -> tuple[float, float]:
    """The deviation is the sample's, with n - 1, as in TRL. Neither depends on the rewards' order."""
    if min(rewards) == max(rewards):  # the mean of three times 0.1 would not be 0.1
        return rewards[0], 0.0
    mean = fsum(reward / len(rewards) for reward in rewards)
    return mean, hypot(*sorted(reward - mean for reward in rewards)) / sqrt(len(rewards) - 1)


def flat_advantages(rewards: Sequence[float]) -> list[float]:
    """For the runs of one task. All are 0 if the rewards are equal."""
    mean, deviation = mean_and_deviation(rewards)
    return [(reward - mean) / (deviation + EPSILON) for reward in rewards]


def turn_advantages(advantage: float, turns: int, blamed: int | None, share: float = 1.0) -> list[float]:
    """Advantages whose mean is `advantage`, of which the turn at the index `blamed` has the lowest.

    Each other turn hands `share` of a negative advantage to the blamed one. A failed run's advantage can be
    positive, with partial credit: then the blamed turn hands that share to the others. No sign changes.
    """
    if blamed is None or turns == 1:
        return [advantage] * turns
    moved = share * advantage
    if advantage < 0:
        own, others = advantage + moved * (turns - 1), advantage - moved
    else:
        own, others = advantage - moved, advantage + moved / (turns - 1)
    return [own if turn == blamed else others for turn in range(turns)]
