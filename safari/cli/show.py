import re
from functools import partial
from typing import Annotated

from typer import Argument, Option

from safari.cli.flags.common import AsJson, BatchOptions, InputOptions, Redact
from safari.cli.flags.last import Last, paths_or_last
from safari.errors import UsageError


def parse_range(steps: str | None) -> tuple[int | None, int | None]:
    """`5`, `5:9`, `5:` or `:9`."""
    match = re.fullmatch(r"(\d{1,18})?(:)?(\d{1,18})?", steps or "")
    if not match:
        raise UsageError(f"{steps!r} is not a step range: give A:B, A:, :B or one step, counting from 0")
    start, end = (int(number) if number else None for number in (match[1], match[3]))
    if start is not None and end is not None and start > end:
        raise UsageError(f"the range {steps} ends before it starts")
    return start, end if match[2] else start


def show(
    path: Annotated[
        str | None, Argument(metavar="PATH", help="A log file, a folder, or - for standard input.")
    ] = None,
    steps: Annotated[str | None, Argument(metavar="[A:B]", help="Steps A to B, both included.")] = None,
    *,
    inputs: InputOptions,
    last: Last = False,
    outline: Annotated[bool, Option("--outline", help="A line per step, or per stretch of steps.")] = False,
    as_json: AsJson = False,
    redact: Redact = True,
) -> None:
    """Print a run's steps, numbered as the investigator sees them."""
    from safari.cli.driver import drive
    from safari.reports.terminal.show import ExcerptView
    from safari.toolbox.browsing import excerpt

    if last and path and steps is None and re.fullmatch(r"[\d:]+", path):  # safari show --last 5:9
        path, steps = None, path
    paths = paths_or_last(None if path is None else [path], last)
    work = partial(excerpt, steps=parse_range(steps), outline=outline, redact=redact)
    if outline and as_json:
        raise UsageError("--outline is for reading; --json gives the steps whole")
    drive(paths, work, ExcerptView(), inputs, BatchOptions(as_json=as_json), redact=redact)
