"""Fit the ranker on the unlocked tasks, and print how it does on tasks and families that were left out.

SAFARI_DATA=... python benchmarks/attribution/fit_ranker.py [--dry-run] [--try-features]
"""

import argparse
import math
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from statistics import fmean

import plant_calls
import plant_coding
from runs import PublicRun, public_runs

from safari.bench.attribution import folds
from safari.datasets.stretch import DEFAULT_WINDOW, stretch
from safari.fitting.ranker import RankerExample, fit, temperature
from safari.investigation.comparison import compare
from safari.masking import NO_MASK
from safari.ranking import model
from safari.ranking.model import Model
from safari.ranking.ranking import examine
from safari.signals.fingerprint import fingerprint
from safari.stats.folds import splits
from safari.toolbox.view import RunView
from safari.trajectory import Run

# The features whose weights hold for every kind of run. Each line after the first was added because it
# helped on families that were left out; `--try-features` shows what each further one would do.
SHARED = {
    "by_a_person", "finding", "ending",
    "length", "only_looks", "changes", "enters_the_answer", "opens_the_run", "after_a_finding",
    "call_failed", "proposes_the_change", "in_the_final_diff", "new_words", "middle", "asks", "concludes",
}  # fmt: skip
# How many runs each set counts as, so that the largest does not decide alone.
SET_WEIGHTS = {
    "Who&When algorithm-generated": 57, "Who&When hand-crafted": 31, "AgentRx": 21,
    "tau2": 50, "tau-bench": 20, "SWE-bench": 25,
}  # fmt: skip
PLANTED_PER_KIND, DERIVED_WEIGHT = 12, 0.5


@dataclass(frozen=True)
class Case:
    source: PublicRun
    example: RankerExample
    derived: str = ""  # how it was made from `source`: planted, stretched or paired


Folds = list[tuple[Model, list[Case]]]


def _example(
    run: Run, faults: tuple[int, ...], task: str, weight: float, diverged_at: int | None = None
) -> RankerExample:
    seen = examine(run, diverged_at)
    return RankerExample(seen.features, seen.setting, faults, task, weight)


def labelled_cases(runs: list[PublicRun]) -> Iterator[Case]:
    failed = [run for run in runs if run.labelled.labels.fault_steps]
    passing = {(run.set, run.task): run.labelled.run for run in runs if run.labelled.labels.passed}
    sizes = Counter(run.set for run in failed)
    for number, each in enumerate(failed):
        run, faults, weight = (
            each.labelled.run,
            each.labelled.labels.fault_steps,
            SET_WEIGHTS[each.set] / sizes[each.set],
        )
        yield Case(each, _example(run, faults, each.task, weight))
        if other := passing.get((each.set, each.task)):
            diverged_at = compare(RunView(run, NO_MASK), RunView(other, NO_MASK)).step
            yield Case(each, _example(run, faults, each.task, weight * DERIVED_WEIGHT, diverged_at), "paired")
        if number % (2 if each.family == "Who&When" else 6) == 0:
            filler = [other.labelled for other in failed if other.set == each.set]
            long = stretch(each.labelled, filler, 1, DEFAULT_WINDOW)
            example = _example(long.run, long.labels.fault_steps, each.task, weight * DERIVED_WEIGHT)
            # The filler comes from other failed runs, whose findings would count as wrong ones.
            if not any(
                "finding" in found for step, found in example.features.items() if step not in example.faults
            ):
                yield Case(each, example, "stretched")


def planted_cases(runs: list[PublicRun]) -> Iterator[Case]:
    rng, made = random.Random(0), Counter()
    passing = [run for run in runs if run.labelled.labels.passed]
    for each in rng.sample(passing, min(len(passing), 90)):
        planter = plant_coding if each.family == "SWE-bench" else plant_calls
        for run, step in planter.plant(each.labelled.run, rng):
            example = _example(run, (step,), each.task, DERIVED_WEIGHT)
            # One that no detector sees would teach the ranker only where we plant.
            kind = next(
                (name for name in example.features.get(step, {}) if name.startswith("finding:")), None
            )
            made[kind] += 1
            if kind and made[kind] <= PLANTED_PER_KIND:
                yield Case(each, example, "planted")


