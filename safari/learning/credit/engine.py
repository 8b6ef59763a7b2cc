"""`safari learn credit`: runs grouped by task, each with its advantage and those of its turns."""

import os
import pickle
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from safari.answers.reports import Reports
from safari.batch.job import Job, WithLabels
from safari.batch.stream import Batch
from safari.datasets.labels import read_labels
from safari.learning.credit.advantages import flat_advantages, mean_and_deviation, turn_advantages
from safari.learning.credit.gradients import RankMeter, RankOptions
from safari.learning.credit.result import Credits, GroupCounts, RunCredit, TaskGroup, TurnCredit
from safari.learning.credit.rows import rows_of, turns_to_train
from safari.learning.labels import Blame, agent_turns, blame_of
from safari.learning.rows import RowWriter
from safari.masking import DEFAULT_MASK, Mask
from safari.readers import ReadOptions
from safari.results import Outcome, RunInfo
from safari.trajectory import Labels, Run


@dataclass(frozen=True)
class CreditOptions:
    reports: Sequence[Path] = ()
    labels: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    output: Path | None = None
    rank: RankOptions | None = None
    mask: Mask = DEFAULT_MASK


@dataclass(frozen=True)
class _Rollout:
    """What is kept of a run until all the runs of its task are read."""

    reward: float | None
    turns: list[tuple[int, int]]  # the first and last step of each
    blame: Blame
    model: str | None
    packed: bytes  # the run, where its text will be needed
    warnings: tuple[str, ...]
    status: ClassVar[str] = "ok"

    def to_json(self) -> dict[str, Any]:
        return {}

    def run(self) -> Run:
        found: Run = pickle.loads(zlib.decompress(self.packed))
        return found


def _read(run: Run, labels: Labels, reports: Reports, keeps_text: bool, mask: Mask) -> _Rollout:
    reward = float(labels.passed) if labels.reward is None and labels.passed is not None else labels.reward
    turns = [(turn[0].index, turn[-1].index) for turn in agent_turns(run)]
    packed = zlib.compress(pickle.dumps(run), 1) if keeps_text else b""
    blame = blame_of(run, reports, mask)
    return _Rollout(reward, turns, blame, labels.agent_model or run.model, packed, blame.warnings)


def give_credit(
    paths: Sequence[str], options: CreditOptions, on_run: Callable[[str], None] = lambda path: None
) -> Credits:
    reports, table = Reports(options.reports), read_labels(options.labels) if options.labels else None
    writer = RowWriter(options.output, "credit") if options.output else None
    meter = RankMeter(options.rank) if options.rank else None
    work = partial(_read, reports=reports, keeps_text=bool(writer or meter), mask=options.mask)
    batch = Batch(paths, Job(WithLabels(work), options.reading, labels=table, mask=options.mask))
    read, warnings = _read_once(batch, on_run)
    rollouts = {number: each.result for number, each in enumerate(read) if each.result}
    credits, tasks = _by_task({n: (read[n].run, each) for n, each in rollouts.items()}, options.mask)

    warnings += [f"{path}: none of its results is about any of these runs" for path in reports.unused()]
    if table and options.reading.run_id is None and (unused := batch.unused_labels()):
        first = f"such as {unused[0].id!r} on line {unused[0].line}"
        warnings.append(f"{table.path}: no run fits {len(unused):,} of its {len(table.rows):,} rows, {first}")
    if mixed := sum(len({rollouts[number].model for number in task} - {None}) > 1 for task in tasks):
        warnings.append(
            f"runs of different models share a group in {mixed:,} of {len(tasks):,} tasks. "
            "GRPO compares the rollouts of one policy: give each model's runs separately"
        )
    if writer:
        warnings += _write(writer, rollouts, credits, options.mask)
    if meter:
        credits |= _with_ranks(meter, tasks, rollouts, credits)

    counts = _count([[credits[number] for number in task] for task in tasks])
    outcomes = (
        Outcome(each.run, replace(credits[n], groups=counts, warnings=each.warnings), warnings=each.warnings)
        if n in credits
        else Outcome[RunCredit](each.run, failure=each.failure, warnings=each.warnings)
        for n, each in enumerate(read)
    )
    groups = tuple(_group_of(credits[task[0]]) for task in tasks)
    rows = writer.rows if writer else None
    return Credits(tuple(outcomes), groups, counts, tuple(batch.skips), tuple(warnings), rows)


