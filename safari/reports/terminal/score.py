"""Risk in a terminal: one run in detail, many as a table, or a growing one as it happens."""

import re
from dataclasses import dataclass
from heapq import heappush, heappushpop
from os.path import commonprefix

import numpy as np
from rich.console import Console
from rich.text import Text

from safari.reports.terminal.console import View, count, heading, styled_line
from safari.results import RunInfo
from safari.scoring.features import FEATURES
from safari.scoring.result import RiskResult
from safari.stats.metrics import Floats

_BARS = "▁▂▃▄▅▆▇█"
_MOST_ROWS = 1000
_NOTABLE = 0.1  # a contribution, in log-odds
LABELS = {feature.name: feature.label for feature in FEATURES} | {"vocabulary": "its wording"}
# These may raise the risk by their absence, which their labels would misstate.
_NO_REASONS = {feature.name for feature in FEATURES if not feature.prior}


def sparkline(risks: Floats, width: int, threshold: float | None) -> Text:
    """From 0 to 1. A bar that stands for several steps shows their highest risk."""
    bars = min(width, len(risks))
    line = Text()
    for peak in np.maximum.reduceat(risks, np.arange(bars) * len(risks) // bars):
        is_alarm = threshold is not None and peak > threshold
        line.append(_BARS[min(int(peak * len(_BARS)), len(_BARS) - 1)], "red" if is_alarm else "cyan")
    return line


def _risk(result: RiskResult) -> Text:
    is_high = result.alarm.threshold is not None and result.risk > result.alarm.threshold
    return Text(f"{result.risk:.2f}", "bold red" if is_high else "bold")


def drivers_of(result: RiskResult) -> list[str]:
    ordered = sorted(result.contributions.items(), key=lambda item: -item[1])
    return [LABELS[name] for name, share in ordered if share >= _NOTABLE and name not in _NO_REASONS][:3]


def _alarm(result: RiskResult) -> Text:
    if result.alarm.threshold is None:
        return Text("not set", "dim")
    level = f"{result.alarm.threshold:.2f}, set for {result.alarm.false_alarms * 100:g}% false alarms"
    if result.first_alarm_step is None:
        return Text.assemble("none", (f" · the risk stayed under {level}", "dim"))
    return Text.assemble(
        (f"at step {result.first_alarm_step}", "red"), (f" · the risk passed {level}", "dim")
    )


def _tracer(result: RiskResult) -> Text:
    notes = [f"{result.embedder} vectors"]
    if result.surprisal_source:
        notes.append(f"surprisal from {result.surprisal_source}")
    if missing := [LABELS[name] for name, available in result.signals.items() if not available]:
        notes.append(f"unavailable: {', '.join(missing)}")
    value = "unavailable" if result.tracer is None else f"{result.tracer:.2f}"
    return Text.assemble(value, " ", styled_line("· " + " · ".join(notes), style="dim"))


def _print_steps(console: Console, title: str, rows: list[tuple[str, str, str]]) -> None:
    if rows:
        console.print(Text("\n" + title, "bold"))
    steps_width, signal_width = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    for steps, signal, excerpt in rows:
        line = Text.assemble(f"  {steps:>{steps_width}}  ", (f"{signal:{signal_width}}  ", "yellow"))
        console.print(line + styled_line(excerpt), no_wrap=True, overflow="ellipsis")


def print_risk(console: Console, run: RunInfo, result: RiskResult) -> None:
    console.print(heading(run), soft_wrap=True)
    console.print()
    curve = sparkline(result.steps.risks, max(10, min(60, console.width - 16)), result.alarm.threshold)
    summary = {
        "Risk": Text.assemble(_risk(result), "  ", curve),
        "Alarm": _alarm(result),
        "Why": Text(", ".join(drivers_of(result))),
        "TRACER": _tracer(result),
    }
    for title, line in summary.items():
        if line:
            console.print(Text(f"{title:8}") + line, soft_wrap=True)
    episodes = [
        (
            str(own.step) if own.last_step == own.step else f"{own.step}–{own.last_step}",
            LABELS[own.signal],
            own.excerpt,
        )
        for own in sorted(result.episodes, key=lambda episode: episode.step)
    ]
    _print_steps(console, "Critical episodes", episodes)
    turns = [
        (str(turn.step), f"{LABELS[turn.signal]} {turn.value:.2f}", turn.excerpt)
        for turn in result.critical_turns
    ]
    _print_steps(console, "TRACER's worst turns", turns)
    console.print()
    if result.extrapolated:
        console.print(
            "The profile was fitted on shorter runs, so this risk is an extrapolation.", style="dim"
        )
    _print_profile(console, result)


def _print_profile(console: Console, result: RiskResult) -> None:
    hint = (
        " · for your own agent's odds: safari fit RUNS -o profile.json" if result.profile == "shipped" else ""
    )
    console.print(styled_line(f"Profile: {result.profile}{hint}", 500, "dim"), soft_wrap=True)


@dataclass(frozen=True)
class _Row:
    run: RunInfo
    cells: tuple[Text, ...]


class RiskView(View[RiskResult]):
    """Holds only the rows that it will print, so that memory stays flat in a large batch."""

    command = "score"

    def __init__(self) -> None:
        self._first: tuple[RunInfo, RiskResult] | None = None
        self._rows: list[tuple[float, int, _Row]] = []
        self._runs = self._alarms = 0

    def add(self, console: Console, run: RunInfo, result: RiskResult) -> None:
        self._first = self._first or (run, result)
        self._runs += 1
        self._alarms += result.first_alarm_step is not None
        cells = (
            _risk(result),
            sparkline(result.steps.risks, 12, result.alarm.threshold),
            Text(f"{len(result.steps):,}"),
            Text("" if result.first_alarm_step is None else str(result.first_alarm_step), "red"),
            Text("".join(drivers_of(result)[:1])),
        )
        keep = heappush if len(self._rows) < _MOST_ROWS else heappushpop
        keep(self._rows, (result.risk, -self._runs, _Row(run, cells)))

    def finish(self, console: Console) -> None:
        if self._first is None:
            return
        if self._runs == 1:
            print_risk(console, *self._first)
            return
        rows = [row for _, _, row in sorted(self._rows, reverse=True)]
        titles = [Text(title, "bold") for title in ("Risk", "Curve", "Steps", "Alarm", "Why")]
        widths = [max(map(len, column)) for column in zip(titles, *(row.cells for row in rows), strict=True)]
        title, names = _names([row.run for row in rows])
        lines = [(titles, styled_line(title, 500, "bold"))]
        lines += [(list(row.cells), styled_line(name, 500)) for row, name in zip(rows, names, strict=True)]
        # Laid out by hand: a run's name is never cut or wrapped, so that it can be copied.
        for cells, name in lines:
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True)):
                (cell.pad_left if column in (2, 3) else cell.pad_right)(width - len(cell))
            console.print(Text("  ").join([*cells, name]), soft_wrap=True)
        shown = f" · the {len(rows):,} riskiest are shown; --json has all" if self._runs > len(rows) else ""
        result = self._first[1]
        console.print(f"\n{count(self._runs, 'run')} · {count(self._alarms, 'alarm')}{shown}", end=" ")
        console.print(styled_line(f"· {result.embedder} vectors", style="dim"), soft_wrap=True)
        _print_profile(console, result)


def _names(runs: list[RunInfo]) -> tuple[str, list[str]]:
    """The column's title, which holds what the names share, and the rest of each."""
    names = [run.name for run in runs]
    shared = re.sub(r"[^/#]*$", "", commonprefix(names))  # noqa: RUF071 (cut back to a whole part)
    return f"Run, in {shared.rstrip('#')}" if shared else "Run", [name.removeprefix(shared) for name in names]


def print_progress(console: Console, result: RiskResult) -> None:
    curve = sparkline(result.steps.risks, 40, result.alarm.threshold)
    console.print(Text.assemble(f"step {len(result.steps) - 1:<5} risk ", _risk(result), "  ", curve))


def print_alarm(console: Console, result: RiskResult) -> None:
    why = f" · {', '.join(drivers)}" if (drivers := drivers_of(result)) else ""
    console.print(Text.assemble(("ALARM ", "bold red"), _alarm(result), why), soft_wrap=True)
