"""Checked runs in the terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from safari.checks.result import CheckResult
from safari.reports.summary.batch import BatchSummary
from safari.reports.summary.checks import UNDECIDED_TABLE, summarise
from safari.reports.summary.model import Item
from safari.reports.terminal.console import View, plain, styled_line
from safari.reports.terminal.layout import print_heading
from safari.reports.wording import count, dotted
from safari.results import RunInfo

_MOST_OF_A_CHECK, _MOST_REASONS = 3, 5


class ChecksView(View[CheckResult]):
    command = "check"
    has_lines = True

    def __init__(self) -> None:
        self._is_first = True

    def add(self, console: Console, run: RunInfo, result: CheckResult) -> None:
        if not self._is_first:
            console.print()
        self._is_first = False
        print_heading(console, run)
        for line in result_lines(result):
            console.print(line, soft_wrap=True)

    def footer(self, console: Console, batch: BatchSummary) -> None:
        """Why checks are undecided, for which a run's line has no room."""
        for group in batch.tables().get(UNDECIDED_TABLE, [])[:_MOST_REASONS]:
            reason = f"{group.key.name}, in {group.run_name}: {group.key.example.text}"
            console.print(styled_line(reason, 700, "yellow"), soft_wrap=True)


def result_lines(result: CheckResult) -> Iterator[Text]:
    summary = summarise(result)
    yield from _item_lines(summary.items)
    not_applied = result.not_applied and f"{len(result.not_applied)} not applied"
    tally = dotted(summary.facts["Checks"], not_applied, summary.facts.get("Spent"))
    yield plain(f"{count(result.checks, 'check')}: {tally}", "green" if result.passed else "bold")


def _item_lines(items: Iterable[Item]) -> Iterator[Text]:
    seen: Counter[str] = Counter()
    for item in items:
        seen[item.title] += 1
        if seen[item.title] > _MOST_OF_A_CHECK:
            continue
        verdict = Text("broken", "bold red") if item.tone == "bad" else Text("undecided", "yellow")
        yield verdict + Text(" · ") + styled_line(item.heading, style="bold")
        yield Text("  ") + styled_line(item.text, 500)
        for quote in item.quotes_in_order():
            yield Text(f"  step {quote.step}  ", "dim") + styled_line(quote.quote, style="cyan")
    for name, times in seen.items():
        if times > _MOST_OF_A_CHECK:
            yield styled_line(f"and {count(times - _MOST_OF_A_CHECK, 'more time')}: {name}", style="dim")
