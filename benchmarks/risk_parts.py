"""What MiniLM and a language model's surprisal add, on a seeded sample of the tau2 runs.

SAFARI_DATA=FOLDER python benchmarks/risk_parts.py embedder minilm --each 50
SAFARI_DATA=FOLDER python benchmarks/risk_parts.py surprisal HuggingFaceTB/SmolLM2-135M-Instruct --each 19
"""

import argparse
import os
import random
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from safari.fitting.risk.examples import RiskExample, examples_of, failures
from safari.fitting.risk.training import out_of_fold
from safari.fitting.risk.tuning import Tuner
from safari.readers import read_paths
from safari.scoring.turns import SignalModels
from safari.stats.intervals import bootstrap
from safari.stats.metrics import Floats, auroc_within
from safari.trajectory import LabelledRun


def sample(folder: Path, each: int) -> list[LabelledRun]:
    """Up to `each` passed and `each` failed runs of every domain."""
    cells = defaultdict(list)
    for labelled in read_paths([folder]):
        cells[labelled.labels.domain, labelled.labels.passed].append(labelled)
    chooser = random.Random(0)
    return [run for key in sorted(cells) for run in chooser.sample(cells[key], min(each, len(cells[key])))]


def scores_of(examples: list[RiskExample]) -> dict[str, Floats]:
    return {
        "TRACER": np.nan_to_num([example.measured.tracers[-1] for example in examples]).round(6),
        "TRACER, tuned": Tuner(examples).out_of_fold(),
        "risk, out of fold": np.array([curve[-1] for curve in out_of_fold(examples, vocabulary=False)]),
    }


def measure(runs: list[LabelledRun], parts: SignalModels) -> list[RiskExample]:
    parts.load()
    started = time.process_time()
    examples, _ = examples_of(runs, parts)
    print(f"{parts}: {(time.process_time() - started) / len(runs):.3f} s of CPU a run", flush=True)
    return examples


def compare(light: list[RiskExample], heavy: list[RiskExample]) -> None:
    failed, tasks = failures(light), [example.task for example in light]
    domains = np.unique([str(example.domain) for example in light], return_inverse=True)[1]
    print(f"{len(light)} runs, {failed.sum()} failed. AUROC within domains: without, with, and the gain")
    with_part = scores_of(heavy)
    for name, before in scores_of(light).items():
        after = with_part[name]

        def gain(drawn, before=before, after=after):
            areas = [auroc_within(own[drawn], failed[drawn], domains[drawn]) for own in (before, after)]
            return None if None in areas else areas[1] - areas[0]

        estimate, plain = bootstrap(gain, len(tasks), groups=tasks), auroc_within(before, failed, domains)
        interval = f"[{estimate.low:+.2f}, {estimate.high:+.2f}]"
        print(f"{name:20}{plain:6.2f}{plain + estimate.value:6.2f}{estimate.value:+7.2f} {interval}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["embedder", "surprisal"])
    parser.add_argument("name")
    parser.add_argument("--each", type=int, default=19, help="passed runs, and failed runs, of each domain")
    arguments = parser.parse_args()
    folder = Path(os.environ.get("SAFARI_DATA", "")) / "outcomes" / "tau2"
    if not folder.is_dir():
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    runs = sample(folder, arguments.each)
    parts = (
        SignalModels(arguments.name)
        if arguments.part == "embedder"
        else SignalModels(surprisal_model=arguments.name)
    )
    compare(measure(runs, SignalModels()), measure(runs, parts))


if __name__ == "__main__":
    main()
