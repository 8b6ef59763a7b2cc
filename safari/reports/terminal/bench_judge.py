"""A judge's agreement with people, as tables."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from rich.console import Console
from rich.table import Table
from rich.text import Text

from safari.bench.judge.measure import JudgeBenchmark
from safari.reports.terminal.console import count, print_trimmed, styled_line
from safari.reports.terminal.judge import spending
from safari.stats.intervals import Interval

_NAMES = {"questions": "Questions", "single_rating": "One 1–5 rating", "bigram_overlap": "Bigram overlap"}


def _figure(estimate: Interval | None) -> Text:
    if estimate is None:
        return Text("undefined", "dim")
    return Text.assemble(f"{estimate.value:.3f}", (f"\n{estimate.low:.2f}, {estimate.high:.2f}", "dim"))


def _spread(counts: Sequence[int]) -> str:
    return " ".join(f"{number:2}" for number in counts)


def print_benchmark(console: Console, report: JudgeBenchmark) -> None:
    details = [count(report.items, "item"), report.rubric, report.model]
    parts = [
        styled_line(report.path, 500, "bold"),
        *(styled_line(part, style="dim") for part in details if part),
    ]
    console.print(Text(" · ").join(parts), soft_wrap=True)
    for name, comparison in report.ratings.items():
        table = Table(box=None, pad_edge=False)
        table.add_column(styled_line(name, 40, "cyan"), min_width=17)
        for title in ("Spearman", "Pearson", "Kendall"):
            table.add_column(title, min_width=12)
        table.add_column("Low to high")
        within = []
        for method, one in comparison.methods.items():
            scored = f"\n{count(one.items, 'item')}" if one.items < comparison.rated else ""
            figures = map(_figure, one.correlations.values())
            table.add_row(
                Text.assemble(_NAMES[method], (scored, "yellow")), *figures, _spread(one.distribution)
            )
            if one.spearman_within_input is not None:
                within.append(f"{_NAMES[method]} {one.spearman_within_input:.3f}")
        table.add_row("People", "", "", "", _spread(comparison.people))
        print_trimmed(console, table)
        if within:
            console.print(f"Per input: {' · '.join(within)}")
        console.print()
    effort = (
        f"Questions took {report.seconds_per_item:.2f} s an item ({report.cpu_seconds_per_item:.2f} s of CPU)"
    )
    console.print(Text(" · ".join(filter(None, [effort, spending(report.usage)])) + "\n", "dim"))


def print_summary(console: Console, reports: Sequence[JudgeBenchmark]) -> None:
    comparisons = [comparison for report in reports for comparison in report.ratings.values()]
    figures = defaultdict(list)
    for comparison in comparisons:
        for method, one in comparison.methods.items():
            if estimate := one.correlations["spearman"]:
                figures[method].append(estimate.value)
    means = [
        f"{_NAMES[m]} {fmean(values):.3f}" for m, values in figures.items() if len(values) == len(comparisons)
    ]
    if len(comparisons) > 1 and means:
        console.print(Text(f"Mean Spearman: {' · '.join(means)}", "bold"))
    console.print(
        Text("Under each figure is its 95% interval. Low to high counts scores in five bins.", "dim")
    )
