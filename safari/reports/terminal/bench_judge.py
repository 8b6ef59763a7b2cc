"""A judge's agreement with people, as tables."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from rich.console import Console
from rich.table import Column
from rich.text import Text

from safari.bench.judge.measure import JudgeBenchmark
from safari.reports.terminal.console import print_trimmed, styled_line
from safari.reports.terminal.layout import table, title_line
from safari.reports.wording import count, dotted, spending
from safari.stats.intervals import Interval

_NAMES = {"questions": "Questions", "single_rating": "One 1–5 rating", "bigram_overlap": "Bigram overlap"}


def _figure(estimate: Interval | None) -> Text:
    if estimate is None:
        return Text("undefined", "dim")
    return Text.assemble(f"{estimate.value:.3f}", (f"\n{estimate.low:.2f}, {estimate.high:.2f}", "dim"))


def _spread(counts: Sequence[int]) -> str:
    return " ".join(f"{number:2}" for number in counts)


def print_benchmark(console: Console, report: JudgeBenchmark) -> None:
    title = title_line(report.path, count(report.items, "item"), report.rubric, report.model)
    console.print(title, soft_wrap=True)
    for name, comparison in report.ratings.items():
        columns = [Column(styled_line(name, 40, "cyan"), min_width=17)]
        columns += [Column(title, min_width=12) for title in ("Spearman", "Pearson", "Kendall")]
        rows: list[Sequence[Text | str]] = []
        within = []
        for method, one in comparison.methods.items():
            scored = f"\n{count(one.items, 'item')}" if one.items < comparison.rated else ""
            figures = map(_figure, one.correlations.values())
            rows.append(
                (Text.assemble(_NAMES[method], (scored, "yellow")), *figures, _spread(one.distribution))
            )
            if one.spearman_within_input is not None:
                within.append(f"{_NAMES[method]} {one.spearman_within_input:.3f}")
        rows.append(("People", "", "", "", _spread(comparison.people)))
        print_trimmed(console, table([*columns, "Low to high"], rows))
        if within:
            console.print(f"Per input: {' · '.join(within)}")
        console.print()
    seconds = f"{report.seconds_per_item:.2f} s an item ({report.cpu_seconds_per_item:.2f} s of CPU)"
    console.print(Text(dotted(f"Questions took {seconds}", spending(report.usage)) + "\n", "dim"))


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
