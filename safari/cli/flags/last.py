"""`--last`, which stands in for a command's paths."""

from typing import Annotated

from typer import Argument, Option

from safari.errors import UsageError

Last = Annotated[
    bool, Option("--last", help="This project's newest Claude Code, Codex or Gemini CLI log, for PATH.")
]
OptionalPaths = Annotated[
    list[str] | None,
    Argument(metavar="PATH...", help="Log files, folders of them, or - for standard input."),
]


def paths_or_last(paths: list[str] | None, last: bool) -> list[str]:
    if paths and last:
        raise UsageError("--last finds the log itself: give a PATH or --last, not both")
    if not last:
        if not paths:
            raise UsageError("missing argument PATH: name a log or a folder of logs, or give --last")
        return paths
    from safari.readers.newest_log import newest_log

    return [str(newest_log())]
