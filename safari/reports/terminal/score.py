"""Risk in a terminal: one run in detail, many as a table, or a growing one as it happens."""

import re
from heapq import heappush, heappushpop
from os.path import commonprefix

from rich.console import Console
from rich.text import Text

from safari.reports.summary.model import Item
from safari.reports.summary.scoring import main_reasons, peaks, summarise
from safari.reports.terminal.console import View, styled_line
from safari.reports.terminal.layout import print_heading
from safari.reports.wording import count, dotted
from safari.results import RunInfo
from safari.scoring.result import RiskResult

_BARS = "▁▂▃▄▅▆▇█"
_MOST_ROWS = 1000


def _sparkline(result: RiskResult, width: int) -> Text:
    line, threshold = Text(), result.alarm.threshold
    for peak in peaks(result.steps.risks, width):
        is_alarm = threshold is not None and peak > threshold
        line.append(_BARS[min(int(peak * len(_BARS)), len(_BARS) - 1)], "red" if is_alarm else "cyan")
    return line


def _risk(result: RiskResult) -> Text:
    is_high = result.alarm.threshold is not None and result.risk > result.alarm.threshold
    return Text(f"{result.risk:.2f}", "bold red" if is_high else "bold")


def _alarm(result: RiskResult, fact: str) -> Text:
    value, dot, level = fact.partition(" · ")
    style = "dim" if not level else "" if result.first_alarm_step is None else "red"
    return Text.assemble((value, style), (dot + level, "dim"))


def _print_steps(console: Console, title: str, items: list[Item]) -> None:
    if items[0].label:  # episodes are ranked, but read better in the run's order
        items = sorted(items, key=lambda item: item.step or 0)
    signals = [f"{item.title} {item.remark}".rstrip() for item in items]
    steps_width, signal_width = max(len(item.steps) for item in items), max(map(len, signals))
    console.print(Text("\n" + title, "bold"))
    for item, signal in zip(items, signals, strict=True):
        line = Text.assemble(f"  {item.steps:>{steps_width}}  ", (f"{signal:{signal_width}}  ", "yellow"))
        console.print(line + styled_line(item.text), no_wrap=True, overflow="ellipsis")


def print_risk(console: Console, run: RunInfo, result: RiskResult) -> None:
    summary = summarise(result)
    print_heading(console, run)
    console.print()
    tracer, notes = summary.facts["TRACER"].split(" ", 1)
    lines = {
        "Risk": Text.assemble(_risk(result), "  ", _sparkline(result, max(10, min(60, console.width - 16)))),
        "Alarm": _alarm(result, summary.facts["Alarm"]),
        "Why": Text(", ".join(main_reasons(result))),
        "TRACER": Text.assemble(tracer, " ", styled_line(notes, style="dim")),
    }
    for title, line in lines.items():
        if line:
            console.print(Text(f"{title:8}") + line, soft_wrap=True)
    for title, items in summary.sections.items():
        _print_steps(console, title, items)
    console.print()
    if summary.caveat:
        console.print(summary.caveat, style="dim")
    _print_profile(console, result)


def _print_profile(console: Console, result: RiskResult) -> None:
    hint = result.profile == "shipped" and "for your own agent's odds: safari fit RUNS -o profile.json"
    console.print(styled_line(dotted(f"Profile: {result.profile}", hint), 500, "dim"), soft_wrap=True)


class RiskView(View[RiskResult]):
    """Holds only the rows that it will print, so that memory stays flat in a large batch."""

    command = "score"

    def __init__(self) -> None:
        self._first: tuple[RunInfo, RiskResult] | None = None
        self._rows: list[tuple[float, int, str, list[Text]]] = []  # a heap, with the least risky first
        self._runs = self._alarms = 0

    def add(self, console: Console, run: RunInfo, result: RiskResult) -> None:
        self._first = self._first or (run, result)
        self._runs += 1
        self._alarms += result.first_alarm_step is not None
        cells = [
            _risk(result),
            _sparkline(result, 12),
            Text(f"{len(result.steps):,}"),
            Text("" if result.first_alarm_step is None else str(result.first_alarm_step), "red"),
            Text("".join(main_reasons(result)[:1])),
        ]
        keep = heappush if len(self._rows) < _MOST_ROWS else heappushpop
        keep(self._rows, (result.risk, -self._runs, run.name, cells))

    def finish(self, console: Console) -> None:
        if self._first is None:
            return
        if self._runs == 1:
            print_risk(console, *self._first)
            return
        _, _, names, rows = zip(*sorted(self._rows, reverse=True), strict=True)
        titles = [Text(title, "bold") for title in ("Risk", "Curve", "Steps", "Alarm", "Why")]
        widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
        # The folder or file that all names start with goes in the column's title.
        shared = re.sub(r"[^/#]*$", "", commonprefix(names))  # noqa: RUF071
        title = styled_line(f"Run, in {shared.rstrip('#')}" if shared else "Run", 500, "bold")
        last_column = [title, *(styled_line(name.removeprefix(shared), 500) for name in names)]
        # Laid out by hand: a run's name is never cut or wrapped, so that it can be copied.
        for cells, name in zip([titles, *rows], last_column, strict=True):
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True)):
                (cell.pad_left if column in (2, 3) else cell.pad_right)(width - len(cell))
            console.print(Text("  ").join([*cells, name]), soft_wrap=True)
        shown = f" · the {len(rows):,} riskiest are shown; --json has all" if self._runs > len(rows) else ""
        result = self._first[1]
        console.print(f"\n{count(self._runs, 'run')} · {count(self._alarms, 'alarm')}{shown}", end=" ")
        console.print(styled_line(f"· {result.embedder} vectors", style="dim"), soft_wrap=True)
        _print_profile(console, result)


def print_progress(console: Console, result: RiskResult) -> None:
    curve = _sparkline(result, 40)
    console.print(Text.assemble(f"step {len(result.steps) - 1:<5} risk ", _risk(result), "  ", curve))


def print_alarm(console: Console, result: RiskResult) -> None:
    alarm, why = _alarm(result, summarise(result).facts["Alarm"]), ", ".join(main_reasons(result))
    console.print(Text.assemble(("ALARM ", "bold red"), alarm, why and f" · {why}"), soft_wrap=True)
