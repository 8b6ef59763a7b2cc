from functools import partial
from typing import Annotated

from typer import Argument, Option

from safari.cli.flags.common import AsJson, BatchOptions, InputOptions, OnePath, Redact
from safari.cli.show import parse_range
from safari.errors import UsageError

_TERMINAL_LIMIT = 100


def search(
    path: OnePath,
    pattern: Annotated[str, Argument(metavar="PATTERN", help="A regular expression (RE2); case is ignored.")],
    inputs: InputOptions,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only this agent's or role's steps.")] = None,
    steps: Annotated[str | None, Option(metavar="A:B", help="Only these steps.")] = None,
    literal: Annotated[bool, Option("--literal", "-F", help="Take the pattern as plain text.")] = False,
    limit: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Matches per run; 0 is all. Default: 100, or all in JSON."),
    ] = None,
    as_json: AsJson = False,
    redact: Redact = True,
) -> None:
    """Find a pattern in a run's steps."""
    from safari.cli.driver import drive
    from safari.reports.terminal.show import MatchesView
    from safari.toolbox.browsing import search_run
    from safari.toolbox.search import compile_pattern
    from safari.toolbox.view import BadCall

    within = parse_range(steps) if steps else None
    most = (0 if as_json else _TERMINAL_LIMIT) if limit is None else limit
    try:
        compiled = compile_pattern(pattern, literal=literal)
    except BadCall as mistake:
        raise UsageError(str(mistake)) from None
    work = partial(search_run, pattern=compiled, steps=within, agent=agent, limit=most, redact=redact)
    drive([path], work, MatchesView(), inputs, BatchOptions(as_json=as_json), redact=redact)
