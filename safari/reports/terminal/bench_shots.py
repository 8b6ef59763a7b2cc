"""What examples teach: the verdict, a bar for each pair of counts, the effects and the tests."""

from itertools import groupby

from rich.console import Console
from rich.table import Column
from rich.text import Text

from safari.bench.shots.result import LEVEL, ShotsBenchmark, ShotsCell, ShotsEffect, Term
from safari.llm.usage import Usage
from safari.reports.summary.judging import expected
from safari.reports.summary.shots import CHANGES, ORDER_EFFECTS, finding
from safari.reports.terminal.console import print_trimmed
from safari.reports.terminal.layout import inconclusive, table, title_line
from safari.reports.wording import count, spending

_BAR = 10  # characters
_WIDEST_INTERVAL = 150  # points, of the 200 from -100 to 100
_TERMS: dict[Term, str] = {
    "total": "The total count",
    "first": "The first kind, at equal counts of the second",
    "interaction": "The first kind, differently beside the second",
    "second": "The second kind, at equal counts of the first",
    "kind": "The kind, at equal totals",
    "order": "The order, at equal counts",
}


def _bar(cell: ShotsCell, width: int) -> Text:
    if not cell.answers:
        return Text("none", "dim")
    share = cell.yes / cell.answers
    filled = round(share * width)
    return Text.assemble(f"{share:4.0%} ", ("█" * filled, "cyan"), ("·" * (width - filled), "dim"))


def _effect(effect: ShotsEffect) -> tuple[str, str, Text, str]:
    change, low, high = (round(100 * share) for share in (effect.difference, effect.low, effect.high))
    figure = Text(f"{change:+}", "" if effect.low <= 0 <= effect.high else "bold")
    return (
        CHANGES[effect.change].format(effect.examples),
        f"{effect.before:.0%}",
        figure,
        f"{low:+} to {high:+}" if high - low < _WIDEST_INTERVAL else "too few answers",
    )


def print_shots(console: Console, result: ShotsBenchmark) -> None:
    firsts, seconds = sorted({c.first for c in result.cells}), sorted({c.second for c in result.cells})
    if result.estimate:
        plan = (
            f"{kind} kind {', '.join(map(str, n))}" for kind, n in (("first", firsts), ("second", seconds))
        )
        console.print(title_line(result.model, count(result.probes, "probe"), *plan), soft_wrap=True)
        console.print(f"Dry run: {expected([result.estimate])}")
        return
    lost = sum(result.left_out.values())
    details = (
        count(result.probes, "probe"),
        count(result.answers, "answer"),
        f"{lost:,} left out" if lost else None,
    )
    console.print(title_line(result.model, *details), soft_wrap=True)
    if result.order:
        console.print(Text(finding(result), "bold"))
        console.print(ORDER_EFFECTS[result.order])
    else:
        console.print(inconclusive(result.reason or ""))
    if result.answers:
        console.print("\nReplies with the behaviour, by the number of examples of each kind")
        width = min(_BAR, max((console.width - 10) // len(firsts) - 7, 0))
        by_second = groupby(sorted(result.cells, key=lambda cell: cell.second), lambda cell: cell.second)
        bars = ([Text(f"{n} second"), *(_bar(cell, width) for cell in cells)] for n, cells in by_second)
        print_trimmed(console, table([Column(justify="right"), *(f"{n} first" for n in firsts)], bars))
    if result.tests:
        figures = (Column(title, justify="right") for title in ("From", "Points", "95% interval"))
        tests = (
            (
                _TERMS[test.term],
                "yes" if test.p < LEVEL else "not shown",
                f"{test.p:.3f}" if test.p >= 0.001 else "<0.001",
            )
            for test in result.tests
        )
        print_trimmed(console, "", table(["Change", *figures], map(_effect, result.effects)), "")
        print_trimmed(
            console, table(["Does it matter?", f"At p < {LEVEL}", Column("p", justify="right")], tests), ""
        )
        console.print(Text("An effect that is not shown may still be as large as its interval.", "dim"))
    if spent := spending(Usage(**result.usage)):
        console.print(Text(spent, "dim"))
