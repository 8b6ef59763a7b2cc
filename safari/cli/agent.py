"""Before a command runs the user's agent, and when it is stopped."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TextIO

from safari.commands.declaring import Flag, Options
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.suites.suite import Agent

_REAL_TOOLS = "The agent's tools really run again in every try, even for steps that are served from the log."


@dataclass(frozen=True, kw_only=True)
class Agreement(Options):
    """For the command line alone, as a call from Python is agreement in itself."""

    section = "Agent"

    yes: Annotated[bool, Flag("Agree that the agent's real tools run again.", only_typed=True)] = False

    def obtain(self, agent: "Agent", *, quiet: bool) -> None:
        """Say what is about to happen, and ask unless `--yes` or `--reset` has answered already."""
        from safari.reports.terminal.console import note

        upstream = agent.servers()
        has_agreed = self.yes or bool(agent.reset and agent.reset.strip())
        if not has_agreed and not (_is_terminal(sys.stdin) and _is_terminal(sys.stderr)):
            raise UsageError(
                f"there is no terminal to ask in. {_REAL_TOOLS} "
                "Use a test environment, and give --reset COMMAND to restore it, or --yes to agree"
            )
        if not (has_agreed and quiet):
            note(upstream.notice)
            note(_REAL_TOOLS)
        if not has_agreed and not _says_yes("Is it safe to run them again? [y/N] "):
            raise UsageError("nothing was run. --reset COMMAND restores a test environment before each try")


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _says_yes(question: str) -> bool:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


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
