"""The consoles, and the one door through which log and model text reaches them."""

import re
from functools import cache
from typing import Generic, TypeVar

from rich.console import Console, RenderableType
from rich.text import Text

from safari.results import Result, RunInfo

R = TypeVar("R", bound=Result)

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


class View(Generic[R]):
    """How a command's results look in a terminal."""

    command = ""  # its name, for the reports
    errors = 0  # the runs and files that gave no result

    def add(self, console: Console, run: RunInfo, result: R) -> None:
        raise NotImplementedError

    def finish(self, console: Console) -> None:
        """Print what needs the whole batch."""


def _visible(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def inert(text: str) -> str:
    """Show control characters instead of obeying them."""
    return _CONTROL.sub(_visible, text.replace("\r\n", "\n"))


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


def print_trimmed(console: Console, renderable: RenderableType) -> None:
    """Print a layout without the spaces that pad its lines, which spoil a copy or a CI log."""
    for segments in console.render_lines(renderable, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def note(message: str) -> None:
    new_console(stderr=True).print(plain(message, "dim"), soft_wrap=True)


def warn(message: str) -> None:
    new_console(stderr=True).print(Text.assemble(("warning: ", "yellow"), plain(message)), soft_wrap=True)


def complain(message: str) -> None:
    new_console(stderr=True).print(Text.assemble(("error: ", "bold red"), plain(message)), soft_wrap=True)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def heading(run: RunInfo, *details: str) -> Text:
    """`run.jsonl · claude-code · 2,000 steps`, and the id where it says more than the file's name."""
    named = [f"run {run.id}"] if run.shares_file else []
    parts = [*named, run.format or "", count(run.steps or 0, "step"), *details]
    return Text(" · ").join(
        [styled_line(run.path, 500, "bold"), *(styled_line(part, style="dim") for part in parts)]
    )
