"""TRACER with real logprobs, and its baselines: `python benchmarks/local_agent/risk.py FOLDER`.

Shops share no prompt. Each is scored with parameters, a scale and an alarm that were set on the other four.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from runs import recordings_in

import safari
from safari.fitting.risk.examples import RiskExample, examples_of, failures
from safari.fitting.risk.figures import RunScores, passing_threshold
from safari.fitting.risk.training import fit_profile
from safari.fitting.risk.tuning import GRID, Tuner, grid_scores
from safari.readers import read_paths
from safari.scoring.profile import PROFILE_FILE
from safari.scoring.turns import SignalModels
from safari.stats.intervals import Interval, bootstrap
from safari.stats.metrics import Floats, auroc, auroc_within
from safari.trajectory import Run

_FALSE_ALARMS = 0.1
Curves = list[Floats]  # for each run, the score of each prefix


def scored(runs: list[Run], field: str = "tracer", **options: object) -> Curves:
    return [
        np.array([getattr(step, field) or 0 for step in safari.score(run, **options).steps]) for run in runs
    ]


def mean_surprisal(run: Run) -> Floats:
    """Of all tokens so far."""
    tokens = [step.logprobs or () for step in run.steps]
    total = np.cumsum([-sum(logprob for _, logprob in own) for own in tokens])
    return total / np.maximum(1, np.cumsum([len(own) for own in tokens]))


def tuned_raw(runs: list[Run], known: list[RiskExample]) -> Curves:
    columns = np.array([grid_scores(example.measured.signals) for example in known]).round(9).T
    failed = failures(known)
    best = GRID[int(np.argmax([auroc(column, failed) for column in columns]))]
    return scored(runs, raw_tracer=True, **asdict(best))


def fitted(runs: list[Run], known: list[RiskExample], field: str) -> Curves:
    """With the profile that `safari fit` writes."""
    profile, _ = fit_profile(known, SignalModels(), Tuner(known).best(), vocabulary=False)
    with tempfile.TemporaryDirectory() as folder:
        PROFILE_FILE.save(path := Path(folder, "profile.json"), profile)
        return scored(runs, field, profile=path)


def held_out(
    examples: list[RiskExample], shops: np.ndarray, method: Curves | Callable[[list[RiskExample]], Curves]
) -> RunScores:
    """Each fit has its own scale, so its scores are pooled as ranks among the runs that it was fitted on."""
    own: Curves = [np.empty(0)] * len(examples)
    thresholds, finals = np.empty(len(examples)), np.empty(len(examples))
    for shop in np.unique(shops):
        others = np.flatnonzero(shops != shop)
        known = [examples[index] for index in others]
        curves = method(known) if callable(method) else method
        thresholds[shops == shop] = passing_threshold(
            known, [curves[index] for index in others], _FALSE_ALARMS
        )
        ends = np.array([curves[index][-1] for index in others])
        for index in np.flatnonzero(shops == shop):
            own[index], end = curves[index], curves[index][-1]
            finals[index] = (np.mean(ends < end) + np.mean(ends <= end)) / 2 if callable(method) else end
    return replace(RunScores.of(own, thresholds, is_probability=False), finals=finals)


def shown(interval: Interval, form: str = ".2f") -> str:
    return f"{interval.value:{form}} [{interval.low:{form}}, {interval.high:{form}}]"


def print_table(examples: list[RiskExample], scores: dict[str, RunScores]) -> None:
    failed = failures(examples)
    errands = np.unique([example.task for example in examples], return_inverse=True)[1]

    def area(own: Floats, baseline: Floats | None = None) -> Interval:
        def statistic(drawn: np.ndarray) -> float:
            less = 0 if baseline is None else auroc(baseline[drawn], failed[drawn])
            return auroc(own[drawn], failed[drawn]) - less

        return bootstrap(statistic, len(own), groups=errands.tolist())

    print(f"{len(examples)} runs of {errands.max() + 1} errands, of which {failed.sum()} failed")
    print("| Score | AUROC | Within an errand | False alarms | Flagged by halfway | By the end |")
    for name, each in scores.items():
        shares = (each.alarms[~failed, 2], each.alarms[failed, 1], each.alarms[failed, 2])
        cells = [name, shown(area(each.finals)), f"{auroc_within(each.finals, failed, errands):.2f}"]
        print("|", " | ".join([*cells, *(f"{share.mean():.0%}" for share in shares)]), "|")
    for name in (name for name in scores if name.startswith("TRACER")):
        for baseline in ("Mean surprisal", "Run length"):
            print(
                f"{name} less {baseline}:", shown(area(scores[name].finals, scores[baseline].finals), "+.2f")
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    labelled = list(read_paths(recordings_in(parser.parse_args().folder)))
    runs, examples = [each.run for each in labelled], examples_of(labelled, SignalModels())[0]
    shops = np.array([each.labels.task_key.partition(":")[0] for each in labelled])
    without_logprobs = [
        replace(run, steps=[replace(step, logprobs=None) for step in run.steps]) for run in runs
    ]
    methods = {
        "TRACER, raw": scored(runs, raw_tracer=True),
        "TRACER, raw and tuned": lambda known: tuned_raw(runs, known),
        "TRACER, as shipped": scored(runs),
        "TRACER, as shipped, without logprobs": scored(without_logprobs),
        "TRACER, after `fit`": lambda known: fitted(runs, known, "tracer"),
        "Mean surprisal": [mean_surprisal(run) for run in runs],
        "Run length": [np.arange(1.0, len(run.steps) + 1) for run in runs],
        "`risk`, as shipped": scored(runs, "risk"),
        "`risk`, after `fit`": lambda known: fitted(runs, known, "risk"),
    }
    print_table(examples, {name: held_out(examples, shops, method) for name, method in methods.items()})


if __name__ == "__main__":
    main()
