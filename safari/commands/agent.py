"""The options of the commands that run the user's agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from safari.commands.declaring import Flag, Options, PathLike
from safari.errors import UsageError

Command = str | Sequence[PathLike]  # a string is split as a shell would split it
COMMAND = Flag("The agent, as you would start it.", "-- COMMAND...", typed_as=list[str], is_argument=True)


@dataclass(frozen=True, kw_only=True)
class AgentOptions(Options):
    section = "Agent"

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


@dataclass(frozen=True, kw_only=True)
class RerunOptions(AgentOptions):
    """For a command that runs the agent, and so its real tools, again and again."""

    section = "Agent"

    reset: Annotated[
        str | None, Flag("Run before each try, to undo what the tools did.", "COMMAND", only_typed=True)
    ] = None
