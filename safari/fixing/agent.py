"""The user's agent as the search meets it: run and replayed through the endpoint, which makes the edits."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from safari.errors import InputError, UsageError
from safari.fixing.diagnosis import study
from safari.fixing.edits import Edits, Prompt
from safari.fixing.subject import Case, Study
from safari.masking import Mask
from safari.readers.formats.recording_lines import Api
from safari.readers.values import Json
from safari.replaying import live
from safari.replaying.logged import LoggedRun
from safari.replaying.recorder import task_variables
from safari.replaying.serving import Setup
from safari.replaying.settings import ReplaySettings
from safari.replaying.tries import Counted, Try
from safari.suites.runner import SAID, Attempt, Runner, TaskRun, file_name
from safari.suites.suite import Task

_progress = logging.getLogger("safari.progress")


class RealAgent:
    def __init__(self, runner: Runner, prompt: Prompt, mask: Mask, folder: Path, max_replays: int) -> None:
        """The runs go into `folder`: into `before` with no edit, and else into `edit-1`, `edit-2`..."""
        self._runner, self._prompt, self._mask = runner, prompt, mask
        self._folder, self._max_replays = folder, max_replays
        self._upstream = runner.agent.servers()
        self.versions: dict[Edits, Path] = {(): folder / "before"}
        self._trials: Counter[tuple[Task, Edits]] = Counter()
        self._requests: Counter[bool] = Counter()  # that were to be edited, by whether they held the prompt
        self.replays = self.not_graded = 0

    @property
    def room(self) -> int:
        return self._max_replays - self.replays

    @property
    def stopped(self) -> str | None:
        return self._runner.stopped

    def study(self, runs: Sequence[TaskRun]) -> Study:
        return study(runs, self._mask)

    def run(self, wanted: Sequence[tuple[Task, Edits]], purpose: str) -> list[TaskRun]:
        attempts = []
        for task, edits in wanted[: self.room]:
            self._trials[task, edits] += 1
            folder = self.versions.setdefault(edits, self._folder / f"edit-{len(self.versions)}")
            path = folder / file_name(task, self._trials[task, edits])
            attempts.append(Attempt(task, path, self._editor(edits)))
        runs = self._runner.run(attempts, lambda run: self._count(run.task, run.passed, purpose))
        self._require_prompt()
        return runs

    def retry(self, cases: Sequence[Case], edits: Edits, purpose: str) -> list[bool | None]:
        async def one(case: Case, job: int) -> bool | None:
            outcome = None
            if setup := self._setup(case, edits):
                outcome = await Try(setup, case.step, None, job).run()
            if shortfall := self._runner.budget.shortfall:
                self._runner.stopped = self._mask(shortfall)
            passed = outcome.passed if isinstance(outcome, Counted) else None
            self._count(case.run.task, passed, purpose)
            return passed

        outcomes = self._runner.side_by_side(cases[: self.room], one)
        self._require_prompt()
        return outcomes

    def _setup(self, case: Case, edits: Edits) -> Setup | None:
        """None for a run that holds no reply of a model."""
        runner, task = self._runner, case.run.task
        if (logged := case.run.read()) is None:
            return None
        try:
            log = LoggedRun.of(logged.run)
        except InputError:
            return None
        settings = ReplaySettings(
            mask=self._mask,
            timeout=runner.timeout,
            edit=self._editor(edits),
            variables=tuple(task_variables(task.id, task.input).items()),
        )
        settings = runner.agent.replayed_with(settings)
        return Setup(log, runner.agent.command, settings, self._upstream, self._mask, runner.budget)

    def _editor(self, edits: Edits) -> live.Edit | None:
        def edit(api: Api, body: Json) -> Json:
            changed = self._prompt.in_request(edits, api, body)
            self._requests[changed != body] += 1
            return changed

        return edit if edits else None

    def _require_prompt(self) -> None:
        """Or every edit would seem to change nothing."""
        if self._requests[False] and not self._requests[True]:
            raise missing_prompt(self._prompt)

    def _count(self, task: Task, passed: bool | None, purpose: str) -> None:
        self.replays += 1
        self.not_graded += passed is None
        _progress.info("run %d, %s: %s %s", self.replays, purpose, task.id, SAID[passed])


def missing_prompt(prompt: Prompt) -> UsageError:
    return UsageError(
        f"the agent's requests do not hold the text of {prompt.path} as it stands, so no edit to it can be "
        "tried. If the runs are older than the file, leave them out. If the agent fills in a template, "
        "leave `prompt` out of the suite, and lines are added to the system prompt"
    )
