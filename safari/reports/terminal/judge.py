"""Verdicts in the terminal."""

from collections.abc import Iterator
from statistics import fmean

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from safari.judging.verdicts import CostEstimate, Judgement
from safari.reports.summary.batch import BatchSummary
from safari.reports.summary.judging import expected
from safari.reports.summary.model import Item, RunSummary
from safari.reports.terminal.console import View, plain, print_trimmed, styled_line
from safari.reports.terminal.layout import filled, inconclusive, joined, print_heading, title_line
from safari.reports.wording import dotted, spending
from safari.results import Outcome, RunInfo

_STYLES = {"yes": "green", "no": "bold red", "unknown": "yellow"}
_MOST_FAILED_SHOWN = 3


class VerdictsView(View[Judgement]):
    command, has_lines = "judge", True

    def __init__(self) -> None:
        self._batch, self._inconclusive = BatchSummary(), 0
        self._scores: list[float] = []
        self._estimates: list[CostEstimate] = []

    def add(self, console: Console, run: RunInfo, result: Judgement) -> None:
        if self._batch.runs:
            console.print()
        outcome = Outcome(run, result, gate_tripped=result.gate().is_tripped)
        summary = self._batch.add(outcome, run.name).summary
        if is_pair := run.format == "pairs":
            console.print(title_line(run.path, f"row {run.id}"), soft_wrap=True)
        else:
            print_heading(console, run, "searched through tools" if result.reading == "toolbox" else "")
        self._keep_figures(result)
        if result.estimate:
            console.print(plain(f"{summary.caveat}: {summary.headline}"))
            return
        self._inconclusive += result.status == "inconclusive"
        columns = Column(no_wrap=True, justify="right", min_width=5), Column(overflow="fold")
        rows = [(Text(item.label, _STYLES[item.label]), _answer(item, is_pair)) for item in summary.ranked]
        print_trimmed(console, filled(Table.grid(*columns, padding=(0, 2)), rows))
        console.print(joined(*self._conclusion(result, summary.facts)))

    def finish(self, console: Console) -> None:
        batch = self._batch
        if batch.runs > 1 and self._estimates:
            console.print(f"\nIn all: {expected(self._estimates)}")
        elif batch.runs > 1:
            totals = dotted(
                f"{batch.runs:,} judged",
                self._scores and f"mean score {fmean(self._scores):.2f}",
                self._inconclusive and f"{self._inconclusive:,} inconclusive",
                batch.tripped and f"{batch.tripped:,} failed the gate",
            )
            console.print(Text("\n" + totals, "bold"))
            for group in sorted(batch.groups.values(), key=lambda group: -group.runs)[:_MOST_FAILED_SHOWN]:
                if group.runs > 1:
                    console.print(
                        Text.assemble((f"{group.runs:,} × no  ", "red"), styled_line(group.key.name))
                    )
        if spent := spending(batch.usage):
            console.print(Text(spent, "dim"))

    def figure(self, result: Judgement, summary: RunSummary) -> Text:
        self._keep_figures(result)
        return plain(summary.figure)

    def footer(self, console: Console, batch: BatchSummary) -> None:
        if self._estimates:
            console.print(f"In all: {expected(self._estimates)}")
        elif self._scores:
            console.print(f"Mean score {fmean(self._scores):.2f}")

    def _keep_figures(self, result: Judgement) -> None:
        if result.estimate:
            self._estimates.append(result.estimate)
        elif result.score is not None:
            self._scores.append(result.score)

    def _conclusion(self, result: Judgement, facts: dict[str, str]) -> Iterator[Text]:
        if result.score is None:
            yield inconclusive(result.reason or "")
        else:
            score, method = facts["Score"].split(" · ")
            yield from (Text(f"Score {score}", "bold"), Text(method, "dim"))
            if "Dimensions" in facts:
                yield from map(styled_line, facts["Dimensions"].split(" · "))
            if result.fail_under is not None and result.score < result.fail_under:
                yield Text(f"under {result.fail_under:g}", "bold red")
        if "Agreement" in facts:
            yield Text(f"agreement {facts['Agreement']}", "dim")
        if result.failed_required:
            yield Text("a required question failed", "bold red")


def _answer(item: Item, is_pair: bool) -> Text:
    lines = [styled_line(item.title, 1000).append(item.remark and f" ({item.remark})", "dim")]
    if item.label != "yes" or not is_pair:
        lines += [styled_line(item.text, 1000, "dim")] if item.text else []
        for quote in item.quotes:
            place = "" if is_pair else f"step {quote.step}  "
            lines.append(Text.assemble((place, "dim"), '"', styled_line(quote.quote, 240, "cyan"), '"'))
    return Text("\n").join(lines)
