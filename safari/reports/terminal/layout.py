"""The lines and tables that several commands print."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from safari.reports.terminal.console import plain, styled_line
from safari.reports.wording import count
from safari.results import RunInfo


def joined(*parts: Text | None) -> Text:
    return Text(" · ").join(part for part in parts if part is not None)


def title_line(name: str, *details: str | None) -> Text:
    return joined(styled_line(name, 500, "bold"), *(styled_line(d, style="dim") for d in details if d))


def print_heading(console: Console, run: RunInfo, detail: str = "") -> None:
    """`run.jsonl · claude-code · 2,000 steps`, with the run's id if its file holds several."""
    which = f"run {run.id}" if run.shares_file else ""
    steps = count(run.steps or 0, "step")
    request = f"request {run.request}" if run.request else ""
    console.print(title_line(run.path, which, run.format, steps, request, detail), soft_wrap=True)


def print_next(console: Console, command: str) -> None:
    console.print(Text.assemble(("Next: ", "dim"), plain(command)), soft_wrap=True)


def inconclusive(reason: str) -> Text:
    return Text.assemble(("Inconclusive: ", "bold yellow"), plain(reason))


def hanging(rows: Iterable[tuple[RenderableType, RenderableType]], *, right: bool = False) -> Table:
    """Dim labels, each beside a text that wraps under itself."""
    labels = Column(style="dim", justify="right" if right else "left", no_wrap=True)
    return filled(Table.grid(labels, Column(overflow="fold"), padding=(0, 2)), rows)


def table(columns: Iterable[Column | str], rows: Iterable[Sequence[RenderableType]]) -> Table:
    return filled(Table(*columns, box=None, pad_edge=False), rows)


def filled(empty: Table, rows: Iterable[Sequence[RenderableType]]) -> Table:
    for row in rows:
        empty.add_row(*row)
    return empty
