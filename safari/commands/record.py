"""`safari record` and `safari.record`."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.agent import COMMAND, AgentOptions, Command
from safari.commands.declaring import Flag, PathLike, as_path, with_keywords
from safari.errors import UsageError
from safari.replaying.settings import ReplaySettings

if TYPE_CHECKING:
    from safari.replaying.recorder import Recorder
    from safari.replaying.result import Recording
    from safari.suites.result import SuiteRecording

SUITE_ONLY = ("trials", "jobs", "max_cost", "timeout")


@dataclass(frozen=True, kw_only=True)
class _SuiteOptions(AgentOptions):
    section = "With --suite"

    trials: Annotated[int | None, Flag("Runs of each task. Default: 1.", "N", least=1)] = None
    jobs: Annotated[int | None, Flag("Runs at once. Each has its number in SAFARI_JOB.", "N", least=1)] = None
    max_cost: Annotated[float | None, Flag("Budget for all runs.", "USD", least=0)] = None
    timeout: Annotated[
        float | None, Flag("A longer run is ended, and fails. Default: 1800.", "SECONDS", least=0.01)
    ] = None


@dataclass(frozen=True, kw_only=True)
class RecordOptions(_SuiteOptions):
    command: Annotated[Command, COMMAND] = field(default=(), kw_only=False)
    output: Annotated[
        PathLike | None,
        Flag("The recording, or a suite's folder. Default: by date and time.", "FILE", ("-o", "--output")),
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
    from safari.replaying.recorder import Recorder

    for name in SUITE_ONLY:
        if getattr(options, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} is for the runs of a suite: give --suite FILE")
    agent, output = options.agent(options.command), as_path(options.output)
    task = options.task_id, options.task
    return Recorder(agent.command, output, agent.servers(), agent.check, *task, logprobs=options.logprobs)


def record_suite(options: RecordOptions) -> "SuiteRecording":
    from safari.masking import DEFAULT_MASK
    from safari.replaying.budget import Budget
    from safari.suites import recording
    from safari.suites.runner import Runner

    if options.task is not None or options.task_id is not None:
        raise UsageError("--suite names the tasks: leave out --task and --task-id")
    agent, suite = options.agent(options.command), options.loaded_suite
    assert suite
    budget, timeout = Budget(options.max_cost), options.timeout or ReplaySettings.timeout
    runner = Runner(
        agent, budget, DEFAULT_MASK, jobs=options.jobs or 1, timeout=timeout, logprobs=options.logprobs
    )
    folder = Path(options.output or time.strftime("runs-%Y%m%d-%H%M%S"))
    return recording.record_suite(suite, runner, folder, options.trials or 1)


@with_keywords(RecordOptions)
def record_one(options: RecordOptions) -> "Recording | SuiteRecording":
    """Run an agent once, or on each task of `suite`, and write its calls to the model to `output`."""
    return record(options).run() if options.suite is None else record_suite(options)
