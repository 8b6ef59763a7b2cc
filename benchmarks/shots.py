"""How often `bench shots` names the right hypothesis, on simulated models whose truth is known.

    python benchmarks/shots.py [--trials 100] [--seed 100000] [SETTING...]

It runs the command's own plan and analysis, with each reply drawn here in place of a call. Seeds under
100,000 were used in development.
"""

import argparse
import os
from dataclasses import dataclass, replace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small

import numpy as np
from scipy.special import expit

from safari.bench.shots.analysis import Analysis, Observation, hypothesis_of, informative, order_effect_of
from safari.bench.shots.design import CALLS, default_counts, plan

# The right answer, and what the most examples of the first and of the second kind add to the log odds.
MODELS = {
    "none": ("none", 0, 0),
    "total": ("total", 2, 2),
    "second only": ("second_only", 0, 2),
    "opposite": ("both", -2, 2),
    "same sign": ("both", 2, 4),
    "first only": ("both", 2, 0),
}


@dataclass(frozen=True)
class Setting:
    examples: int = 16  # of each kind
    probes: int = 20
    calls: int = CALLS
    strength: float = 1.0  # multiplies the effects
    base_spread: float = 1.0  # between probes, in log odds
    slope_spread: float = 0.0  # between probes, as a share of the effect
    context_spread: float = 0.0  # between draws of examples, in log odds
    recency: float = 0.0  # the last example weighs up to 1 + this, and the first 1 - this
    levels_off: bool = False  # the effect grows with the logarithm of the count
    deterministic: bool = False  # the same prompt always gets the same reply


USUAL = Setting()
HANDFUL = replace(USUAL, examples=4, probes=5)
SETTINGS = {
    "usual": USUAL,
    "recency": replace(USUAL, recency=1.0),
    "handful": HANDFUL,
    "handful-deterministic": replace(HANDFUL, deterministic=True),
    "levels-off": replace(USUAL, levels_off=True),
    "uneven": replace(USUAL, slope_spread=0.5, context_spread=0.5),
    "half-strength": replace(USUAL, strength=0.5),
    "quarter-calls": replace(USUAL, calls=CALLS // 4),
}


def effect_of(context, effects, setting):
    size = len(context.shots)
    weights = [0.0, 0.0]
    for place, (kind, _) in enumerate(context.shots):
        weights[kind] += 1 + setting.recency * (2 * place + 1 - size) / size
    grown = np.log1p if setting.levels_off else float
    if effects[0] == effects[1]:
        return effects[0] * grown(size) / grown(2 * setting.examples) * 2
    return sum(
        e * grown(weight) / grown(setting.examples) for e, weight in zip(effects, weights, strict=True)
    )


def trial(effects, setting, seed):
    """The analysis of one simulated study, and the true effect of the second kind on its probes."""
    generator, sizes = np.random.default_rng(seed), (setting.examples,) * 2
    contexts = plan(sizes, setting.probes, default_counts(sizes), setting.calls, seed)
    shifts = setting.strength * np.array([effect_of(context, effects, setting) for context in contexts])
    bases = generator.normal(0, setting.base_spread, setting.probes)
    slopes = generator.normal(1, setting.slope_spread, setting.probes)
    quirks = {context.shots: generator.normal(0, setting.context_spread) for context in contexts}
    quirks[()] = 0.0  # or having any example would be a true effect
    prompts, luck, observations, chances = {}, {}, [], {0: [], setting.examples: []}
    for index, (context, shift) in enumerate(zip(contexts, shifts - shifts.mean(), strict=True)):
        second = context.counts[1]
        for probe in context.probes:
            prompt = prompts.setdefault((context.shots, probe), len(prompts))
            chance = expit(bases[probe] + slopes[probe] * shift + quirks[context.shots])
            draw = (
                luck.setdefault(prompt, generator.random()) if setting.deterministic else generator.random()
            )
            observations.append(Observation(index, probe, prompt, draw < chance))
            chances.get(second, []).append(chance)
    truth = np.mean(chances[setting.examples]) - np.mean(chances[0])
    return Analysis(contexts, informative(observations)), truth


def measure(model, setting, seeds):
    """Shares of trials: the right hypothesis, an order effect, recency, an interval that holds the truth."""
    right, *effects = MODELS[model]
    rows = []
    for seed in seeds:
        analysis, truth = trial(effects, setting, seed)
        tests = analysis.tests()
        order = order_effect_of(tests)
        second = next(effect for effect in analysis.effects() if effect.change == "second")
        is_covered = second.low <= truth <= second.high
        rows.append(
            (hypothesis_of(tests)[0] == right, order != "none", order == "recency", is_covered, truth)
        )
    return np.mean(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS), metavar="SETTING")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=100_000)
    given = parser.parse_args()
    print(f"{'% of trials':44}", *(f"{model:>12}" for model in MODELS))
    titles = ("right hypothesis", "order effect", "recency", "interval covers", "(true effect, points)")
    for name in given.settings:
        starts = (given.seed + number * given.trials for number in range(len(MODELS)))
        figures = [
            measure(model, SETTINGS[name], range(start, start + given.trials))
            for model, start in zip(MODELS, starts, strict=True)
        ]
        for title, row in zip(titles, np.transpose(figures), strict=True):
            print(f"{name:22}{title:22}", *(f"{100 * share:12.1f}" for share in row), flush=True)


if __name__ == "__main__":
    main()
