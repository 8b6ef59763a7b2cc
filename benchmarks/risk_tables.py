"""Rewrite the measured tables in docs/score-accuracy.md.

SAFARI_DATA=FOLDER python benchmarks/risk_tables.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from safari.storage import write_atomically

PAGE = Path(__file__).parents[1] / "docs" / "score-accuracy.md"
OPENING, CLOSING = "<!-- benchmarks/risk_tables.py writes from here -->", "<!-- to here -->"
TAU2 = ("tau2-bench airline", "tau2-bench retail", "tau2-bench telecom")
SETS = dict(zip(TAU2, ("Airline", "Retail", "Telecom"), strict=True)) | {
    "mini-swe-agent": "SWE-bench",
    "tau-bench airline": "tau-bench",
}
SCORES = {
    "risk_out_of_fold": "**As shipped**",
    "risk_other_domains": "As shipped, domain left out",
    "fitted": "**After `fit`**",
    "length": "Run length",
    "tracer": "TRACER",
    "tracer_tuned": "TRACER, tuned",
}
ALARM = ("false_alarms", "flagged_within_20", "flagged_within_50", "flagged")


def table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def interval(estimate: dict, sign: str = "") -> str:
    return "{value:{sign}.2f} [{low:{sign}.2f}, {high:{sign}.2f}]".format(**estimate, sign=sign)


def ranking(groups: dict) -> str:
    rows = [["Runs, failed", *(f"{groups[name]['runs']}, {groups[name]['failed']}" for name in SETS), ""]]
    for key, title in SCORES.items():
        areas = {name: groups[name]["scores"][key]["auroc"] for name in SETS}
        rows.append(
            [title, *map(interval, areas.values()), f"{fmean(areas[name]['value'] for name in TAU2):.3f}"]
        )
    return table(["AUROC", *SETS.values(), "Mean of the first three"], rows)


def within_agents(groups: dict) -> str:
    rows = []
    for key in ("risk_out_of_fold", "fitted", "length"):
        scores = [own["scores"].get(key) for own in groups.values()]
        rows.append(
            [SCORES[key], *(f"{own['auroc_within_agent']['value']:.2f}" if own else "" for own in scores)]
        )
    leads = [own["scores"]["risk_out_of_fold"]["lead_over_length"] for own in groups.values()]
    rows.append(["Shipped minus length", *(interval(lead, "+") for lead in leads)])
    return table(["AUROC within agents", *SETS.values(), "All"], rows)


def alarms(groups: dict) -> str:
    rows = [
        [
            SCORES[key].strip("*"),
            SETS.get(name, "**All**"),
            f"{own['calibration_error']['value']:.2f}" if own["calibration_error"] else "",
            *(f"{own[share]['value']:.0%}" for share in ALARM),
        ]
        for key in ("risk_out_of_fold", "fitted", "length")
        for name, group in groups.items()
        if (own := group["scores"].get(key)) and (key != "length" or name == "all")
    ]
    titles = ["Calibration error", "False alarms", "Failures flagged within 20%", "Within 50%", "By the end"]
    return table(["Score", "Runs", *titles], rows)


def main() -> None:
    outcomes = Path(os.environ.get("SAFARI_DATA", "")) / "outcomes"
    if not outcomes.is_dir():
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    command = ["bench", "risk", outcomes, "--labels", outcomes / "swe-bench" / "outcomes.csv", "--json"]
    finished = subprocess.run([sys.executable, "-m", "safari", *command], stdout=subprocess.PIPE, check=True)
    bench = json.loads(finished.stdout)
    by_name = {group["name"]: group for group in bench["groups"]}
    groups = {name: by_name[name] for name in SETS} | {"all": bench["pooled"]}
    tables = "\n\n".join(make(groups) for make in (ranking, within_agents, alarms))
    page = PAGE.read_text(encoding="utf-8")
    before, after = page[: page.index(OPENING)], page[page.index(CLOSING) :]
    write_atomically(PAGE, f"{before}{OPENING}\n\n{tables}\n\n{after}")
    print(tables)


if __name__ == "__main__":
    main()
