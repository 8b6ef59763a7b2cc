"""The consoles. Log and model text reaches them only through `plain` or `styled_line`."""

from functools import cache
from typing import Generic

from rich.console import Console, Group, RenderableType
from rich.text import Text

from safari.reports.wording import inert
from safari.results import R, RunInfo


class View(Generic[R]):
    """How a command's results look in a terminal."""

    command = ""  # its name, for the reports
    errors = 0  # the runs and files that gave no result

    def add(self, console: Console, run: RunInfo, result: R) -> None:
        raise NotImplementedError

    def finish(self, console: Console) -> None:
        """Print what needs the whole batch."""


def plain(text: str, style: str = "") -> Text:
    return Text(inert(text), style=style)


def styled_line(text: str, width: int = 200, style: str = "") -> Text:
    line = " ".join(text.split())
    return plain(line if len(line) <= width else line[: width - 1] + "…", style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means a tripped gate


def new_console(*, stderr: bool = False) -> Console:
    """Standard error has one console, so that a message makes way for whatever progress bar is on it."""
    return _error_console() if stderr else _Console(markup=False, emoji=False, highlight=False)


@cache
def _error_console() -> Console:
    return _Console(stderr=True, markup=False, emoji=False, highlight=False)


def print_trimmed(console: Console, *parts: RenderableType) -> None:
    """Print a layout without the spaces that pad its lines, which spoil a copy or a CI log."""
    for segments in console.render_lines(Group(*parts), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def note(message: str) -> None:
    new_console(stderr=True).print(plain(message, "dim"), soft_wrap=True)


def warn(message: str) -> None:
    new_console(stderr=True).print(Text.assemble(("warning: ", "yellow"), plain(message)), soft_wrap=True)


def complain(message: str) -> None:
    new_console(stderr=True).print(Text.assemble(("error: ", "bold red"), plain(message)), soft_wrap=True)
