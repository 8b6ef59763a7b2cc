"""A batch in a terminal: a line for each run, and last, where it stays on the screen, what they add up to."""

from heapq import heappush, heappushpop
from typing import Generic, NamedTuple

from rich.console import Console
from rich.text import Text

from safari.reports.summary.batch import BatchSummary, Entry, Group
from safari.reports.summary.model import Tone
from safari.reports.terminal.console import View, plain, styled_line
from safari.reports.terminal.layout import joined
from safari.reports.wording import count, dotted, spending
from safari.results import Outcome, R

_STYLES: dict[Tone, str] = {"bad": "red", "doubt": "yellow", "open": "magenta", "good": "green", "plain": ""}
_STATUS_WIDTH = 10
_LEAST_TEXT, _MOST_TEXT = 40, 100  # characters after a run's name
_MOST_RANKED, _MOST_GROUPS = 1000, 5


class _Row(NamedTuple):
    cells: list[Text]  # the status, the figure and the name
    gate_tripped: bool
    headline: str


class BatchLines(Generic[R]):
    """Draws `view`'s results as lines. The first is held back, as one run alone is printed in full."""

    def __init__(self, view: View[R], console: Console) -> None:
        self._view, self._console, self._batch = view, console, BatchSummary()
        self._first: Outcome[R] | None = None
        self._results = 0
        self._ranked: list[tuple[float, int, _Row]] = []  # a heap, with the lightest first
        self._widths = [_STATUS_WIDTH, 0, 0]  # they grow, as lines are printed before the widest is known

    def add(self, outcome: Outcome[R]) -> None:
        if outcome.result is None:  # an error has its line on standard error
            self._batch.add(outcome, outcome.run.name)
            return
        self._results += 1
        if self._results == 1:
            self._first = outcome
            return
        outcomes = [self._first, outcome] if self._first else [outcome]
        entries = [self._batch.add(each, each.run.name, self._view.summarise) for each in outcomes]
        self._first = None
        for each, row in [(each, self._row(each)) for each in entries]:
            if self._view.ranks_lines:
                keep = heappush if len(self._ranked) < _MOST_RANKED else heappushpop
                keep(self._ranked, (each.summary.weight, -each.number, row))
            else:
                self._print_row(row)

    def finish(self) -> None:
        view, console = self._view, self._console
        if self._first and self._first.result is not None:
            view.add(console, self._first.run, self._first.result)
            view.finish(console)
        if self._results < 2:
            return
        for *_, row in sorted(self._ranked, reverse=True):
            self._print_row(row)
        if 0 < len(self._ranked) < self._results:
            self._print(Text(f"The first {len(self._ranked):,} are shown; --json has all.", "dim"))
        for title, groups in self._batch.tables().items():
            self._print_table(title, groups)
        console.print()
        self._print(self._totals())
        view.footer(console, self._batch)
        self._print(
            Text("For the details, name one run (PATH --run ID), or add --full or --html FILE.", "dim")
        )

    def _row(self, entry: Entry) -> _Row:
        result = entry.outcome.result
        assert result is not None
        summary, name = entry.summary, plain(entry.name.replace("\n", "␊"), "bold")
        cells = [plain(summary.status, _STYLES[summary.tone]), self._view.figure(result, summary), name]
        self._widths = [max(width, cell.cell_len) for width, cell in zip(self._widths, cells, strict=True)]
        return _Row(cells, entry.outcome.gate_tripped, summary.headline)

    def _print_row(self, row: _Row) -> None:
        """Only the headline is ever cut, so that a name can be copied."""
        for cell, width in zip(row.cells, self._widths, strict=True):
            cell.pad_right(width - cell.cell_len)
        line = Text("  ").join(cell for cell in row.cells if cell) + Text("  ")
        if row.gate_tripped:
            line.append("gate tripped · ", "bold red")
        room = self._console.width - line.cell_len if self._console.is_terminal else _MOST_TEXT
        line += styled_line(row.headline, max(room, _LEAST_TEXT))
        line.rstrip()
        self._print(line)

    def _print_table(self, title: str, groups: list[Group]) -> None:
        self._console.print()
        self._print(plain(title, "bold"))
        shown = [group for rank, group in enumerate(groups) if rank < _MOST_GROUPS or group.key.is_new]
        width = max(len(f"{group.runs:,}") for group in shown) + 2
        for group in shown:
            key, example = group.key, group.key.example
            line = Text(f"{group.runs:>{width},}  ") + styled_line(key.name, style="cyan")
            line.append("  new" if key.is_new else "", "bold red")
            self._print(line + plain(f"  as in {dotted(group.run_name, example.place)}", "dim"))
        if rest := len(groups) - len(shown):
            self._print(Text(f"{'':{width}}  and {count(rest, 'other')}", "dim"))

    def _totals(self) -> Text:
        batch = self._batch
        return joined(
            Text(count(batch.runs, "run"), "bold"),
            Text(f"{batch.tripped:,} tripped the gate", "bold red") if batch.tripped else None,
            *(plain(f"{status}: {runs:,}", _STYLES[tone]) for status, tone, runs in batch.statuses()),
            Text(spent, "dim") if (spent := spending(batch.usage)) else None,
        )

    def _print(self, line: Text) -> None:
        self._console.print(line, soft_wrap=True)
