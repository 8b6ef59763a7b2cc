"""Live progress on standard error, when that is a terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from safari.reports.terminal.console import new_console, styled_line
from safari.reports.wording import count, dotted

_activity = logging.getLogger("safari.progress")


class Progress(logging.Handler):
    """A bar over the files, with the runs done and what the engine last said that it was doing."""

    def __init__(self, count_files: Callable[[], int]) -> None:
        from rich import progress

        super().__init__()
        files = count_files()
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=new_console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        # One file's runs are not known ahead, so its bar has no end.
        self._task = self._bar.add_task("reading", total=files if files > 1 else None)
        self._runs, self._path = 0, ""

    def emit(self, record: logging.LogRecord) -> None:
        self._describe(styled_line(record.getMessage(), 70).plain)

    @contextmanager
    def showing(self) -> Iterator[None]:
        _activity.setLevel(logging.INFO)
        _activity.addHandler(self)
        try:
            with self._bar:
                yield
        finally:
            _activity.removeHandler(self)

    def count(self, path: str) -> None:
        """Count a finished run."""
        self._runs += 1
        self._bar.advance(self._task, bool(self._path) and path != self._path)
        self._path = path
        self._describe("")

    @contextmanager
    def pausing(self) -> Iterator[None]:
        """Make way for output."""
        shares_screen = sys.stdout.isatty() or not sys.stdout.seekable()  # a pipe may end on the screen
        if shares_screen:
            self._bar.stop()
        yield
        if shares_screen:
            self._bar.start()

    def _describe(self, activity: str) -> None:
        done = self._runs and f"{count(self._runs, 'run')} done"
        self._bar.update(self._task, description=dotted(done, activity))
