"""Comparing two versions of an agent, task by task."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from safari.datasets.labels import LabelTable
from safari.errors import UsageError
from safari.gates import Unknown, settle
from safari.investigation.comparison import compare as diverge
from safari.llm.settings import ModelSettings
from safari.toolbox.view import RunView
from safari.triage.candidates import BehaviourGroup, Candidates, overlap
from safari.triage.cause_list import KnownCause
from safari.triage.collection import BatchSettings, Collection
from safari.triage.compare_gate import Outcomes, lost_in_words, lost_trials, unknowns_of
from safari.triage.compare_result import (
    BehaviourChange,
    MeanChange,
    NotGraded,
    RunAction,
    Side,
    TaskChange,
    VersionComparison,
)
from safari.triage.contrast import Design, Flags
from safari.triage.describing import describe
from safari.triage.paired import PassRate, Trials, pass_rate, smallest_drop_seen, verdict_on
from safari.triage.pairing import TaskRuns, pair_runs
from safari.triage.result import ModelWork, RunCount, status_of

_MOST_HABITS = 4  # in each direction


@dataclass(frozen=True)
class Version:
    path: str
    labels: LabelTable | None = None


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    known: Sequence[KnownCause]  # saved causes, which are counted on both sides
    model: ModelSettings | None  # counts those of them that are questions
    sample: int


def compare_versions(
    old: Version, new: Version, batch: BatchSettings, settings: CompareSettings
) -> VersionComparison:
    with closing(Collection(batch)) as runs:
        runs.read([old.path], old.labels)
        first_new = len(runs)
        runs.read([new.path], new.labels)
        if old.labels and new.labels and old.labels.path == new.labels.path:
            _refuse_shared_outcomes(runs, first_new, old.labels)
        runs.warn_of_labels()
        result = _Comparer(runs, first_new, settings).result(old, new)
        if batch.on_result:
            batch.on_result(result, runs)
        return result


def _refuse_shared_outcomes(runs: Collection, first_new: int, labels: LabelTable) -> None:
    """A row `t1,true` fits both old/t1.json and new/t1.json, which would then never differ."""
    old_paths: dict[str, str] = {}
    for entry in runs.entries():
        row, path = entry.info.label_row, entry.info.path
        if row is None:
            continue
        if entry.number < first_new:
            old_paths[row] = path
        elif row in old_paths and (ambiguity := labels.ambiguity(row, old_paths[row], path)):
            raise UsageError(f"{ambiguity}, or use --old-labels and --new-labels")


class _Comparer:
    def __init__(self, runs: Collection, first_new: int, settings: CompareSettings) -> None:
        self._runs, self._first_new, self._known, self._settings = runs, first_new, settings.known, settings
        self._outcomes = Outcomes.of(runs)
        self._passed, self._failed = self._outcomes.rewards == 1, self._outcomes.rewards < 1
        self._tasks, self._paired_by = pair_runs(runs, first_new)
        self._paired = [task for task in self._tasks if task.old and task.new]
        self._old, self._new = np.zeros((2, len(runs)), bool)
        self._task_of = np.zeros(len(runs), np.intp)
        for number, task in enumerate(self._paired):
            self._old[task.old] = self._new[task.new] = True
            self._task_of[task.old + task.new] = number
        self._old &= ~runs.not_graded
        self._new &= ~runs.not_graded
        runs.of_task = {task.name: (task.old, task.new) for task in self._tasks}
        self._candidates = Candidates(runs, (cause.patterns[0] for cause in self._known if cause.patterns))

    def result(self, old: Version, new: Version) -> VersionComparison:
        runs, outcomes = self._runs, self._outcomes
        trials = [(task, outcomes.trials(task)) for task in self._tasks]
        decided = [(task, each) for task, each in trials if each.old_total and each.new_total]
        rate = pass_rate([each for _, each in decided]) if decided else None
        has_improved = rate is not None and (rate.has_risen or rate.new == 1)
        changes = [change for task, each in decided if (change := self._change(task, each, has_improved))]
        asked, work, model_doubt = self._asked()
        is_tripped, reason = False, None
        if runs.settings.is_gated:
            verdict = settle(rate is not None and rate.has_dropped, self._unknowns(old, new, rate))
            is_tripped, reason = verdict.is_tripped, verdict.reason
        if not self._paired:
            reason = (
                "No task has runs on both sides. Give the runs a task with --labels (columns id and task)."
            )
        if not is_tripped:
            reason = reason or model_doubt
        if not reason and any(map(lost_trials, self._paired)):
            runs.warn(lost_in_words(self._paired))
        findings, causes = self._findings(), [*asked, *self._causes({each.id for each in asked})]
        return VersionComparison(
            status=status_of(reason, runs.errors),
            reason=reason,
            gate_tripped=is_tripped,
            old=self._side(old.path, slice(self._first_new), sum(not task.new for task in self._tasks)),
            new=self._side(new.path, slice(self._first_new, None), sum(not task.old for task in self._tasks)),
            paired_by=self._paired_by,
            paired=len(self._paired),
            pass_rate=rate,
            smallest_drop_seen=smallest_drop_seen([each for _, each in decided], rate) if rate else None,
            regressed=tuple(each.task for each in changes if each.verdict == "regressed"),
            fixed=tuple(each.task for each in changes if each.verdict == "fixed"),
            flaky=tuple(each.task for each in changes if each.verdict == "flaky"),
            unpaired=tuple(task.name for task, each in trials if not (each.old_total and each.new_total)),
            tasks=tuple(changes),
            not_graded=tuple(self._not_graded()),
            findings=_by_rise(findings),
            causes=_by_rise(causes),
            habits=_by_rise(self._habits([*findings, *causes])),
            steps=self._mean(runs.steps.tolist()),
            tokens=self._mean([entry.tokens for entry in runs.entries()]),
            model=work,
            errors=tuple(runs.errors),
            skipped=tuple(runs.skipped),
            warnings=tuple(runs.warnings),
        )

    def _side(self, path: str, numbers: slice, unpaired: int) -> Side:
        missing, not_graded = self._outcomes.missing[numbers], self._runs.not_graded[numbers]
        return Side(
            path=self._runs.mask(path),
            runs=len(missing),
            unlabelled=int((missing & ~not_graded).sum()),
            unpaired=unpaired,
            not_graded=int(not_graded.sum()),
            partial=int(self._outcomes.partial[numbers].sum()),
        )

    def _not_graded(self) -> Iterator[NotGraded]:
        is_not_graded = self._runs.not_graded
        for task in self._tasks:
            for number in (each for each in task.old + task.new if is_not_graded[each]):
                info, is_old = self._runs.shown_info(number), number < self._first_new
                yield NotGraded(task.name, "old" if is_old else "new", info.name, info.outcome_reason or "")

    def _unknowns(self, old: Version, new: Version, rate: PassRate | None) -> Iterator[Unknown]:
        runs = self._runs
        old_strays, new_strays = (runs.stray_rows(each.labels) if each.labels else [] for each in (old, new))
        stray_passes = sum(row.passed is True for row in old_strays)
        stray_failures = sum(row.passed is False for row in new_strays)
        is_new = np.arange(len(runs)) >= self._first_new
        unknowns = unknowns_of(runs, self._outcomes, self._tasks, is_new, (stray_passes, stray_failures))
        if rate is None and not any(each.could_trip for each in unknowns):
            yield Unknown(
                "No task has an outcome on both sides", "Give them with --old-labels and --new-labels."
            )
        yield from unknowns

    def _change(self, task: TaskRuns, trials: Trials, has_improved: bool) -> TaskChange | None:
        verdict = verdict_on(trials, has_improved)
        if verdict in ("passing", "failing"):
            return None
        old, new = trials.rewards
        change = TaskChange(
            task.name, verdict, RunCount(old.count(1), len(old)), RunCount(new.count(1), len(new))
        )
        if trials.partial:
            change = replace(change, reward=MeanChange(fmean(old), fmean(new), trials.change))
        if verdict != "regressed":
            return change
        rewards = self._outcomes.rewards
        passing, failing = (
            task.old[np.nanargmax(rewards[task.old])],
            task.new[np.nanargmin(rewards[task.new])],
        )
        failed_run, passing_run = self._runs.run(failing), self._runs.run(passing)
        mask = self._runs.mask.knowing(failed_run, passing_run)
        found = diverge(RunView(failed_run, mask), RunView(passing_run, mask))
        passing_did = "" if found.passing_step is None else found.passing_did
        return replace(
            change,
            passing=self._action(passing, found.passing_step, passing_did),
            failing=self._action(failing, found.step, found.failed_did),
        )

    def _action(self, number: int, step: int | None, did: str) -> RunAction:
        info = self._runs.shown_info(number)
        return RunAction(info.path, info.id or "", info.name, step, did)

    def _mean(self, values: Sequence[int | None]) -> MeanChange | None:
        def stated(numbers: list[int]) -> list[int]:
            graded = (values[number] for number in numbers if self._old[number] or self._new[number])
            return [value for value in graded if value is not None]

        sides = ((stated(task.old), stated(task.new)) for task in self._paired)
        means = [(fmean(old), fmean(new)) for old, new in sides if old and new]
        if not means:
            return None
        old, new = map(fmean, zip(*means, strict=True))
        return MeanChange(old, new, new - old)

    def _counted(self, group: BehaviourGroup) -> BehaviourChange:
        shown = group.runs
        told = describe(replace(group, runs=shown & self._new), self._runs, self._known)
        old, new = RunCount.of(shown, self._old), RunCount.of(shown, self._new)
        self._runs.found_in[told.id] = replace(self._runs.found_in[told.id], runs=shown)
        return BehaviourChange(told.id, told.name, old, new, next(iter(told.examples), None))

    def _findings(self) -> list[BehaviourChange]:
        groups = self._candidates.counted(self._old | self._new)
        changes = []
        for group in (each for each in groups if each.key[0] == "finding"):
            change, kind = self._counted(group), group.key[1]
            self._runs.found_in[kind] = self._runs.found_in[change.id]
            changes.append(replace(change, id=kind))
        return changes

    def _causes(self, asked: set[str]) -> list[BehaviourChange]:
        """The saved ones, and those that set failed runs apart in either version or in both together."""
        runs, candidates, failed = self._runs, self._candidates, self._failed
        saved = [cause.patterns[0] for cause in self._known if cause.patterns and not cause.question]
        groups = [BehaviourGroup(key, candidates.runs_of(key)) for key in saved]
        for side in (self._old | self._new, self._new, self._old):
            among: Flags = side & (failed | self._passed)
            if (among & failed).any() and (among & self._passed).any():
                design = Design.of(among, failed, self._task_of, runs.steps)
                for found in candidates.causes(design, among & failed, among & ~failed, ()):
                    is_told = any(overlap(found.runs, group.runs) >= 0.6 for group in groups)
                    if not (is_told or found.is_usual(among & failed, among & ~failed)):
                        groups.append(found)
        return [change for change in map(self._counted, groups) if change.id not in asked]

    def _habits(self, told: list[BehaviourChange]) -> list[BehaviourChange]:
        """The test for causes, with a version in the place of failure, and no allowance for length."""
        among, alike = self._old | self._new, np.ones(len(self._runs), np.intp)
        groups: list[BehaviourGroup] = []
        for side in (self._new, self._old) if self._paired else ():
            design = Design.of(among, side, self._task_of, alike)
            for found in self._candidates.contrasted(design, among)[:_MOST_HABITS]:
                # "Never calls X" on one side only repeats "calls X" on the other.
                if all(overlap(found.runs, ~group.runs) < 0.8 for group in groups):
                    groups.append(found)
        counts = [(each.old, each.new) for each in told]
        return [each for each in map(self._counted, groups) if (each.old, each.new) not in counts]

    def _asked(self) -> tuple[list[BehaviourChange], ModelWork | None, str | None]:
        """The saved causes that only a judge can count, on the same tasks for both sides."""
        runs, settings = self._runs, self._settings.model
        causes = [cause for cause in self._known if cause.question]
        if causes and not settings:
            runs.warn(f"saved causes that only a model can count are left out: {len(causes)}")
        if not (causes and settings and self._paired):
            return [], None, None
        from safari.triage.model_stages import Stages
        from safari.triage.questions import Verdicts

        by_hash = sorted(self._paired, key=lambda task: runs.entry(task.old[0]).fingerprint)
        tasks = by_hash[: self._settings.sample]
        stages = Stages(runs, settings)
        verdicts = Verdicts(stages, [task.old[0] for task in tasks], [task.new[0] for task in tasks])
        verdicts.count(causes)
        changes = []
        for cause in causes:
            shown, decided = verdicts.shown(cause.id), verdicts.decided(cause.id)
            old, new = (RunCount.of(shown, decided & side) for side in (self._old, self._new))
            runs.found_in[cause.id] = verdicts.found_in(cause.id)
            changes.append(BehaviourChange(cause.id, cause.name, old, new))
        work = ModelWork(settings.model, 0, len(verdicts.answers[causes[0].id]), stages.usage.to_json())
        return changes, work, verdicts.doubt()


def _by_rise(changes: Iterable[BehaviourChange]) -> tuple[BehaviourChange, ...]:
    return tuple(sorted(changes, key=lambda each: each.old.share - each.new.share))
