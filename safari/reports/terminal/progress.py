"""Live progress on standard error: a bar in a terminal, or lines."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from safari.reports.terminal.console import new_console, note, styled_line
from safari.reports.wording import count, dotted

_activity = logging.getLogger("safari.progress")


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _listening(handler: logging.Handler) -> Iterator[None]:
    _activity.setLevel(logging.INFO)
    _activity.addHandler(handler)
    try:
        yield
    finally:
        _activity.removeHandler(handler)


def progress_as_lines() -> AbstractContextManager[None]:
    """For work that can take an hour, and may be followed in a log file."""
    return _listening(_Lines())


def progress_as_bar_or_lines() -> AbstractContextManager[None]:
    return Progress(lambda: 1).showing() if sys.stderr.isatty() else progress_as_lines()


@contextmanager
def counting(title: str, total: int, quiet: bool) -> Iterator[Callable[[], None]]:
    """A bar over a known number of items, if there is a terminal. It gives the function that advances it."""
    from rich import progress

    errors = new_console(stderr=True)
    with progress.Progress(console=errors, transient=True, disable=quiet or not errors.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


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
        with _listening(self), self._bar:
            yield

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
