"""How well a model reads series, as a table."""

from rich.console import Console
from rich.text import Text

from safari.bench.curves.result import CurvesBenchmark, CurveScore
from safari.reports.summary.judging import expected
from safari.reports.terminal.console import plain, print_trimmed
from safari.reports.terminal.layout import inconclusive, table, title_line
from safari.reports.wording import count, dotted, spending


def _cell(score: CurveScore) -> Text:
    cell, share = Text("no answers", "dim"), score.accuracy
    if share:
        cell = Text.assemble(f"{share.value:.0%}", (f" [{share.low:.0%}, {share.high:.0%}]", "dim"))
    if score.f1 is not None:
        cell.append(f" F1 {score.f1:.2f}", "dim")
    if left_out := sum(score.left_out.values()):
        cell.append(f"\n{left_out:,} left out", "yellow")
    return cell


def print_benchmark(console: Console, result: CurvesBenchmark) -> None:
    form = "as plots" if result.shown_as == "plot" else "as numbers"
    console.print(
        title_line(result.model, f"{count(result.series, 'series', 'series')} {form}"), soft_wrap=True
    )
    if result.estimate:
        console.print(plain(f"Dry run, nothing sent: {expected([result.estimate])}"))
        return
    columns = list(result.tasks.values())
    rows: list[list[Text | str]] = [[name, *(_cell(one[name]) for one in columns)] for name in columns[0]]
    chances = [f"{next(iter(one.values())).chance:.0%}" for one in columns]
    if result.generation:
        chances[-1] = f"at most {chances[-1]}"
    print_trimmed(console, table(["", *map(str.capitalize, result.tasks)], [*rows, ["chance", *chances]]))
    console.print(Text("\n" + dotted("Accuracy, with its 95% interval", spending(result.usage)), "dim"))
    if result.judge:
        own = result.judge == result.model
        judge = "the model itself; --judge-model names another" if own else result.judge
        console.print(plain(f"Generation was judged by {judge}.", "dim"))
    if result.reason:
        console.print(inconclusive(result.reason))