def all_cases(runs: list[PublicRun]) -> list[Case]:
    cases = [*labelled_cases(runs), *planted_cases(runs)]
    return [replace(case, example=replace(case.example, is_derived=bool(case.derived))) for case in cases]


def by_task(cases: list[Case]) -> Folds:
    return [
        (fit([cases[i].example for i in fitted], SHARED), [cases[i] for i in held_out])
        for fitted, held_out in splits([case.example.task for case in cases], seed=0)
    ]


def by_family(cases: list[Case], shared: Collection[str] = SHARED) -> Folds:
    """With no adjustments, as for a kind of run that safari has never seen."""
    return [
        (
            fit([case.example for case in cases if case.source.family != family], shared, adjusts=False),
            [case for case in cases if case.source.family == family],
        )
        for family in dict.fromkeys(case.source.family for case in cases)
    ]


def _ranked(held_out: Folds) -> Iterator[tuple[Case, dict[int, float]]]:
    for fitted, cases in held_out:
        for case in cases:
            yield case, fitted.chances(case.example.features, case.example.setting)


def accuracy(held_out: Folds) -> dict[str, str]:
    hits = defaultdict(list)
    for case, chances in _ranked(held_out):
        found = [step in case.example.faults for step in list(chances)[:3]]
        hits[case.derived or case.source.set].append((found[0], any(found)))
    return {name: "{:.0%} / {:.0%}".format(*map(fmean, zip(*own, strict=True))) for name, own in hits.items()}


def gain(held_out: Folds) -> float:
    """How much likelier the labelled step is than by chance: in nats, the mean of the families."""
    gains = defaultdict(list)
    for case, chances in _ranked(held_out):
        if not case.derived:
            found = sum(chances.get(step, 0) for step in case.example.faults)
            gains[case.source.family].append(math.log(0.97 * found * len(chances) + 0.03))
    return fmean(map(fmean, gains.values()))


def print_calibration(held_out: Folds) -> None:
    suspects = [
        (chance, step in case.example.faults)
        for case, chances in _ranked(held_out)
        for step, chance in list(chances.items())[:3]
        if not case.derived
    ]
    for low, high in ((0, 0.1), (0.1, 0.2), (0.2, 0.4), (0.4, 1.01)):
        if band := [suspect for suspect in suspects if low <= suspect[0] < high]:
            said, right = map(fmean, zip(*band, strict=True))
            print(f"  from {low:.1f}: {len(band):3} suspects, mean confidence {said:.2f}, right {right:.2f}")


def try_features(cases: list[Case]) -> None:
    names = {
        name
        for case in cases
        for found in case.example.features.values()
        for name in found
        if ":" not in name
    }
    now = gain(by_family(cases))
    for name in sorted(names):
        change = gain(by_family(cases, SHARED ^ {name})) - now
        print(f"{'without' if name in SHARED else 'with':8}{name:24}{change:+.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--dry-run", action="store_true", help="print the figures, and write nothing")
    parser.add_argument("--try-features", action="store_true", help="add or drop each shared feature in turn")
    arguments = parser.parse_args()
    runs = public_runs(locked=False)
    cases = all_cases(runs)
    tasks, families = by_task(cases), by_family(cases)
    divisor = temperature([(m, case.example) for m, own in families for case in own if not case.derived])
    if not arguments.dry_run:
        fitted = replace(fit([case.example for case in cases], SHARED), temperature=divisor)
        model.WEIGHTS_FILE.save(model.SHIPPED, fitted)
        stored = [
            folds.Fold(m, " ".join(sorted(fingerprint(c.source.labelled.run) for c in own if not c.derived)))
            for m, own in tasks
        ]
        folds.FOLDS_FILE.save(folds.SHIPPED, folds.Folds(stored))
    columns, sizes = (accuracy(tasks), accuracy(families)), Counter(c.derived or c.source.set for c in cases)
    print(f"{'top-1 / top-3':36}{'tasks left out':>18}{'family left out':>18}")
    for name, size in sizes.items():
        print(f"{f'{name} ({size})':36}" + "".join(f"{column[name]:>18}" for column in columns))
    print(f"\nConfidence of the top three, with the family left out (temperature {divisor})")
    print_calibration([(replace(m, temperature=divisor), own) for m, own in families])
    if arguments.try_features:
        try_features(cases)


if __name__ == "__main__":
    main()
