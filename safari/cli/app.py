"""The table of commands, and the place where errors become exit codes."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from safari import __version__
from safari.cli.groups import with_option_groups
from safari.errors import SafariError

# Each is the function of that name in the module of that name: safari.cli.NAME.NAME.
COMMANDS = (
    "investigate",
    "score",
    "judge",
    "show",
    "search",
    "fit",
    "questions",
    "optimize",
    "verify",
    "mcp",
)
BENCHMARKS = ("attribution", "risk", "judge")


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


def _register(app: typer.Typer, name: str, module: str) -> None:
    from importlib.util import find_spec

    if find_spec(f"safari.cli.{module}"):
        app.command(name)(with_option_groups(getattr(import_module(f"safari.cli.{module}"), module)))


def build(wanted: str | None = None) -> typer.Typer:
    """The app; where the command is already known, with that one alone, which starts sooner."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        _register(app, name, name)
    if wanted not in COMMANDS:
        bench = typer.Typer(no_args_is_help=True, help="Measure an engine against labels.")
        for name in BENCHMARKS:
            _register(bench, name, f"bench_{name}")
        app.add_typer(bench, name="bench")
    return app


def run(arguments: Sequence[str]) -> int:
    try:
        build(arguments[0] if arguments else None)(arguments, prog_name="safari")
    except SafariError as error:
        from safari.reports.terminal import complain

        complain(str(error))
        return error.exit_code
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    return 0
