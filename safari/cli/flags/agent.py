"""The options of the commands that run an agent, and the way that they are stopped."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Argument, CallbackParam, Context, Option


def only_if_typed(context: Context, parameter: CallbackParam, value: str | None) -> str | None:
    """A cloned repository's `[tool.safari]` must not run a command, steer the agent or redirect its key."""
    source = context.get_parameter_source(str(parameter.name))
    if source is None or source.name != "DEFAULT_MAP":
        return value
    logging.getLogger("safari").warning("[tool.safari]: %s is ignored there; type it", parameter.name)
    return None


AgentCommand = Annotated[
    list[str] | None, Argument(metavar="-- COMMAND...", help="The agent, as you would start it.")
]
UpstreamUrl = Annotated[
    str | None,
    Option(
        metavar="URL",
        callback=only_if_typed,
        help="The real endpoint, as the SDK would take it. Default: the one that the agent would have used.",
    ),
]
CheckCommand = Annotated[
    str | None,
    Option(
        metavar="COMMAND",
        callback=only_if_typed,
        help="Run in a shell after the agent; 0 means passed. Default: the agent's own exit code.",
    ),
]
ResetCommand = Annotated[
    str | None, Option(metavar="COMMAND", callback=only_if_typed, help="Run in a shell before each try.")
]


@contextmanager
def cleaning_up_on_kill() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind as Ctrl-C does."""

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    numbers = (signal.SIGTERM, signal.SIGHUP)
    earlier = {n: signal.signal(n, leave) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}  # nohup
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
