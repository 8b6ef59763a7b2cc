"""Risk in a terminal: one run in detail, many as lines, or a growing one as it happens."""

from rich.console import Console
from rich.text import Text

from safari.reports.summary.batch import BatchSummary
from safari.reports.summary.model import Item, RunSummary
from safari.reports.summary.scoring import main_reasons, peaks, riskiest_request, summarise
from safari.reports.terminal.console import View, styled_line
from safari.reports.terminal.layout import print_heading
from safari.reports.wording import dotted
from safari.results import RunInfo
from safari.scoring.result import RiskResult

_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 12


def _sparkline(result: RiskResult, width: int) -> Text:
    line, threshold = Text(), result.alarm.threshold
    for peak in peaks(result.steps.curve, width):
        is_alarm = threshold is not None and peak > threshold
        line.append(_BARS[min(int(peak * len(_BARS)), len(_BARS) - 1)], "red" if is_alarm else "cyan")
    return line


def _risk(result: RiskResult, risk: float) -> Text:
    is_high = result.alarm.threshold is not None and risk > result.alarm.threshold
    return Text(f"{risk:.2f}", "bold red" if is_high else "bold")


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
    request = riskiest_request(result)
    curve = _sparkline(result, max(10, min(60, console.width - 16)))
    lines = {
        "Risk": Text.assemble(_risk(result, result.risk), "  ", curve),
        "Scope": Text(request and f"{request}, which is the riskiest"),
        "Curve": Text(result.description),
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
    command, has_lines, ranks_lines = "score", True, True

    def __init__(self) -> None:
        self._last: RiskResult | None = None

    def add(self, console: Console, run: RunInfo, result: RiskResult) -> None:
        if self._last:
            console.print()
        self._last = result
        print_risk(console, run, result)

    def figure(self, result: RiskResult, summary: RunSummary) -> Text:
        self._last, curve = result, _sparkline(result, _CURVE_WIDTH)
        curve.pad_right(_CURVE_WIDTH - len(curve))
        return Text.assemble(_risk(result, result.risk), "  ", curve)

    def footer(self, console: Console, batch: BatchSummary) -> None:
        if self._last:
            _print_profile(console, self._last)


def print_progress(console: Console, result: RiskResult) -> None:
    curve, now = _sparkline(result, 40), _risk(result, result.steps[-1].risk)
    console.print(Text.assemble(f"step {len(result.steps) - 1:<5} risk ", now, "  ", curve))


def print_alarm(console: Console, result: RiskResult) -> None:
    alarm, why = _alarm(result, summarise(result).facts["Alarm"]), ", ".join(main_reasons(result))
    console.print(Text.assemble(("ALARM ", "bold red"), alarm, why and f" · {why}"), soft_wrap=True)
