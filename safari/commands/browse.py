"""`safari show` and `safari search`."""

import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag
from safari.commands.options import LastOptions, MaskOptions, RequestOptions, Runs, SessionOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.batch.job import Work
    from safari.batch.stream import Batch
    from safari.results import R
    from safari.toolbox.browsing import Excerpt, SearchResult

OnePath = Annotated[
    str | None, Flag("A log file, a folder, or - for standard input.", "PATH", is_argument=True)
]


@dataclass(frozen=True, kw_only=True)
class ShowOptions(RequestOptions, LastOptions, MaskOptions):
    path: OnePath = None
    steps: Annotated[str | None, Flag("Steps A to B, both included.", "[A:B]", is_argument=True)] = None
    outline: Annotated[bool, Flag("A line per step, or per stretch of steps.")] = False
    requests: Annotated[bool, Flag("A line for each thing that the user asked for.")] = False


@dataclass(frozen=True, kw_only=True)
class SearchOptions(RequestOptions, LastOptions, SessionOptions, MaskOptions):
    path: OnePath = None
    pattern: Annotated[
        str | None, Flag("A regular expression (RE2); case is ignored.", "PATTERN", is_argument=True)
    ] = None
    agent: Annotated[str | None, Flag("Only this agent's or role's steps.", "NAME")] = None
    steps: Annotated[str | None, Flag("Only these steps.", "A:B")] = None
    literal: Annotated[bool, Flag("Take the pattern as plain text.", names=("--literal", "-F"))] = False
    limit: Annotated[
        int | None, Flag("Matches per run; 0 is all. Default: 100, or all in JSON.", "N", least=0)
    ] = None


def show(options: ShowOptions) -> "Batch[Excerpt]":
    from safari.toolbox.browsing import excerpt

    path, steps = options.path, options.steps
    if options.last and path and steps is None and re.fullmatch(r"[\d:]+", path):  # safari show --last 5:9
        path, steps = None, path
    if options.outline and options.requests:
        raise UsageError("--outline lists steps and --requests lists requests: give one of them")
    work = partial(excerpt, steps=parse_range(steps), outline=options.outline, mask=options.masking)
    return _batch(options.given_or_last(path), work, options)


def search(options: SearchOptions) -> "Batch[SearchResult]":
    from safari.toolbox.browsing import search_run
    from safari.toolbox.search import compile_pattern
    from safari.toolbox.view import BadCall

    path, pattern = options.path, options.pattern
    if (options.last or options.wants_sessions) and pattern is None:  # safari search --last PATTERN
        path, pattern = None, path
    if pattern is None:
        raise UsageError("missing argument: give PATH and PATTERN, or --last or --sessions, and PATTERN")
    try:
        compiled = compile_pattern(pattern, literal=options.literal)
    except BadCall as mistake:
        raise UsageError(str(mistake)) from None
    work = partial(
        search_run,
        pattern=compiled,
        steps=parse_range(options.steps) if options.steps else None,
        agent=options.agent,
        limit=options.limit or 0,
        mask=options.masking,
    )
    if options.wants_sessions:
        return _batch(options.session_logs(path is not None or options.last), work, options)
    return _batch(options.given_or_last(path), work, options)


def parse_range(steps: str | None) -> tuple[int | None, int | None]:
    """`5`, `5:9`, `5:` or `:9`."""
    match = re.fullmatch(r"(\d{1,18})?(:)?(\d{1,18})?", steps or "")
    if not match:
        raise UsageError(f"{steps!r} is not a step range: give A:B, A:, :B or one step, counting from 0")
    start, end = (int(number) if number else None for number in (match[1], match[3]))
    if start is not None and end is not None and start > end:
        raise UsageError(f"the range {steps} ends before it starts")
    return start, end if match[2] else start


def _batch(given: Runs, work: "Work[R]", options: ShowOptions | SearchOptions) -> "Batch[R]":
    from safari.batch.job import Job
    from safari.batch.stream import Batch

    job = Job(work, options.reading, mask=options.masking, request=options.wanted_request)
    return Batch(options.sources(given), job)
