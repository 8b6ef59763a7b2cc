"""A judge's agreement with people, as tables."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from rich.console import Console
from rich.table import Table
from rich.text import Text

from safari.bench.judge import JudgeBenchmark
from safari.bench.statistics import Estimate
from safari.reports.terminal import count, one_line, print_trimmed
from safari.reports.verdicts import spending

_NAMES = {"questions": "Questions", "single_rating": "One 1–5 rating", "bigram_overlap": "Bigram overlap"}


def _figure(estimate: Estimate | None) -> Text:
    if estimate is None:
        return Text("undefined", "dim")
    return Text.assemble(f"{estimate.value:.3f}", (f" [{estimate.low:.2f}, {estimate.high:.2f}]", "dim"))


def _spread(counts: Sequence[int]) -> str:
    return " ".join(f"{number:3}" for number in counts)


def print_benchmark(console: Console, report: JudgeBenchmark) -> None:
    details = [count(report.items, "item"), report.rubric, report.model]
    parts = [one_line(report.path, 500, "bold"), *(one_line(part, style="dim") for part in details if part)]
    console.print(Text(" · ").join(parts), soft_wrap=True)
    for name, comparison in report.ratings.items():
        has_rivals = any(one.spearman_within_input is not None for one in comparison.methods.values())
        columns = ["Spearman", "Pearson", "Kendall", *["Per input"] * has_rivals, "Scores, low to high"]
        table = Table(box=None, pad_edge=False)
        table.add_column(one_line(name, 40, "cyan"))
        for title in columns:
            table.add_column(title)
        for method, one in comparison.methods.items():
            label = _NAMES[method] + (f" ({one.items})" if one.items < comparison.rated else "")
            within = "" if one.spearman_within_input is None else f"{one.spearman_within_input:.3f}"
            figures = map(_figure, one.correlations.values())
            table.add_row(label, *figures, *[within] * has_rivals, _spread(one.distribution))
        table.add_row("People", *[""] * (len(columns) - 1), _spread(comparison.people))
        print_trimmed(console, table)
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
        Text("Ranges are 95% intervals, drawn by input. Scores are counted in five equal bins.", "dim")
    )
