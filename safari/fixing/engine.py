"""`safari fix`: from what is asked, through the search, to the patch and the result."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from safari.errors import InputError
from safari.fixing.agent import RealAgent, missing_prompt
from safari.fixing.edits import Edit, Prompt, edited
from safari.fixing.patch import PromptFile, evidence
from safari.fixing.pinning import pin
from safari.fixing.proposing import MOST_EDITS, Proposer
from safari.fixing.result import Fix, FixEstimate
from safari.fixing.screening import MOST_TRIES
from safari.fixing.search import Search, first_runs, first_trials
from safari.fixing.vetting import Vetting
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.replaying.budget import Budget
from safari.replaying.plan import Plan
from safari.replaying.settings import ReplaySettings
from safari.storage import claim_name, write_atomically
from safari.suites.runner import Runner, TaskRun
from safari.suites.suite import Agent, Task
from safari.trajectory import LabelledRun

_USUAL_TRIALS = 4  # of each task on each side, for an edit with a clear effect
_MOST_PRICED = 20


@dataclass(frozen=True, kw_only=True)
class FixPlan:
    agent: Agent
    tasks: Sequence[Task]
    prompt: Prompt
    prompt_file: PromptFile | None
    runs: Sequence[TaskRun]  # to start from; with none, the suite is run first
    own_edits: Sequence[Edit]
    model: ModelSettings | None
    mask: Mask
    max_replays: int
    max_cost: float | None
    max_length: int
    jobs: int
    timeout: float
    output: Path | None  # None for fix.patch, or the next free name
    pin: Path | None
    keep: Path | None
    warnings: tuple[str, ...] = ()

    def estimate(self) -> FixEstimate:
        tasks, most = len(self.tasks), self.max_replays
        first = 0 if self.runs else tasks * first_trials(tasks, most)
        screening = MOST_TRIES * (len(self.own_edits) or MOST_EDITS)
        usual = min(most, first + screening + 2 * tasks * _USUAL_TRIALS)
        least = (0 if self.runs else tasks) + 2 * tasks
        if (each := self._cost_of_a_run()) is None:
            return FixEstimate(usual, least, most, None, self.max_cost)
        limit = math.inf if self.max_cost is None else self.max_cost
        return FixEstimate(usual, least, most, min(limit, usual * each), min(limit, most * each))

    def dry_run(self) -> Fix:
        return Fix(status="ok", usage=Usage().to_json(), estimate=self.estimate(), warnings=self.warnings)

    def carry_out(self) -> Fix:
        result = self.dry_run()
        if self.max_replays < result.estimate.min_replays:
            need = f"testing an edit on {len(self.tasks)} tasks takes about {self._enough} runs"
            return replace(result, status="inconclusive", reason=f"--max-replays is too small: {need}")
        with tempfile.TemporaryDirectory(prefix="safari-fix-") as scratch:
            runner = Runner(
                self.agent, Budget(self.max_cost), self.mask, jobs=self.jobs, timeout=self.timeout
            )
            agent = RealAgent(runner, self.prompt, self.mask, self.keep or Path(scratch), self.max_replays)
            start = list(self.runs) or first_runs(agent, self.tasks)
            search = Search(agent, self.tasks, start, self._vetting(start).objection)
            search.run(self.own_edits, self._proposer(runner.budget))
            result = replace(
                self._concluded(search, result),
                replays=agent.replays,
                not_graded=agent.not_graded,
                usage=runner.budget.usage.to_json(),
                warnings=(*self.warnings, *runner.warnings),
            )
            if not search.accepted:
                return result
            result = self._with_patch(result, search)
            if self.keep:
                after = agent.versions[search.accepted]
                result = replace(result, kept=(str(agent.versions[()]), str(after)))
            # Before and after, a task has both outcomes, which is what shows a cause best.
            runs = [*start, *search.trials[0].counted("old", self.tasks), *search.runs]
            found = pin(runs, self.mask, self.pin or Path(scratch, "checks.toml"))
            checks = tuple(check.to_table() for check in found)
            return replace(result, checks=checks, pinned=str(self.pin) if self.pin and checks else None)

    @property
    def _enough(self) -> int:
        return len(self.tasks) * (1 + 2 * _USUAL_TRIALS) + MOST_TRIES * MOST_EDITS

    def _proposer(self, budget: Budget) -> Proposer | None:
        return Proposer(self.model, self.prompt, self.max_length, self.mask, budget) if self.model else None

    def _cost_of_a_run(self) -> float | None:
        costs = []
        for logged in _read(self.runs[:_MOST_PRICED]):
            settings = self.agent.replayed_with(ReplaySettings(mask=self.mask, start=0, samples=1))
            try:
                costs.append(Plan.checked(logged.run, self.agent.command, settings).estimate().cost)
            except InputError:  # it holds no reply
                continue
        known = [cost for cost in costs if cost is not None]
        return fmean(known) if known else None

    def _vetting(self, start: Sequence[TaskRun]) -> Vetting:
        """It reads the first runs, which also shows early whether an edit could reach the model."""
        material = {task: _read([run for run in start if run.task == task]) for task in self.tasks}
        runs = [each.run for logged in material.values() for each in logged]
        texts = (text for run in runs for text in (run.instructions, *(step.text for step in run.steps)))
        if self.prompt.path and runs and not any(map(self.prompt.stands_in, texts)):
            raise missing_prompt(self.prompt)
        return Vetting(self.prompt, self.max_length, self.mask, material)

    def _concluded(self, search: Search, result: Fix) -> Fix:
        status, reason = search.conclusion
        mask = self.mask
        broken = () if search.accepted else (task for each in search.tried for task in each.regressed)
        shown = (
            replace(each, text=mask(each.text), replaces=each.replaces and mask(each.replaces))
            for each in search.tried
        )
        return replace(
            result,
            status=status,
            reason=reason and mask(reason),
            pass_rate=search.pass_rate,
            regressed=tuple(dict.fromkeys(broken)),
            candidates=tuple(replace(each, reason=mask(each.reason)) for each in shown),
            suggesting=tuple(task.id for task in search.split.suggesting),
            held_out=tuple(task.id for task in search.split.held_out),
            failing=tuple(dict.fromkeys(run.task.id for run in search.runs if run.passed is False)),
        )

    def _with_patch(self, result: Fix, search: Search) -> Fix:
        if self.prompt_file is None:
            lines = edited("", search.accepted).split("\n")
            return replace(result, diff="".join(f"+{line}\n" for line in lines))
        diff = self.prompt_file.diff(search.accepted)
        shown = self.mask(diff)  # the patch itself must quote the file as it is
        path = self.output or claim_name(Path("fix.patch"), private=shown != diff)
        write_atomically(path, evidence(result) + diff, private=shown != diff)
        return replace(result, diff=shown, output=str(path), apply=self.prompt_file.apply_command(path))


def _read(runs: Sequence[TaskRun]) -> list[LabelledRun]:
    return [logged for run in runs if (logged := run.read())]
