"""The risk on agents that work alone in a terminal, and on sessions. Rewrites its tables in README.md.

SAFARI_DATA=FOLDER python benchmarks/risk_terminal.py
"""

import tarfile
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from attribution.split import is_locked
from risk_profile import DATA, public_examples, terminal_bench
from risk_tables import FALSE_ALARMS, Examples, lengths, scaled_tracers, shown, table, write

import safari
from safari.batch.sources import labelled_runs
from safari.fitting.risk.examples import examples_of, failures
from safari.fitting.risk.figures import profile_scores
from safari.fitting.risk.training import fit_weights
from safari.readers import ReadOptions
from safari.scoring.features import FEATURES
from safari.scoring.profile import Profile, load_profile
from safari.scoring.turns import SignalModels
from safari.stats.intervals import bootstrap
from safari.stats.metrics import Floats, auroc, auroc_within

SCRIPT = Path(__file__).name


def harbor_job() -> Examples:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(DATA / "jobs" / "harbor.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        return examples_of(labelled_runs([folder], ReadOptions(), None), SignalModels())[0]


def finals(profile: Profile, examples: Examples) -> Floats:
    return np.array([profile.risks(each.measured)[-1] for each in examples])


def model_left_out(fitted_on: Examples, examples: Examples) -> Floats:
    """Each run under a fit that saw none of its model's runs."""
    scores = np.empty(len(examples))
    for model in {each.agent for each in examples}:
        profile = fit_weights([each for each in fitted_on if each.agent != model], vocabulary=False)
        own = [index for index, each in enumerate(examples) if each.agent == model]
        scores[own] = finals(profile, [examples[index] for index in own])
    return scores


def area(examples: Examples, scores: Floats, groups: list[object]) -> str:
    """AUROC over the pairs of runs that share a group."""
    failed, codes = failures(examples), np.unique(list(map(str, groups)), return_inverse=True)[1]
    estimate = bootstrap(
        lambda drawn: auroc_within(scores[drawn], failed[drawn], codes[drawn]),
        len(examples),
        groups=[each.task for each in examples],
        resamples=500,
    )
    return shown(estimate)


def ranking_table(locked: Examples, unlocked: Examples) -> str:
    shipped = load_profile()
    earlier = {each.name for each in FEATURES if each.since < 3}
    without = replace(shipped, weights={key: own for key, own in shipped.weights.items() if key in earlier})
    scores = {
        "Shipped": finals(shipped, locked),
        "Without the features of version 3": finals(without, locked),
        "`fit` on the other models' unlocked runs": model_left_out(unlocked, locked),
        "The same, pooled with the shipped profile's runs": model_left_out(
            unlocked + public_examples(locked=False), locked
        ),
        "Run length": np.array([each[-1] for each in lengths(locked)]),
        "TRACER, scaled": scaled_tracers(locked),
    }
    groupings = ([""] * len(locked), [each.agent for each in locked], [each.task for each in locked])
    rows = [[name, *(area(locked, own, groups) for groups in groupings)] for name, own in scores.items()]
    return table(["AUROC on the locked tasks", "All pairs", "Within a model", "Within a task"], rows)


def alarm_table(sets: dict[str, Examples]) -> str:
    rows = []
    for name, examples in sets.items():
        failed, scores = failures(examples), profile_scores(load_profile(), examples, FALSE_ALARMS)
        alarms = [f"{scores.alarms[own, 2].sum()} of {own.sum()}" for own in (failed, ~failed)]
        ranking = auroc(scores.finals, failed)
        odds = f"{scores.finals.mean():.2f}; {failed.mean():.2f}"
        rows.append([name, "" if ranking is None else f"{ranking:.2f}", *alarms, odds])
    return table(["As shipped", "AUROC", "Failures with an alarm", "False alarms", "Mean risk; failed"], rows)


def ties(examples: Examples) -> str:
    raw, scaled = (
        np.array([each.measured.tracers[-1] for each in examples]).round(6),
        scaled_tracers(examples),
    )
    commonest = Counter(scaled).most_common(1)[0][1]
    return (
        f"Of all {len(examples)} graded runs of Claude Code, {np.mean(raw == raw.max()):.0%} tie at the "
        f"top of the raw TRACER, and {np.mean(scaled == scaled.max()):.0%} at the top of the scaled one.\n"
        f"Its commonest value holds {commonest / len(scaled):.0%} of them, and {np.mean(scaled >= 0.99):.0%} "
        "score 0.99 or more."
    )


def session_table() -> str:
    bands = {"under 50": range(50), "50 to 149": range(50, 150), "150 or more": range(150, 10**9)}
    sessions, requests = [], []
    for run in safari.load(DATA / "sessions" / "claude-code"):
        result = safari.score(run)
        sessions.append((len(run.steps), result.first_alarm_step is not None))
        own = [(each.end - each.start + 1, each.first_alarm_step is not None) for each in result.requests]
        requests += own or sessions[-1:]

    def cell(units: list[tuple[int, bool]], band: range) -> str:
        alarms = [has_alarm for steps, has_alarm in units if steps in band]
        return f"{sum(alarms)} of {len(alarms)}"

    named = {"Sessions": sessions, "Their requests": requests}
    rows = [[name, *(cell(units, band) for band in bands.values())] for name, units in named.items()]
    return table(["With an alarm, by number of steps", *bands], rows)


def main() -> None:
    runs = terminal_bench()
    locked = [each for each in runs if is_locked(each.task)]
    unlocked = [each for each in runs if not is_locked(each.task)]
    models = sorted({each.agent for each in runs})
    sets = {"Claude Code, locked tasks": locked}
    sets |= {
        f"… with the model `{model}`": [each for each in locked if each.agent == model] for model in models
    }
    sets |= {"Claude Code, other tasks": unlocked}
    sets |= {"The Harbor job, locked tasks": [each for each in harbor_job() if is_locked(each.task)]}
    parts = (ranking_table(locked, unlocked), alarm_table(sets), ties(runs), session_table())
    write("terminal", "\n\n".join(parts), SCRIPT)


if __name__ == "__main__":
    main()