def _read_once(
    batch: Batch[_Rollout], on_run: Callable[[str], None]
) -> tuple[list[Outcome[_Rollout]], list[str]]:
    """A file that is named beside its folder would otherwise count twice in its group's mean."""
    read: dict[tuple[str, str | None, str], Outcome[_Rollout]] = {}
    total = 0
    for total, outcome in enumerate(batch.outcomes(), 1):
        run = outcome.run
        read.setdefault((os.path.realpath(run.path), run.id, str(total) if outcome.failure else ""), outcome)
        on_run(run.path)
    warnings = [f"{total - len(read):,} of the runs were given twice, and count once"] * (total > len(read))
    first: dict[tuple[str | None, str | None], str] = {}
    for run in (outcome.run for outcome in read.values() if outcome.result):
        if (other := first.setdefault((run.sha256, run.id), run.path)) != run.path:
            warnings.append(f"{run.path} is a copy of {other}, and the runs of both count")
    return list(read.values()), list(dict.fromkeys(warnings))


def _by_task(
    runs: dict[int, tuple[RunInfo, _Rollout]], mask: Mask
) -> tuple[dict[int, RunCredit], list[list[int]]]:
    """Each run's credit by its number, and the numbers of each task's runs."""
    credits: dict[int, RunCredit] = {}
    rewards: dict[str, dict[int, float]] = defaultdict(dict)
    for number, (info, rollout) in runs.items():
        if info.task_key and rollout.reward is not None:
            rewards[info.task_key][number] = rollout.reward
        else:
            lacks = ["outcome"] * (rollout.reward is None) + ["task id"] * (not info.task_key)
            credits[number] = RunCredit(info, rollout.reward, reason=f"it has no {' and no '.join(lacks)}")
    for task, own in rewards.items():
        mean, deviation = mean_and_deviation(values := list(own.values()))
        group = TaskGroup(mask(task), len(own), mean, deviation, has_gradient=deviation > 0)
        for number, advantage in zip(own, flat_advantages(values), strict=True):
            credits[number] = _credit(*runs[number], advantage, group)
    return dict(sorted(credits.items())), [list(rewards[task]) for task in sorted(rewards)]


def _credit(info: RunInfo, rollout: _Rollout, advantage: float, group: TaskGroup) -> RunCredit:
    label, reason, turns = rollout.blame.label, rollout.blame.why_not, rollout.turns
    blamed = next((n for n, (first, last) in enumerate(turns) if label and first <= label.step <= last), None)
    if info.passed:
        label, reason = None, "it passed"
    elif info.passed is None and advantage > 0:
        label, reason = None, "its reward is above the mean, and nothing says that it failed"
    elif label and blamed is None:
        label, reason = None, "the blamed step is not a turn of the agent"
    if not advantage:
        reason = "its reward is the group's mean" if group.has_gradient else "its group gives no gradient"
    values = turn_advantages(advantage, len(turns), blamed if label else None, (label and label.fall) or 1)
    steps = tuple(TurnCredit(*turn, value) for turn, value in zip(turns, values, strict=True))
    return RunCredit(info, rollout.reward, advantage, steps, label, reason, group)


def _write(
    writer: RowWriter, rollouts: dict[int, _Rollout], credits: dict[int, RunCredit], mask: Mask
) -> list[str]:
    turns = 0
    for number, credit in credits.items():
        if credit.advantage:
            run = rollouts[number].run()
            turns += len(turns_to_train(run, credit))
            for row in rows_of(run, credit, mask):
                writer.add(row)
    writer.finish()
    if not turns:
        return ["no turn has an advantage, so no rows were written, and any earlier ones are still there"]
    return [f"{lost:,} of the turns hold no reply, and have no row"] if (lost := turns - writer.rows) else []


def _with_ranks(
    meter: RankMeter, tasks: list[list[int]], rollouts: dict[int, _Rollout], credits: dict[int, RunCredit]
) -> dict[int, RunCredit]:
    """Groups with a blamed step go first, as only their two ranks can differ."""
    moving = [task for task in tasks if _group_of(credits[task[0]]).has_gradient]
    moving.sort(key=lambda task: not any(credits[number].label for number in task))
    measured: dict[int, RunCredit] = {}
    for task in moving[: meter.options.max_groups]:
        rank = meter.measure([(rollouts[number].run(), credits[number]) for number in task])
        group = replace(_group_of(credits[task[0]]), effective_rank=rank)
        measured |= {number: replace(credits[number], group=group) for number in task}
    return measured


def _group_of(credit: RunCredit) -> TaskGroup:
    assert credit.group
    return credit.group


def _count(tasks: list[list[RunCredit]]) -> GroupCounts:
    kinds: Counter[str] = Counter()
    for first, *others in (runs for runs in tasks if not _group_of(runs[0]).has_gradient):
        outcome = first.run.passed if all(each.run.passed == first.run.passed for each in others) else None
        kind = {True: "all_passed", False: "none_passed", None: "equal_rewards"}[outcome]
        kinds[kind if others else "single_run"] += 1
    return GroupCounts(len(tasks), kinds.total(), **kinds)
