from itertools import islice
from typing import Annotated

from typer import Argument, Option

from safari.cli.options import AsJson, BatchOptions, InputOptions, OnePath, Redact
from safari.cli.show import parse_range
from safari.errors import UsageError
from safari.trajectory import Run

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
    from safari.masking import masker
    from safari.reports.terminal.show import Found, FoundView
    from safari.toolbox.search import compile_pattern, find, in_instructions
    from safari.toolbox.view import BadCall, RunView

    start, end = parse_range(steps)
    most = (0 if as_json else _TERMINAL_LIMIT) if limit is None else limit
    try:
        compiled = compile_pattern(pattern, literal=literal)
    except BadCall as mistake:
        raise UsageError(str(mistake)) from None

    def matches_in(run: Run) -> Found:
        view = RunView(run, masker(redact))
        matches = find(view, compiled, view.between(start, end), agent, trusted=True)
        rule = None if agent or steps else in_instructions(view, compiled)
        warnings = (f"{run.path}: it is in the instructions, which are not a step: {rule}",) if rule else ()
        return Found(view, list(islice(matches, most or None)), next(matches, None) is None, warnings)

    drive([path], matches_in, FoundView(), inputs, BatchOptions(as_json=as_json), redact=redact)
