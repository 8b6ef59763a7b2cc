"""Running a suite's tasks side by side, within one budget."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from safari.errors import SafariError
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.readers.reading import read_entries
from safari.replaying.budget import Budget
from safari.replaying.live import Edit
from safari.replaying.processes import run_to_end
from safari.replaying.recorder import Recorder
from safari.suites.suite import Agent, Task
from safari.trajectory import LabelledRun

T = TypeVar("T")
R = TypeVar("R")

SAID = {True: "passed", False: "failed", None: "not graded"}
_MOST_UNGRADED_IN_A_ROW = 8
_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,99}")


@dataclass(frozen=True)
class Attempt:
    """One run that is to be made."""

    task: Task
    path: Path
    edit: Edit | None = None


@dataclass(frozen=True)
class TaskRun:
    task: Task
    path: Path | None  # None if nothing was recorded
    passed: bool | None  # None if it was not graded
    reason: str | None = None  # why not

    def read(self) -> LabelledRun | None:
        return read_run(self.path) if self.path else None


def file_name(task: Task, trial: int) -> str:
    """Ids that a file system would confuse or refuse are told apart by a hash."""
    name = task.id
    if not _PLAIN_NAME.fullmatch(name.lower()):
        name = re.sub(r"[^A-Za-z0-9]+", "_", name)[:60] + hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{name}-{trial}.jsonl"


def read_run(path: Path) -> LabelledRun | None:
    """As every other command will read it, so that they agree on what was graded."""
    entry = next(read_entries(str(path), ReadOptions()), None)
    return entry if isinstance(entry, LabelledRun) else None


class Runner:
    def __init__(
        self, agent: Agent, budget: Budget, mask: Mask, *, jobs: int, timeout: float, logprobs: bool = False
    ) -> None:
        self.agent, self.budget, self.jobs, self.timeout = agent, budget, jobs, timeout
        self.stopped: str | None = None  # why no more runs are started
        self.warnings: dict[str, None] = {}  # each once, in order
        self._mask, self._upstream, self._logprobs = mask, agent.servers(), logprobs
        self._ungraded_in_a_row = 0

    def run(self, attempts: Sequence[Attempt], on_run: Callable[[TaskRun], None]) -> list[TaskRun]:
        """The runs in the order of `attempts`. The last are missing if it has `stopped`."""

        async def make(attempt: Attempt, job: int) -> TaskRun:
            on_run(made := await self._record(attempt, job))
            return made

        return self.side_by_side(attempts, make)

    def side_by_side(self, items: Sequence[T], work: Callable[[T, int], Awaitable[R]]) -> list[R]:
        """`work` is given an item, and a job's number that nothing else has meanwhile."""
        waiting, results = iter(enumerate(items)), {}

        async def job(number: int) -> None:
            while not self.stopped and (taken := next(waiting, None)):
                results[taken[0]] = await work(taken[1], number)

        async def all_jobs() -> None:
            try:
                async with asyncio.TaskGroup() as group:
                    for number in range(min(self.jobs, len(items))):
                        group.create_task(job(number))
            except* SafariError as errors:
                raise errors.exceptions[0] from None

        run_to_end(all_jobs())
        return [results[place] for place in sorted(results)]

    async def _record(self, attempt: Attempt, job: int) -> TaskRun:
        agent, task = self.agent, attempt.task
        recorded = await Recorder(
            agent.command,
            attempt.path,
            self._upstream,
            agent.check,
            task.id,
            task.input,
            variables={"SAFARI_JOB": str(job)},
            edit=attempt.edit,
            budget=self.budget,
            logprobs=self._logprobs,
            reset=agent.reset,
            timeout=self.timeout,
            folder=agent.folder,
        ).record()
        path = attempt.path if recorded.output else None
        read = read_run(path) if path else None
        if read and read.labels.passed is not None:
            self._ungraded_in_a_row = 0
            self.warnings |= dict.fromkeys(map(self._mask, recorded.warnings))
            return TaskRun(task, path, read.labels.passed)
        reason = recorded.reason or (read and read.labels.outcome_reason) or "its recording cannot be read"
        reason = self._mask(reason)
        self._ungraded_in_a_row += 1
        if self.budget.shortfall:
            self.stopped = self._mask(self.budget.shortfall)
        elif self._ungraded_in_a_row >= _MOST_UNGRADED_IN_A_ROW:
            self.stopped = f"{_MOST_UNGRADED_IN_A_ROW} runs in a row were not graded, the last as {reason}"
        return TaskRun(task, path, None, reason)
