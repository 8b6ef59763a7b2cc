"""From the runs of each task to their advantages, and to those of their turns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from safari.learning.credit.advantages import flat_advantages, mean_and_deviation, turn_advantages
from safari.learning.credit.result import GroupCounts, RunCredit, TaskGroup, TurnCredit
from safari.learning.credit.rollout import Rollout
from safari.learning.labels import Label
from safari.masking import Mask
from safari.results import RunInfo

Task = tuple[TaskGroup, list[int]]  # with the numbers of its runs


def by_task(
    runs: Mapping[int, tuple[RunInfo, Rollout]], mask: Mask
) -> tuple[dict[int, RunCredit], list[Task]]:
    """Each run's credit by its number, and the tasks in order."""
    credits: dict[int, RunCredit] = {}
    rewards: dict[str, dict[int, float]] = defaultdict(dict)
    for number, (info, rollout) in runs.items():
        if info.task_key and rollout.reward is not None:
            rewards[info.task_key][number] = rollout.reward
        else:
            credits[number] = RunCredit(info, rollout.reward, reason=_what_it_lacks(info, rollout))
    tasks = []
    for task, own in sorted(rewards.items()):
        values = list(own.values())
        mean, deviation = mean_and_deviation(values)
        group = TaskGroup(mask(task), len(own), mean, deviation, has_gradient=deviation > 0)
        for number, advantage in zip(own, flat_advantages(values), strict=True):
            info, rollout = runs[number]
            credits[number] = _credit(info, rollout, advantage, group)
        tasks.append((group, list(own)))
    return dict(sorted(credits.items())), tasks


def _what_it_lacks(info: RunInfo, rollout: Rollout) -> str:
    if not info.graded:
        return "it was not graded"
    if info.task_key:
        return "it has no outcome"
    return "it has no outcome and no task id" if rollout.reward is None else "it has no task id"


def _credit(info: RunInfo, rollout: Rollout, advantage: float, group: TaskGroup) -> RunCredit:
    blame = rollout.blame
    label, unused, reason = blame.label, blame.untrusted, blame.why_not
    if why_flat := _why_flat(info, rollout, advantage, label or unused):
        label, unused, reason = None, None, why_flat
    if not advantage:
        unused = None  # it would have nothing to move
        reason = "its reward is the group's mean" if group.has_gradient else "its group gives no gradient"
    if label:
        values = turn_advantages(advantage, len(rollout.turns), rollout.turn_at(label.step), label.fall or 1)
    else:
        values = [advantage] * len(rollout.turns)
    steps = tuple(TurnCredit(*turn, value) for turn, value in zip(rollout.turns, values, strict=True))
    return RunCredit(
        info, rollout.reward, advantage, steps, label=label, unused_label=unused, reason=reason, group=group
    )


def _why_flat(info: RunInfo, rollout: Rollout, advantage: float, label: Label | None) -> str | None:
    """Why no blame may move in this run, however sure its label is."""
    if info.passed:
        return "it passed"
    if info.passed is None and advantage > 0:
        return "its reward is above the mean, and nothing says that it failed"
    if label and rollout.turn_at(label.step) is None:
        return "the blamed step is not a turn of the agent"
    return None


def count_groups(tasks: Sequence[Task], credits: Mapping[int, RunCredit]) -> GroupCounts:
    still = [numbers for group, numbers in tasks if not group.has_gradient]
    kinds = Counter(_why_no_gradient(credits[number].run.passed for number in numbers) for numbers in still)
    return GroupCounts(len(tasks), len(still), **kinds)


def _why_no_gradient(outcomes: Iterable[bool | None]) -> str:
    """A field of GroupCounts."""
    passed = list(outcomes)
    if len(passed) == 1:
        return "single_run"
    if all(passed):
        return "all_passed"
    return "none_passed" if set(passed) == {False} else "equal_rewards"
