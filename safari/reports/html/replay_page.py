"""A replay as one HTML file with no script: the verdict, and the chance of passing along the run."""

from dataclasses import dataclass
from pathlib import Path

from safari import __version__
from safari.replaying.result import Replay, Trial
from safari.replaying.settings import ReplaySettings
from safari.reports.html.report import _read, _templates
from safari.reports.summary.replay import interval, passes, start_name, summarise
from safari.results import RunInfo
from safari.storage import write_atomically

_TICK_GAPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_MOST_TICKS = 12


@dataclass(frozen=True)
class _Plot:
    """Places in the SVG, for steps from 0 to `steps` and for shares from 0 to 1."""

    steps: int
    width: int = 880
    height: int = 320
    left: int = 52
    right: int = 852
    top: int = 34
    bottom: int = 270

    def x(self, step: int) -> float:
        return round(self.left + 14 + (self.right - self.left - 28) * step / self.steps, 1)

    def y(self, share: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * share, 1)

    @property
    def ticks(self) -> range:
        gap = next((gap for gap in _TICK_GAPS if self.steps <= gap * _MOST_TICKS), self.steps)
        return range(0, self.steps + 1, gap)


def write_replay_page(path: Path, run: RunInfo, result: Replay, settings: ReplaySettings) -> None:
    page = _templates.get_template("replay.html").render(
        version=__version__,
        style=_read("page.css", "replay.css"),
        name=settings.mask(run.name),
        run=run,
        result=result,
        summary=summarise(run, result, settings),
        trials=[trial for trial in result.trials if trial.total],
        plot=_Plot(run.steps or 1),
        levels=_levels(result),
        passes=passes,
        interval=interval,
        start_name=start_name,
    )
    write_atomically(path, page)


def _levels(result: Replay) -> list[Trial]:
    """All tries up to a confirmed step as one trial, and all tries after it as another."""
    if result.status != "confirmed" or result.confirmation is None:
        return []
    redo, keep = result.confirmation
    before = [trial for trial in result.trials if trial.start <= redo.start]
    sides = ((redo.start, before), (keep.start, result.trials[len(before) :]))
    return [Trial(at, sum(t.passed for t in side), sum(t.total for t in side)) for at, side in sides]
