"""The tables of `safari bench risk` and `safari fit`."""

from rich.console import Console
from rich.table import Column
from rich.text import Text

from safari.bench.risk.measure import RiskBench
from safari.fitting.risk.figures import GroupFigures, ScoreFigures
from safari.fitting.risk.fit import Fit
from safari.reports.terminal.console import styled_line
from safari.reports.terminal.layout import table
from safari.reports.wording import count
from safari.stats.intervals import Interval

_TITLES = {
    "risk": "risk",
    "risk_out_of_fold": "risk, out of fold",
    "risk_other_domains": "risk, domain left out",
    "fitted": "fitted, out of fold",
    "tracer": "TRACER",
    "tracer_tuned": "TRACER, tuned",
    "length": "run length",
}
_TABLES = (
    ("Ranking", "AUROC", "Within agent", "Accuracy–reject."),
    ("Calibration", "Error", "Brier"),
    ("Alarm", "False alarms", "Within 20%", "Within 50%", "By the end"),
)
_HOW = "Brackets hold 95% intervals. Folds are grouped by task. Within agent: pairs of one agent's runs."


def _area(estimate: Interval | None) -> Text:
    if estimate is None:
        return Text("–", "dim")
    interval = f"{estimate.low:.2f}–{estimate.high:.2f}".replace("0.", ".")
    return Text.assemble(f"{estimate.value:.2f}", (f" [{interval}]", "dim"))


def _share(estimate: Interval | None) -> Text:
    if estimate is None:
        return Text("–", "dim")
    return Text.assemble(
        f"{estimate.value:>3.0%}", (f" [{estimate.low * 100:.0f}–{estimate.high * 100:.0f}]", "dim")
    )


def _cells(score: ScoreFigures) -> list[list[Text]]:
    """A score's row in each of _TABLES; empty where it is no probability, or has no alarm."""
    shares = (score.false_alarms, score.flagged_within_20, score.flagged_within_50, score.flagged)
    return [
        [_area(score.auroc), _area(score.auroc_within_agent), _area(score.accuracy_rejection_area)],
        [_area(score.calibration_error), _area(score.brier)] if score.brier else [],
        [_share(share) for share in shares] if score.false_alarms else [],
    ]


def _print_table(console: Console, titles: tuple[str, ...], rows: list[list[Text]]) -> None:
    if rows:
        columns = [Column(title, no_wrap=n > 0, overflow="fold") for n, title in enumerate(titles)]
        console.print(table(columns, rows))
        console.print()


def _print_group(console: Console, group: GroupFigures, titles: dict[str, str]) -> None:
    sizes = f" · {count(group.runs, 'run')} · {group.failed:,} failed\n"
    console.print(styled_line(group.name, style="bold underline") + Text(sizes))
    titles = titles | {"risk": titles["risk"] + " *" * bool(group.in_profile)}
    scores = [(title, _cells(group.scores[key])) for key, title in titles.items() if key in group.scores]
    for n, headings in enumerate(_TABLES):
        _print_table(console, headings, [[Text(f"{title:21}"), *row[n]] for title, row in scores if row[n]])
    unfitted = "risk_out_of_fold" if group.in_profile and "risk_out_of_fold" in group.scores else "risk"
    columns = {unfitted: titles[unfitted], "fitted": "fitted", "length": "run length"}
    keys = [key for key in columns if key in group.scores]
    rows = [
        [styled_line(one.agent, 60), Text(f"{one.failed}/{one.runs}"), *(_area(one.auroc[k]) for k in keys)]
        for one in group.agents
    ]
    _print_table(console, ("AUROC by agent", "Failed", *(columns[key] for key in keys)), rows)


def _print_notes(console: Console, group: GroupFigures, profile: str, false_alarms: float) -> None:
    if group.in_profile and "risk" in group.scores:
        note = (
            f"* The profile ({profile}) was fitted on {group.in_profile:,} of these runs, which flatters it."
        )
        console.print(styled_line(note + " Go by the out-of-fold rows.", 600, "yellow"))
    alarms = (
        f"Alarms aim at {false_alarms * 100:g}% of passing runs; the shares after that are of failed runs."
    )
    console.print(f"{_HOW} {alarms}", style="dim")


def print_bench(console: Console, bench: RiskBench) -> None:
    for group in (*bench.groups, bench.pooled):
        _print_group(console, group, _TITLES)
    parts = f"{bench.embedder} vectors · surprisal from {bench.surprisal_model or 'logprobs, where logged'}"
    console.print(styled_line(f"Profile: {bench.profile} · {parts}", 600, "dim"))
    _print_notes(console, bench.pooled, bench.profile, bench.false_alarms)


def print_fit(console: Console, fit: Fit) -> None:
    _print_group(console, fit.pooled, {"fitted": "", **_TITLES} | {"risk": "shipped profile"})
    _print_notes(console, fit.pooled, "shipped", fit.false_alarms)
    tracer, path = fit.parameters, fit.profile
    tuned = f"α {tracer.alpha:g}, β {tracer.beta:g}, γ {tracer.gamma:g}, k {tracer.k:g}, w {tracer.w:g}"
    terms = count(fit.terms, "term")
    console.print()
    console.print(styled_line(f"Wrote {path} · {terms} · TRACER tuned to {tuned}", 600), soft_wrap=True)
    console.print(styled_line(f"Next: safari score RUNS --profile {path}", 600), soft_wrap=True)
