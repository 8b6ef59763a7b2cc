"""Does per-step credit learn in fewer rollouts than flat credit? `python benchmarks/learning/credit.py`

At each turn a linear softmax policy sees 8 random numbers, and takes one of 4 actions. A hidden linear rule
says which is right. Three turns of each task matter, and the policy cannot tell which: a rollout passes if
all three are right. Its decisive turn is the first of them that is wrong. A wrong attribution blames any
other turn. Each update is one step of SGD on a group of 8 rollouts of a new task.
"""

import argparse
import time
from functools import cache

import numpy as np
from scipy.special import softmax

from safari.learning.credit.advantages import flat_advantages, turn_advantages

FEATURES, ACTIONS, TURNS_THAT_MATTER, GROUP = 8, 4, 3, 8
TARGET = 0.7  # the pass rate to reach, on observations that are never trained on
MOST_ROLLOUTS, GROUPS_BETWEEN_TESTS = 12000, 10
RATES = [2.0**power for power in range(-5, 2)]
ARMS = {  # the share of the advantage that is moved, and how often the attribution is right
    "flat": (0.0, 1.0),
    "per-step, 100% right": (1.0, 1.0),
    "per-step, 50% right": (1.0, 0.5),
    "per-step, 0% right": (1.0, 0.0),
    "half moved, 100% right": (0.5, 1.0),
}
TUNING_SEED, TEST_SEED = 1, 2


def advantage_table(turns, share):
    """safari's advantages, by the number of passes in the group, the run's reward and its blamed turn."""
    table = np.zeros((GROUP + 1, 2, turns, turns))
    for passes in range(1, GROUP):
        failed, *_, passed = flat_advantages([0] * (GROUP - passes) + [1] * passes)
        table[passes, 0] = [turn_advantages(failed, turns, blamed, share) for blamed in range(turns)]
        table[passes, 1] = turn_advantages(passed, turns, None)
    return table


class Learners:
    """Independent policies, each with its own rule. Every arm draws the same rules, starts and tasks."""

    def __init__(self, seed, count):
        self.random = np.random.default_rng(seed)
        self.rules = self.random.normal(size=(count, ACTIONS, FEATURES))
        self.weights = self.rules + 0.7 * self.random.normal(size=self.rules.shape)
        self.held_out = self.random.normal(size=(count, FEATURES, 500))
        self.held_out_right = (self.rules @ self.held_out).argmax(1)[:, None]

    def pass_rates(self, which):
        chances = softmax(self.weights[which] @ self.held_out[which], axis=1)
        return np.take_along_axis(chances, self.held_out_right[which], 1).mean((1, 2)) ** TURNS_THAT_MATTER

    def update(self, which, table, accuracy, rate):
        """All draws are made for every learner, so that the arms stay paired when some have finished."""
        random, count, turns = self.random, len(self.rules), table.shape[-1]
        seen = random.normal(size=(count, FEATURES, turns))[which]
        matters = random.random((count, 1, turns))[which].argsort(-1) < TURNS_THAT_MATTER
        draws, luck = random.random((count, GROUP, turns))[which], random.random((count, GROUP))[which]
        offsets = random.integers(1, turns, (count, GROUP))[which]

        chances = softmax(self.weights[which] @ seen, axis=1)
        bounds = chances.cumsum(1)
        actions = sum(draws > bounds[:, None, action] for action in range(ACTIONS - 1))
        mistakes = matters & (actions != (self.rules[which] @ seen).argmax(1)[:, None])
        rewards, decisive = 1 - mistakes.any(-1), mistakes.argmax(-1)
        blamed = np.where(luck < accuracy, decisive, (decisive + offsets) % turns)
        advantages = table[rewards.sum(1, keepdims=True), rewards, blamed]
        taken = np.stack([(advantages * (actions == action)).mean(1) for action in range(ACTIONS)], 1)
        by_logit = taken - chances * advantages.mean(1, keepdims=True)
        self.weights[which] += rate * by_logit @ seen.transpose(0, 2, 1)


def rollouts_needed(seed, count, table, accuracy, rate):
    """For each learner. Infinite for one that does not reach the target."""
    learners, needed = Learners(seed, count), np.full(count, np.inf)
    which = np.arange(count)
    for groups in range(1, MOST_ROLLOUTS // GROUP + 1):
        learners.update(which, table, accuracy, rate)
        if groups % GROUPS_BETWEEN_TESTS == 0:
            is_done = learners.pass_rates(which) >= TARGET
            needed[which[is_done]], which = groups * GROUP, which[~is_done]
            if not len(which):
                break
    return needed


def best_rate(count, table, accuracy):
    """The best of RATES, and then of it and the two rates halfway to its neighbours."""

    @cache
    def cost(rate):
        needed = rollouts_needed(TUNING_SEED, count, table, accuracy, rate)
        return np.log(np.minimum(needed, 2 * MOST_ROLLOUTS)).mean()

    best = min(RATES, key=cost)
    return min(best, best * 2**0.5, best / 2**0.5, key=cost)


def with_interval(value, resampled, form):
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")
    return f"{value:{form}} ({low:{form}}–{high:{form}})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, nargs="+", default=[10, 30])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--tuning-seeds", type=int, default=16)
    options = parser.parse_args()
    resamples = np.random.default_rng(0).integers(options.seeds, size=(2000, options.seeds))
    start = Learners(TEST_SEED, options.seeds).pass_rates(slice(None)).mean()
    print(f"From a pass rate of {start:.0%} to {TARGET:.0%}.\n")
    print("| Turns | Credit | Learning rate | Median rollouts | Against flat | Seeds that got there |")
    print("|--:|---|--:|--:|--:|--:|")
    for turns in options.turns:
        medians = {}
        for arm, (share, accuracy) in ARMS.items():
            table = advantage_table(turns, share)
            rate = best_rate(options.tuning_seeds, table, accuracy)
            needed = rollouts_needed(TEST_SEED, options.seeds, table, accuracy, rate)
            medians[arm] = np.median(needed), np.median(needed[resamples], axis=1)
            ratios = [own / flat for own, flat in zip(medians[arm], medians["flat"], strict=True)]
            is_known = np.isfinite(medians[arm][0])
            rollouts = with_interval(*medians[arm], ",.0f") if is_known else f"over {MOST_ROLLOUTS:,}"
            ratio = with_interval(*ratios, ".2f") if is_known and arm != "flat" else ""
            reached = f"{np.isfinite(needed).sum()} of {options.seeds}"
            print(f"| {turns} | {arm} | {rate:.3g} | {rollouts} | {ratio} | {reached} |", flush=True)
    print(f"\nCPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
