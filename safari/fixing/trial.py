"""The one test that can accept an edit: fresh runs of each task with it and without it, made side by side.

The pass rate must rise beyond chance on the held-out tasks, which shows that the edit is general. It must do
so on the whole suite too, or gains there could hide as many losses elsewhere. And no task may get worse.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from safari.fixing.edits import Edits
from safari.fixing.split import Split
from safari.fixing.subject import Subject
from safari.suites.runner import TaskRun
from safari.suites.suite import Task
from safari.triage.contrast import LEVEL
from safari.triage.paired import PassRate, Trials, chance_of_drop, pass_rate

_FOR_EARLY_LOOKS = 0.25  # the share of the level that all looks but the last have between them
_FEWEST_RUNS = 24  # on each side, before an edit is said not to help
_HOPELESS, _PROMISING = 0.5, 0.1  # the p over which it is given up early, and under which it stays open
_MOST_FOR_A_FALL = 6  # trials on each side of a task that seems to have got worse


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["accepted", "no_gain", "regressed", "unproven", "undecided"]
    reason: str
    rate: PassRate | None = None  # on the held-out tasks; of an unproven edit, on all
    regressed: tuple[str, ...] = ()


class Trial:
    def __init__(self, subject: Subject, split: Split, old: Edits, new: Edits, level: float) -> None:
        """`level` bounds the chance of accepting an edit that does not help, over all looks at the runs."""
        self._subject, self._split, self._level = subject, split, level
        self._edits = {"old": old, "new": new}
        self.runs: dict[str, dict[Task, list[TaskRun]]] = {side: defaultdict(list) for side in self._edits}
        self._trials = 0  # of each task, that count towards a pass rate

    def verdict(self) -> Verdict:
        """A trial of each task is added at a time, for as long as the answer is open and there is room."""
        last = self._subject.room // (2 * len(self._split.tasks))
        early = range(2, last)
        for trials in early:
            if verdict := self._look(trials, self._level * _FOR_EARLY_LOOKS / len(early), is_last=False):
                return verdict
        verdict = self._look(last, self._level * (1 - _FOR_EARLY_LOOKS if early else 1), is_last=True)
        assert verdict
        return verdict

    def counted(self, side: str, tasks: Sequence[Task]) -> list[TaskRun]:
        """Without the runs that were added for a fall, which would pull a rate towards what they show."""
        return [run for task in tasks for run in self.runs[side][task][: self._trials]]

    def _look(self, trials: int, level: float, *, is_last: bool) -> Verdict | None:
        """The held-out tasks come first, as an edit that fails there needs no further runs."""
        held_out, everything, self._trials = self._split.held_out, self._split.tasks, trials
        self._top_up(held_out)
        can_rise = any(run.passed is False for run in self.counted("old", held_out))
        rates = []
        for tasks in (held_out, everything) if can_rise else (everything,):
            self._top_up(tasks)
            if doubt := self._doubt(tasks):
                return Verdict("undecided", doubt)
            rates.append(rate := rate_between(self.counted("old", tasks), self.counted("new", tasks)))
            if rate.p_rise > level:
                return self._without_a_rise(tasks, rate, is_last)
        if harm := self._harm(everything, rates[0], least_fall=0.5):
            return harm
        if can_rise:
            return Verdict("accepted", "it raised the pass rate of tasks that did not suggest it", rates[0])
        lack = "no other task fails" if held_out else "there are too few tasks to hold any out"
        reason = f"it helps the tasks that suggested it, but {lack}, so it is not shown to help on others"
        return Verdict("unproven", reason, rates[0])

    def _without_a_rise(self, tasks: Sequence[Task], rate: PassRate, is_last: bool) -> Verdict | None:
        has_enough = self._trials * rate.tasks >= _FEWEST_RUNS
        if not (is_last or rate.has_dropped or (has_enough and rate.p_rise > _HOPELESS)):
            return None
        if (harm := self._harm(tasks, rate, least_fall=1)) and harm.regressed:
            return harm
        if rate.has_dropped:
            return Verdict("regressed", "it lowered the pass rate", rate)
        if has_enough and rate.p_rise > _PROMISING:
            where = "tasks that did not suggest it" if tasks == self._split.held_out else "the whole suite"
            return Verdict("no_gain", f"it gained nothing beyond chance on {where}", rate)
        return Verdict("undecided", "--max-replays allowed too few runs to tell", rate)

    def _harm(self, tasks: Sequence[Task], rate: PassRate, least_fall: float) -> Verdict | None:
        """A task that seems to have got worse is run again, until that is beyond chance or has gone."""
        while True:
            paired = {task: _paired(self.runs["old"][task], self.runs["new"][task]) for task in tasks}
            fallen = {task: each for task, each in paired.items() if each and each.change <= -least_fall}
            broken = tuple(task.id for task, each in fallen.items() if chance_of_drop([each]) <= LEVEL)
            lost = list(filter(self._only_passed_before, tasks))
            unsure = [task for task in dict.fromkeys([*fallen, *lost]) if task.id not in broken]
            unsure = [task for task in unsure if len(self.runs["new"][task]) < _MOST_FOR_A_FALL]
            if not unsure or self._subject.room < 2 * len(unsure) or self._subject.stopped:
                break
            self._add(unsure)
        if broken:
            return Verdict("regressed", broke(broken), rate, broken)
        if lost:
            return Verdict("undecided", f"too few runs counted to tell whether it breaks {lost[0].id}", rate)
        return None

    def _only_passed_before(self, task: Task) -> bool:
        """Also where no run with the edit was graded."""
        old, new = ({run.passed for run in self.runs[side][task]} - {None} for side in ("old", "new"))
        return old == {True} and True not in new

    def _doubt(self, tasks: Sequence[Task]) -> str | None:
        """Runs that were not graded count on neither side, so they must not be able to hide a loss."""
        if self._subject.stopped:
            return self._subject.stopped
        old, new = self.counted("old", tasks), self.counted("new", tasks)
        reasons = [run.reason for run in new + old if run.passed is None]
        if not reasons:
            return None
        graded = [Trials.of(*([float(run.passed is not None) for run in side] for side in (old, new)))]
        if len(reasons) >= len(old) or pass_rate(graded).has_dropped:
            return f"too many of its runs were not graded, as {reasons[0]}"
        return None

    def _top_up(self, tasks: Sequence[Task]) -> None:
        self._add([task for n in range(self._trials) for task in tasks if len(self.runs["new"][task]) <= n])

    def _add(self, tasks: Sequence[Task]) -> None:
        """The sides take turns at going first, so that nothing that changes with time favours one."""
        orders = ("old", "new"), ("new", "old")
        wanted = [(task, side) for n, task in enumerate(tasks) for side in orders[(n + self._trials) % 2]]
        purpose = f"testing {self._edits['new'][-1].name}"
        made = self._subject.run([(task, self._edits[side]) for task, side in wanted], purpose)
        for (task, side), run in zip(wanted, made, strict=False):
            self.runs[side][task].append(run)


def broke(tasks: Sequence[str]) -> str:
    return f"it broke {len(tasks)} passing task{'s' * (len(tasks) > 1)}: {', '.join(tasks)}"


def rate_between(old: Sequence[TaskRun], new: Sequence[TaskRun]) -> PassRate:
    """Over the tasks that have a graded run on both sides."""
    sides: dict[Task, tuple[list[TaskRun], list[TaskRun]]] = defaultdict(lambda: ([], []))
    for side, runs in enumerate((old, new)):
        for run in runs:
            sides[run.task][side].append(run)
    return pass_rate([trials for each in sides.values() if (trials := _paired(*each))])


def _paired(old: Sequence[TaskRun], new: Sequence[TaskRun]) -> Trials | None:
    before, after = ([float(run.passed) for run in side if run.passed is not None] for side in (old, new))
    return Trials.of(before, after) if before and after else None
