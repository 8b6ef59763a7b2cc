"""The public runs, by set, with their outcomes and decisive steps."""

import csv
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from split import on_side

from safari.datasets.attribution_sets import read_sets
from safari.datasets.labels import read_labels
from safari.readers import ReadOptions, read_paths
from safari.trajectory import LabelledRun

# A language model chose these steps, with the grader's record in view. It left `step` empty where it
# judged the grader to be wrong. `steps` is the run's length, which shows if a reader has renumbered it.
MODEL_LABELS = Path(__file__).with_name("model_labelled_steps.csv")
LABELLED_BY_PEOPLE = {
    "Algorithm-Generated": "Who&When algorithm-generated",
    "Hand-Crafted": "Who&When hand-crafted",
    "agentrx": "AgentRx",
}


@dataclass(frozen=True)
class PublicRun:
    family: str  # sets that share agents or tasks are one family
    set: str
    labelled: LabelledRun

    @property
    def task(self) -> str:
        return self.labelled.labels.task_key or ""


def public_runs(*, locked: bool) -> list[PublicRun]:
    if not os.environ.get("SAFARI_DATA"):
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    data, runs = Path(os.environ["SAFARI_DATA"]), []
    for folder, own in read_sets(str(data / "attribution"), ReadOptions()).sets.items():
        name = LABELLED_BY_PEOPLE[Path(folder).name]
        for each in own:
            each.labels.passed = False
            runs.append(PublicRun("tau" if name == "AgentRx" else "Who&When", name, each))
    with MODEL_LABELS.open(newline="") as file:
        steps = {row["id"]: row for row in csv.DictReader(file) if row["step"]}
    outcomes = read_labels(data / "outcomes/swe-bench/outcomes.csv")
    for name, folder in (("tau2", "tau2"), ("tau-bench", "tau-bench"), ("SWE-bench", "swe-bench/runs")):
        for each in read_paths([data / "outcomes" / folder]):
            each = outcomes.apply(each) if name == "SWE-bench" else each
            if row := steps.get(each.run.id):
                if int(row["steps"]) != len(each.run.steps):
                    sys.exit(f"{each.run.id} no longer has the {row['steps']} steps that were labelled")
                each.labels.fault_steps = (int(row["step"]),)
            runs.append(PublicRun(name if name == "SWE-bench" else "tau", name, each))
    return [run for run in runs if any(on_side([run.labelled], locked=locked))]
