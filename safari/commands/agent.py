"""The options of the commands that run the user's agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, Options, PathLike
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.suites.suite import Agent, Suite

Command = str | Sequence[PathLike]  # a string is split as a shell would split it
COMMAND = Flag("The agent, as you would start it.", "-- COMMAND...", typed_as=list[str], is_argument=True)


@dataclass(frozen=True, kw_only=True)
class AgentOptions(Options):
    section = "Agent"

    suite: Annotated[
        PathLike | None,
        Flag("How to run, reset and grade the agent, and its tasks.", "FILE", only_typed=True),
    ] = None
    upstream: Annotated[
        str | None,
        Flag("The model's real endpoint. Default: the one that the SDK would use.", "URL", only_typed=True),
    ] = None
    check: Annotated[
        str | None,
        Flag("Run after the agent; 0 means passed. Default: its exit code.", "COMMAND", only_typed=True),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.check is not None and not self.check.strip():
            raise UsageError("--check is empty")

    @cached_property
    def loaded_suite(self) -> "Suite | None":
        from safari.suites.suite import load_suite

        return None if self.suite is None else load_suite(Path(self.suite))

    def agent(self, command: Command | None = None) -> "Agent":
        """From the command or the suite. An option that is given as well wins over the suite's."""
        from safari.replaying.processes import checked_command
        from safari.suites.suite import Agent

        if self.suite is not None and command:
            raise UsageError("--suite names the agent's command: leave out the one after --")
        base = self.loaded_suite.agent if self.loaded_suite else Agent(checked_command(command or ()))
        upstream = base.upstream if self.upstream is None else self.upstream
        return replace(base, upstream=upstream, check=self.check or base.check)


@dataclass(frozen=True, kw_only=True)
class RerunOptions(AgentOptions):
    """For a command that runs the agent, and so its real tools, again and again."""

    section = "Agent"

    reset: Annotated[
        str | None, Flag("Run before each try, to undo what the tools did.", "COMMAND", only_typed=True)
    ] = None

    def agent(self, command: Command | None = None) -> "Agent":
        base = super().agent(command)
        return base if self.reset is None else replace(base, reset=self.reset)
