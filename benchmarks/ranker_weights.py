"""Rebuild the offline ranker's weights from the public data, and print how they do on unseen runs.

SAFARI_DATA=... python benchmarks/ranker_weights.py [--dry-run]
"""

import argparse
import json
import os
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from safari.bench.attribution.metrics import Truth, guesses
from safari.datasets.attribution_sets import read_sets
from safari.fitting import ranker as fitting
from safari.fitting.ranker import RankerExample, fit
from safari.investigation.comparison import compare
from safari.ranking.model import WEIGHTS_FILE, Model, fingerprint
from safari.ranking.ranking import examine
from safari.readers import ReadOptions, read_paths
from safari.signals.actions import Effect
from safari.signals.tracker import track
from safari.stats.folds import splits
from safari.storage import write_atomically
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun

# An automatic label is always a write, so at full weight these runs would teach little else.
AUTOMATIC_WEIGHT = 0.1
AUTOMATIC, PAIRED = "tau2, automatic labels", "tau-bench, automatic labels, --against"
SEEDS = 10


@dataclass(frozen=True)
class Case:
    set: str
    family: str
    labelled: LabelledRun
    example: RankerExample


def first_wrong_write(labelled: LabelledRun) -> tuple[int, ...]:
    """In a failed run, the agent's first successful write that is not among the expected calls."""
    expected = [(call.name, call.arguments) for call in labelled.labels.expected_calls]
    tracker = track(labelled.run)
    refused = {id(error.action) for error in tracker.ledger.errors}
    for signals, step in zip(tracker.steps, labelled.run.steps, strict=True):
        for action in signals.actions if step.role == "assistant" else ():
            call, is_write = action.call, action.effect is Effect.WRITE and id(action) not in refused
            if call and is_write and (call.name, call.arguments) not in expected:
                return (step.index,)
    return ()


def read_cases(data: Path) -> list[Case]:
    cases = []
    for folder, runs in read_sets(str(data / "attribution"), ReadOptions()).sets.items():
        for each in runs:
            example = RankerExample(examine(each.run).features, each.labels.fault_steps, each.labels.task_key)
            family = "tau" if each.run.format == "tau-bench" else folder
            cases.append(Case(Path(folder).name, family, each, example))
    for name, folder in ((AUTOMATIC, "tau2"), (PAIRED, "tau-bench")):
        runs = list(read_paths([data / "outcomes" / folder]))
        passing = {each.labels.task_key: each.run for each in runs if each.labels.passed}
        for each in runs:
            task, parted_at = each.labels.task_key, None
            faults = first_wrong_write(each) if each.labels.passed is False else ()
            if not faults or (name == PAIRED and task not in passing):
                continue
            if name == PAIRED:
                parted_at = compare(RunView(each.run, str), RunView(passing[task], str)).step
            each.labels.fault_steps = faults
            example = RankerExample(examine(each.run, parted_at).features, faults, task, AUTOMATIC_WEIGHT)
            cases.append(Case(name, "tau", each, example))
    return cases


def cross_validate(cases: list[Case], seed: int) -> list[tuple[Model, list[Case]]]:
    return [
        (fit([cases[i].example for i in fitted]), [cases[i] for i in held_out])
        for fitted, held_out in splits([case.example.task for case in cases], seed=seed)
    ]


def without_each_family(cases: list[Case]) -> list[tuple[Model, list[Case]]]:
    """Neither the family nor any of its tasks is fitted on."""
    folds = []
    for family in dict.fromkeys(case.family for case in cases):
        held_out = [case for case in cases if case.family == family]
        tasks = {case.example.task for case in held_out}
        folds.append((fit([case.example for case in cases if case.example.task not in tasks]), held_out))
    return folds


def accuracy(folds: list[tuple[Model, list[Case]]]) -> dict[str, str]:
    hits = defaultdict(list)
    for model, cases in folds:
        for case in cases:
            hits[case.set].append(Truth.of(case.labelled).hits(list(model.chances(case.example.features))))
    return {
        name: f"{fmean(h[0] for h in own):.1%} / {fmean(h[1] for h in own):.1%}" for name, own in hits.items()
    }


def print_accuracy(cases: list[Case], folds: list[tuple[Model, list[Case]]]) -> None:
    columns = {
        "out of fold": accuracy(folds),
        f"mean of {SEEDS} splits": accuracy(
            [f for seed in range(SEEDS) for f in cross_validate(cases, seed)]
        ),
        "family left out": accuracy(without_each_family(cases)),
    }
    print(f"{'top-1 / top-3':46}" + "".join(f"{title:>20}" for title in [*columns, "best constant"]))
    for name in dict.fromkeys(case.set for case in cases):
        truths = [Truth.of(case.labelled) for case in cases if case.set == name]
        best = max(guesses(truths)[1:], key=lambda row: row.top1.value)
        cells = [
            *(column[name] for column in columns.values()),
            f"{best.top1.value:.1%} / {best.top3.value:.1%}",
        ]
        print(f"{f'{name} ({len(truths)})':46}" + "".join(f"{cell:>20}" for cell in cells))


def print_calibration(held_out: list[tuple[Model, RankerExample]], temperature: float) -> None:
    suspects = [
        (chance, step in example.faults)
        for model, example in held_out
        for step, chance in list(Model(model.weights, temperature).chances(example.features).items())[:3]
    ]
    print(f"\nConfidence of the top three, out of fold, against people's labels (temperature {temperature})")
    for low, high in ((0, 0.1), (0.1, 0.2), (0.2, 0.4), (0.4, 1.01)):
        if band := [suspect for suspect in suspects if low <= suspect[0] < high]:
            said, right = (fmean(column) for column in zip(*band, strict=True))
            print(f"  from {low:.1f}: {len(band):3} suspects, mean confidence {said:.2f}, right {right:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true", help="print the figures, and write nothing")
    arguments = parser.parse_args()
    if not os.environ.get("SAFARI_DATA"):
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    cases = read_cases(Path(os.environ["SAFARI_DATA"]))
    model, folds = fit([case.example for case in cases]), cross_validate(cases, seed=0)
    by_people = [(fold, c.example) for fold, own in folds for c in own if c.set not in (AUTOMATIC, PAIRED)]
    temperature = fitting.temperature(by_people)
    stored = {
        "safari": "ranker_weights",
        "format_version": 1,
        "temperature": temperature,
        "weights": model.weights,
        "folds": [
            {
                "weights": " ".join(str(fold.weights.get(name, 0.0)) for name in model.weights),
                "held_out": " ".join(sorted(fingerprint(case.labelled.run) for case in own)),
            }
            for fold, own in folds
        ],
    }
    if not arguments.dry_run:
        write_atomically(Path(fitting.__file__).with_name(WEIGHTS_FILE), json.dumps(stored, indent=1) + "\n")
    print_accuracy(cases, folds)
    print_calibration(by_people, temperature)


if __name__ == "__main__":
    main()
