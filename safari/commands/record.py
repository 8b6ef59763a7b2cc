"""`safari record` and `safari.record`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from safari.commands.agent import COMMAND, AgentOptions, Command
from safari.commands.declaring import Flag, PathLike, as_path, with_keywords

if TYPE_CHECKING:
    from safari.replaying.recorder import Recorder
    from safari.replaying.result import Recording


@dataclass(frozen=True, kw_only=True)
class RecordOptions(AgentOptions):
    command: Annotated[Command, COMMAND] = field(default=(), kw_only=False)
    output: Annotated[
        PathLike | None, Flag("The recording. Default: run-DATE-TIME.jsonl", "FILE", ("-o", "--output"))
    ] = field(default=None, kw_only=False)
    task: Annotated[
        str | None, Flag("The task, to store. The agent gets it in SAFARI_TASK.", "TEXT", only_typed=True)
    ] = None
    task_id: Annotated[
        str | None, Flag("Its name, which `compare` pairs runs by. In SAFARI_TASK_ID.", "ID", only_typed=True)
    ] = None
    logprobs: Annotated[bool, Flag("Ask the model for its tokens' probabilities, for `score`.")] = False


def record(options: RecordOptions) -> "Recorder":
    """Nothing runs until the recorder is asked to."""
    from safari.replaying.processes import checked_command
    from safari.replaying.recorder import Recorder
    from safari.replaying.upstream import Upstream

    words = checked_command(options.command)
    upstream = Upstream.for_agent(words, options.upstream)
    path, task = as_path(options.output), (options.task_id, options.task)
    return Recorder(words, path, upstream, options.check, *task, logprobs=options.logprobs)


@with_keywords(RecordOptions)
def record_one(options: RecordOptions) -> "Recording":
    """Run an agent once, and write its calls to the model to `output`."""
    return record(options).run()
