"""A replay's page: the verdict and the chance of passing along the run, in front of the run itself."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from safari.replaying.result import Replay, Trial
from safari.replaying.settings import ReplaySettings
from safari.reports.html.report import HtmlReport
from safari.reports.html.run_data import summary_data
from safari.reports.summary.batch import Entry
from safari.reports.summary.model import Item, RunSummary
from safari.reports.summary.replay import ReplaySummary, interval, passes, start_name, summarise
from safari.results import Outcome, RunInfo
from safari.trajectory import Run

_TICK_GAPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_MOST_TICKS = 8


@dataclass(frozen=True)
class _Plot:
    """Places in the SVG. Across, they are percentages, so that the whole run fits any screen."""

    steps: int
    height: int = 300
    top: int = 30
    bottom: int = 250

    def x(self, step: int) -> str:
        return f"{100 * step / self.steps:.2f}%"

    def y(self, share: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * share, 1)

    @property
    def ticks(self) -> range:
        gap = next((gap for gap in _TICK_GAPS if self.steps <= gap * _MOST_TICKS), self.steps)
        return range(0, self.steps + 1, gap)


def write_replay_page(path: Path, run: Run, info: RunInfo, result: Replay, settings: ReplaySettings) -> None:
    summary, trials = summarise(info, result, settings), _shown_trials(result)
    of_the_run = _run_summary(summary, result)
    outcome = Outcome(info, result, attachment=summary_data(run, of_the_run, settings.mask))
    with closing(HtmlReport("replay", settings.mask)) as page:
        page.add_entry(Entry(1, settings.mask(info.name), outcome, of_the_run))
        page.open_with(
            "replay.html",
            "The logged run",
            run=info,
            result=result,
            summary=summary,
            trials=trials,
            left_out=sum(trial.total for trial in result.trials) - sum(trial.total for trial in trials),
            plot=_Plot(info.steps or 1),
            levels=_levels(result, trials),
            passes=passes,
            interval=interval,
            start_name=start_name,
        )
        page.write(path)


def _shown_trials(result: Replay) -> list[Trial]:
    """One figure for each step: where fresh tries tested it, theirs, as the verdict rests on them alone."""
    fresh = {trial.start: trial for trial in result.confirmation or () if trial.total}
    return [fresh.get(trial.start, trial) for trial in result.trials if trial.total]


def _levels(result: Replay, trials: list[Trial]) -> list[Trial]:
    """All tries up to a confirmed step as one trial, and all tries after it as another."""
    if result.status != "confirmed" or result.confirmation is None:
        return []
    redo, keep = result.confirmation
    before = [trial for trial in trials if trial.start <= redo.start]
    sides = ((redo.start, before), (keep.start, trials[len(before) :]))
    return [Trial(at, sum(t.passed for t in side), sum(t.total for t in side)) for at, side in sides]


def _run_summary(summary: ReplaySummary, result: Replay) -> RunSummary:
    counts = "; ".join(f"{label}: {passes(trial)}" for label, trial in summary.counts)
    if result.status == "confirmed":
        tested = [Item(counts, "decides", "bad", result.step, position=1)]
    elif result.lead is not None:
        tested = [Item(counts, "likeliest", "doubt", result.lead, remark="not confirmed", position=1)]
    else:
        tested = [] if result.step is None else [Item(counts, "redone", "plain", result.step, position=1)]
    drifts = [Item(each.message, "drift", "open", each.drift.step) for each in result.discarded if each.drift]
    sections = {"Tested by replay": tested, "Where tries left the log": drifts}
    return RunSummary(summary.label, summary.tone, summary.sentence, sections=sections)
