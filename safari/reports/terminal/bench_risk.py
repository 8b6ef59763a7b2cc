"""The tables of `safari bench risk` and `safari fit`."""

from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from safari.bench.risk.figures import Figures
from safari.bench.risk.measure import Group, RiskBench
from safari.fitting.risk.fit import Fit
from safari.reports.terminal.console import count, styled_line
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


def _ranking(own: Figures) -> list[Text]:
    return [_area(own.auroc), _area(own.auroc_within_agent), _area(own.accuracy_rejection_area)]


def _warning(own: Figures) -> list[Text]:
    shares = (own.false_alarms, own.flagged_within_20, own.flagged_within_50, own.flagged)
    return [_share(share) for share in shares] if own.false_alarms else []


def _calibration(own: Figures) -> list[Text]:
    return [_area(own.calibration_error), _area(own.brier)] if own.brier else []


_TABLES: list[tuple[tuple[str, ...], Callable[[Figures], list[Text]]]] = [
    (("Ranking", "AUROC", "Within agent", "Accuracy–reject."), _ranking),
    (("Calibration", "Error", "Brier"), _calibration),
    (("Alarm", "False alarms", "Within 20%", "Within 50%", "By the end"), _warning),
]


def _print_table(console: Console, titles: tuple[str, ...], rows: list[list[Text]]) -> None:
    if rows:
        table = Table(box=None, pad_edge=False, header_style="bold")
        for column, title in enumerate(titles):
            table.add_column(title, no_wrap=column > 0, overflow="fold")
        for row in rows:
            table.add_row(*row)
        console.print(table)
        console.print()


def _print_group(console: Console, group: Group, titles: dict[str, str]) -> None:
    sizes = f" · {count(group.runs, 'run')} · {group.failed:,} failed\n"
    console.print(styled_line(group.name, style="bold underline") + Text(sizes))
    titles = titles | {"risk": titles["risk"] + " *" * bool(group.in_profile)}
    for headings, cells in _TABLES:
        rows = [
            [Text(f"{title:21}"), *cells(group.scores[key])]
            for key, title in titles.items()
            if key in group.scores
        ]
        _print_table(console, headings, [row for row in rows if len(row) > 1])
    honest = "risk_out_of_fold" if group.in_profile and "risk_out_of_fold" in group.scores else "risk"
    columns = {honest: titles[honest], "fitted": "fitted", "length": "run length"}
    keys = [key for key in columns if key in group.scores]
    rows = [
        [
            styled_line(agent.agent, 60),
            Text(f"{agent.failed}/{agent.runs}"),
            *(_area(agent.auroc[key]) for key in keys),
        ]
        for agent in group.agents
    ]
    _print_table(console, ("AUROC by agent", "Failed", *(columns[key] for key in keys)), rows)


def _print_notes(console: Console, group: Group, profile: str, false_alarms: float) -> None:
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


def print_fit(console: Console, fit: Fit, path: Path) -> None:
    _print_group(console, fit.figures, {"fitted": "", **_TITLES} | {"risk": "shipped profile"})
    _print_notes(console, fit.figures, "shipped", fit.false_alarms)
    tracer = fit.profile.tracer
    tuned = f"α {tracer.alpha:g}, β {tracer.beta:g}, γ {tracer.gamma:g}, k {tracer.k:g}, w {tracer.w:g}"
    terms = count(len(fit.profile.vocabulary), "term")
    console.print()
    console.print(styled_line(f"Wrote {path} · {terms} · TRACER tuned to {tuned}", 600), soft_wrap=True)
    console.print(styled_line(f"Next: safari score RUNS --profile {path}", 600), soft_wrap=True)
