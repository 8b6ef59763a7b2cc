"""The sentence of `safari score` on generated series of known shape: python benchmarks/risk_descriptions.py

The describer was developed on seeds under 1,000 (--first-seed 0), and is reported on later ones.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from safari.scoring.description import describe

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.known_curves import SHAPES, generate, names_shape, untrue_parts

NOISES = (0, 0.01, 0.03, 0.06)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()
    seeds, untrue = range(options.first_seed, options.first_seed + options.seeds), 0
    print("| Noise |", " | ".join(SHAPES), "| all |")
    for noise in NOISES:
        shares = []
        for shape in SHAPES:
            cases = [generate(shape, seed, noise) for seed in seeds]
            described = [(describe(values), values, truth) for values, truth in cases]
            shares.append(np.mean([names_shape(sentence, truth) for sentence, _, truth in described]))
            untrue += sum(bool(untrue_parts(sentence, values)) for sentence, values, _ in described)
        print(f"| {noise} |", " | ".join(f"{share:.0%}" for share in [*shares, np.mean(shares)]), "|")
    print(f"Sentences with an untrue part: {untrue} of {len(seeds) * len(SHAPES) * len(NOISES):,}")
    long = np.linspace(0.2, 0.8, 10**6) + np.random.default_rng(0).normal(0, 0.02, 10**6)
    started = time.process_time()
    describe(long)
    print(f"A million noisy steps: {time.process_time() - started:.2f} s of CPU")
    return int(untrue > 0)


if __name__ == "__main__":
    sys.exit(main())
