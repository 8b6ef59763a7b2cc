"""An attribution benchmark's table."""

from rich.console import Console
from rich.text import Text

from safari.bench.attribution.measure import SetReport
from safari.bench.attribution.metrics import Row
from safari.reports.terminal.layout import table, title_line
from safari.reports.wording import count
from safari.stats.intervals import Interval

_NAMES = {
    "safari": "SAFARI",
    "whole_log": "Whole log, one call",
    "step_by_step": "Step by step",
    "offline": "Offline ranker",
    "offline_out_of_fold": "Offline, out of fold",
    "uniform_random": "Uniform random",
    "constant_from_start": "Constant from start",
    "constant_from_end": "Constant from end",
}


def _share(estimate: Interval) -> Text:
    interval = f" {estimate.low * 100:.0f}–{estimate.high * 100:.0f}"
    return Text.assemble(f"{estimate.value:6.1%}", (interval, "dim"))


def _spending(row: Row) -> str:
    tokens, cost = row.tokens, row.cost
    parts = [f"{tokens.value:,.0f} tokens a run ({tokens.low:,.0f}–{tokens.high:,.0f})"] if tokens else []
    if tokens:
        parts.append(f"${cost.value:.4f} ({cost.low:.4f}–{cost.high:.4f})" if cost else "cost unknown")
    if row.unanswered:
        parts.append(f"{row.unanswered:,} inconclusive")
    return ", ".join(filter(None, [*parts, row.note]))


def print_set(console: Console, report: SetReport) -> None:
    plan = report.plan
    details = [count(report.runs, "run"), count(report.steps, "step")]
    details += [plan.client.settings.model] if plan.client else ["no tokens, no cost"]
    if plan.stretch:
        details.append(f"faults {count(plan.stretch, 'window')} of {plan.window:,} tokens deep")
    console.print(title_line(report.name, *details))
    rows = [[Text(_NAMES[r.method]), *map(_share, (r.top1, r.top3, r.within1, r.agent))] for r in report.rows]
    console.print(table(("", "Top-1", "Top-3", "Within ±1", "Agent"), rows))
    for row in report.rows:
        if remark := _spending(row):
            console.print(Text(f"{_NAMES[row.method]}: {remark}", "dim"))
    console.print()


def print_legend(console: Console) -> None:
    legend = "Ranges are 95% intervals. Inconclusive is a miss. Constants are the best for these labels."
    console.print(Text(legend, "dim"))
