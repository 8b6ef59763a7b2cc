"""Rewrite the measured tables in benchmarks/README.md.

SAFARI_DATA=FOLDER python benchmarks/risk_tables.py
"""

from pathlib import Path

import numpy as np
from risk_profile import public_examples

from safari.fitting.risk import figures
from safari.fitting.risk.examples import RiskExample, failures
from safari.fitting.risk.figures import RunScores
from safari.fitting.risk.training import choose_vocabulary, fit_weights
from safari.fitting.risk.tuning import Tuner, grid_scores
from safari.scoring.profile import load_profile
from safari.scoring.scale import Scale
from safari.stats.intervals import Interval, bootstrap
from safari.stats.metrics import Floats, auroc, calibration_error
from safari.storage import write_atomically

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "benchmarks" / "README.md"
FALSE_ALARMS = 0.1
SETS = {
    "tau2-bench airline": "Airline",
    "tau2-bench retail": "Retail",
    "tau2-bench telecom": "Telecom",
    "mini-swe-agent": "SWE-bench",
    "tau-bench airline": "tau-bench",
}
POOLED = {
    "auroc": ("AUROC", ".2f"),
    "auroc_within_agent": ("AUROC within agents", ".2f"),
    "lead_over_length": ("The same, minus run length's", "+.2f"),
    "calibration_error": ("Calibration error", ".2f"),
    "false_alarms": ("False alarms", ".0%"),
    "flagged_within_20": ("Failures flagged within 20% of the run", ".0%"),
    "flagged_within_50": ("Failures flagged by halfway", ".0%"),
    "flagged": ("Failures flagged by the end", ".0%"),
}
Examples = list[RiskExample]


def table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def shown(estimate: Interval | None, form: str = ".2f") -> str:
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]" if estimate else ""


def area(examples: Examples, finals: Floats) -> str:
    failed, tasks = failures(examples), [example.task for example in examples]
    return shown(
        bootstrap(lambda drawn: auroc(finals[drawn], failed[drawn]), len(tasks), groups=tasks, resamples=500)
    )


def odds_and_alarm(examples: Examples, scores: RunScores) -> dict[str, str]:
    failed = failures(examples)
    return {
        "Calibration error": f"{calibration_error(scores.finals, failed):.2f}",
        "False alarms": f"{scores.alarms[~failed, 2].mean():.0%}",
        "Failures flagged by halfway": f"{scores.alarms[failed, 1].mean():.0%}",
        "Failures flagged by the end": f"{scores.alarms[failed, 2].mean():.0%}",
    }


def by_set(examples: Examples, column_of) -> str:
    """A column for each data set. `column_of` is given its runs and their indexes."""
    indexes, columns = figures.indexes_by(examples, figures.format_and_domain), []
    for name in SETS:
        own = [examples[index] for index in indexes[name]]
        columns.append({"Runs, failed": f"{len(own)}, {failures(own).sum()}"} | column_of(own, indexes[name]))
    return table(["", *SETS.values()], [[row, *(column[row] for column in columns)] for row in columns[0]])


def lengths(examples: Examples) -> list[Floats]:
    return [np.arange(1.0, len(example.measured.features) + 1) for example in examples]


def scaled_tracers(examples: Examples) -> Floats:
    """At the paper's parameters, which are the first of the grid, and on the shipped scale."""
    scale = Scale(load_profile().tracer_scale)
    return np.array([grid_scores(scale.of_run(each.measured.signals))[0] for each in examples]).round(6)


def locked_tables(fitted_on: Examples, locked: Examples) -> str:
    longest = figures.passing_threshold(fitted_on, lengths(fitted_on), FALSE_ALARMS)
    scores = {
        "Shipped": figures.profile_scores(load_profile(), locked, FALSE_ALARMS),
        "Run length": RunScores.of(lengths(locked), np.full(len(locked), longest), is_probability=False),
    }
    pooled = [figures.score_figures(locked, each) for each in scores.values()]
    rows = [[row, *(shown(getattr(own, key), form) for own in pooled)] for key, (row, form) in POOLED.items()]

    def column(own, chosen):
        areas = {f"AUROC: {name}": area(own, each.finals[chosen]) for name, each in scores.items()}
        return areas | odds_and_alarm(own, scores["Shipped"][chosen])

    title = f"{len(locked)} runs, {failures(locked).sum()} failed"
    return f"{table([title, *scores], rows)}\n\n{by_set(locked, column)}"


def fitted_table(examples: Examples) -> str:
    def column(own, _):
        fitted = figures.cross_validated(own, choose_vocabulary(own)[1], FALSE_ALARMS, is_probability=True)
        baselines = figures.baselines(own, FALSE_ALARMS)
        elsewhere = fit_weights([each for each in examples if each.domain != own[0].domain], vocabulary=False)
        finals = {
            "After `fit`": fitted.finals,
            "Fitted on the other domains": np.array([elsewhere.risks(each.measured)[-1] for each in own]),
            "Run length": baselines["length"].finals,
            "TRACER, raw": baselines["tracer"].finals,
            "TRACER, scaled": scaled_tracers(own),
            "TRACER, scaled and tuned": Tuner(own).out_of_fold(),
        }
        areas = {f"AUROC: {name}": area(own, each) for name, each in finals.items()}
        tracers = (finals["TRACER, raw"], finals["TRACER, scaled"])
        ties = "; ".join(f"{np.mean(each == each.max()):.0%}" for each in tracers)
        return areas | {"Runs at TRACER's top: raw; scaled": ties} | odds_and_alarm(own, fitted)

    return by_set(examples, column)


def write(name: str, tables: str, script: str = "risk_tables.py") -> None:
    opening = f"<!-- benchmarks/{script} writes the {name} figures from here -->"
    before, rest = PAGE.read_text(encoding="utf-8").split(opening)
    write_atomically(PAGE, f"{before}{opening}\n\n{tables}\n\n{rest[rest.index('<!-- to here -->') :]}")
    print(tables)


def main() -> None:
    fitted_on, locked = public_examples(locked=False), public_examples(locked=True)
    write("locked", locked_tables(fitted_on, locked))
    write("fitted", fitted_table(fitted_on + locked))


if __name__ == "__main__":
    main()
