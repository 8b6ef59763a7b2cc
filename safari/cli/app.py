"""The table of commands, and the place where errors become exit codes."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache, wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from safari import __version__
from safari.cli.config import MODEL_LIMITS, defaults_for
from safari.cli.declaring import with_options
from safari.cli.help import SectionedCommand, SectionedGroup
from safari.errors import ExitCode, SafariError

# As `--help` lists them. Each is the function safari.cli.NAME.NAME.
SECTIONS = {
    "Start here": ("investigate", "score", "judge"),
    "Many runs": ("causes", "compare"),
    "Prove and mend": ("record", "replay", "fix", "pin", "check"),
    "Read": ("show", "search", "verify", "mcp"),
    "Tune and measure": ("fit", "questions", "optimize", "learn", "bench"),
}
# These hold commands of their own: safari.cli.GROUP.NAME.NAME.
GROUPS: dict[str, tuple[str, ...]] = {
    "learn": ("credit", "critiques", "train", "synthesize"),
    "bench": ("attribution", "risk", "judge", "shots", "curves"),
}
COMMANDS = tuple(name for names in SECTIONS.values() for name in names if name not in GROUPS)
_GROUP_SUMMARIES = {
    "learn": "Turn attributed failures into training signal.",
    "bench": "Measure an engine, a prompt or a model.",
}
_PIPE_CLOSED = 141  # as a shell reports SIGPIPE; typer's own 1 would read as a tripped gate


class _Root(SectionedGroup):
    sections = SECTIONS


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"safari {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the step that made an LLM agent fail, with evidence you can check."""


def _exiting_on_closed_pipe(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**values: Any) -> None:
        try:
            try:
                command(**values)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
            raise typer.Exit(_PIPE_CLOSED) from None

    return guarded


def _register(app: typer.Typer, name: str, package: str = "safari.cli") -> None:
    command = getattr(import_module(f"{package}.{name}"), name)
    summary = (command.__doc__ or "").partition(".")[0] + "."  # whole, where click would cut it at the margin
    app.command(name, cls=SectionedCommand, short_help=summary)(
        _exiting_on_closed_pipe(with_options(command))
    )


def build(wanted: str | None = None) -> Any:
    """The command group; where the command is already known, with that one alone, which starts sooner."""
    app = typer.Typer(cls=_Root, no_args_is_help=True, rich_markup_mode=None)
    app.callback()(_root)
    names = (*COMMANDS, *GROUPS)
    for name in [wanted] if wanted in names else names:
        if name in GROUPS:
            group = typer.Typer(no_args_is_help=True, help=_GROUP_SUMMARIES[name])
            for member in GROUPS[name]:
                _register(group, member, f"safari.cli.{name}")
            app.add_typer(group, name=name)
        else:
            _register(app, name)
    return typer.main.get_command(app)


@cache
def _every_command() -> dict[str, Any]:
    return dict(build().commands)


def _defaults(root: Any, name: str = "", member: str = "") -> dict[str, Any]:
    """A group's commands take only the budgets and the cache: `only-failed`, say, would skew them."""
    if name in COMMANDS:
        return defaults_for(name, root.commands[name], _every_command)
    if member in GROUPS.get(name, ()):
        command = root.commands[name].commands[member]
        return {member: defaults_for(name, command, _every_command, MODEL_LIMITS)}
    return {}


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from safari.reports.terminal.console import warn

        warn(record.getMessage())


def run(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments else ""
    logging.getLogger("safari").addHandler(warnings := _Warnings(logging.WARNING))
    try:
        group = build(name)
        group.main(list(arguments), prog_name="safari", default_map={name: _defaults(group, *arguments[:2])})
    except (SafariError, MemoryError) as error:
        from safari.reports.terminal.console import complain

        if isinstance(error, MemoryError):  # a traceback would exit with 1, which reads as a tripped gate
            error = SafariError("ran out of memory; try fewer --jobs, or one run with --run")
        complain(str(error))
        return error.exit_code
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    finally:
        logging.getLogger("safari").removeHandler(warnings)
    return ExitCode.OK
