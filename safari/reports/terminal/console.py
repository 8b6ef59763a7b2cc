"""The consoles. Log and model text reaches them only through `plain` or `styled_line`."""

import re
from functools import cache
from typing import IO, TYPE_CHECKING, Any, Generic, cast

from rich.console import Console, Group, RenderableType
from rich.text import Text

from safari.reports.wording import inert
from safari.results import R, RunInfo

if TYPE_CHECKING:
    from safari.reports.summary.batch import BatchSummary
    from safari.reports.summary.model import RunSummary

# GitHub Actions obeys a line that starts with `::`. It, Azure Pipelines and TeamCity obey `##[...]` anywhere.
_CI_COMMAND = re.compile(r"^(?:[^\S\n]|\x1b\[[\d;]*m)*+:(?=:)|##(?=(?:vso|teamcity)?\[)", re.MULTILINE)


class View(Generic[R]):
    """How a command's results look in a terminal."""

    command = ""  # its name, for the reports
    errors = 0  # the runs and files that gave no result
    has_lines = False  # whether a batch gets a line for each run and a summary (batch.py), unless --full
    ranks_lines = False  # whether those lines wait for the end, to be listed by weight

    def add(self, console: Console, run: RunInfo, result: R) -> None:
        raise NotImplementedError

    def finish(self, console: Console) -> None:
        """Print what needs the whole batch."""

    def summarise(self, result: R) -> "RunSummary":
        from safari.reports.summary import summarise

        return summarise(result)

    def figure(self, result: R, summary: "RunSummary") -> Text:
        """What stands between the status and the name in a run's line."""
        return plain(summary.figure)

    def footer(self, console: Console, batch: "BatchSummary") -> None:
        """Print what follows the summary of a batch in lines, such as a hint."""


def plain(text: str, style: str = "") -> Text:
    return Text(inert(text), style=style)


def styled_line(text: str, width: int = 200, style: str = "") -> Text:
    line = " ".join(text.split())
    return plain(line if len(line) <= width else line[: width - 1] + "…", style)


class _Defused:
    """A stream on which log text cannot give a CI service orders: `::error` is written as `:\\:error`."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(_CI_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Console(Console):
    @property  # type: ignore[misc]
    def file(self) -> IO[str]:
        return cast(IO[str], _Defused(super().file))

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
