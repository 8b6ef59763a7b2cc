"""The result of `compare` in words, for the terminal and the report files alike."""

from dataclasses import replace

from safari.reports.summary.causes import fraction, model_lines
from safari.reports.wording import count
from safari.triage.compare_result import BehaviourChange, MeanChange, RunAction, TaskChange, VersionComparison
from safari.triage.paired import PassRate

_PAIRED_BY = {"task_id": "", "wording": " by their wording", "run_id": " by the runs' ids"}
_MOST_NAMED = 5
VERDICTS = ("regressed", "fixed", "flaky")


def headline(result: VersionComparison) -> tuple[str, str]:
    """With its tone."""
    rate = result.pass_rate
    if rate is None:
        return "No task has an outcome on both sides, so there is no pass rate.", "open"
    if rate.has_dropped:
        return "The new version is worse, beyond chance.", "bad"
    if rate.new == 1 and rate.difference > 0 and not result.new.unlabelled + result.new.not_graded:
        improved = f"improved on {count(len(result.fixed), 'task')}, and now passes every run"
        if rate.has_risen:
            return f"The new version is better, beyond chance: it {improved}.", "good"
        return f"The new version {improved}. With so few runs, that could be chance.", "plain"
    if rate.has_risen:
        return "The new version is better, beyond chance.", "good"
    if result.not_graded:
        lack = f"{count(len(result.not_graded), 'run')} could not be graded."
        return f"{lack} The rest show no change beyond chance.", "open"
    if unlabelled := result.old.unlabelled + result.new.unlabelled:
        return f"{count(unlabelled, 'run')} had no outcome. The rest show no change beyond chance.", "open"
    if result.reason:
        return "These runs cannot show whether the new version is worse.", "open"
    if not result.tasks:
        return "No task changed its outcome.", "plain"
    return f"The change in {_measure(result).lower()} could be chance.", "plain"


def _measure(result: VersionComparison) -> str:
    return "Mean reward" if result.old.partial or result.new.partial else "Pass rate"


def points(share: float) -> str:
    return f"{round(100 * share, 1) + 0:+g}".replace("-", "−")


def rate_line(rate: PassRate) -> str:
    interval = f"95% interval {points(rate.low)} to {points(rate.high)}"
    return f"{rate.old:.0%} → {rate.new:.0%}, {points(rate.difference)} points ({interval})"


def mean_line(change: MeanChange) -> str:
    digits = 1 if change.old < 100 else 0
    relative = f", {points(round(change.difference / change.old, 2))}%" if change.old else ""
    return f"{change.old:,.{digits}f} → {change.new:,.{digits}f} a run{relative}"


def figures(result: VersionComparison) -> dict[str, str]:
    tasks = f"{result.paired:,} paired{_PAIRED_BY[result.paired_by]}"
    if result.pass_rate:
        tasks += ": " + ", ".join(f"{len(getattr(result, verdict)):,} {verdict}" for verdict in VERDICTS)
    rows = {
        _measure(result): result.pass_rate and rate_line(result.pass_rate),
        "Tasks": tasks,
        "Steps": result.steps and mean_line(result.steps),
        "Tokens": result.tokens and mean_line(result.tokens),
    }
    return {name: line for name, line in rows.items() if line}


def tables(result: VersionComparison) -> dict[str, tuple[BehaviourChange, ...]]:
    told = {cause.name for cause in result.causes}
    findings = tuple(each for each in result.findings if each.name not in told)
    parts = {"Causes": result.causes, "Findings": findings, "Other changes of habit": result.habits}
    return {name: rows for name, rows in parts.items() if rows}


def trials(task: TaskChange) -> str:
    if task.reward:
        return f"reward {task.reward.old:.2g} → {task.reward.new:.2g}"
    if task.old.total == task.new.total == 1:
        return ""
    return f"passed {fraction(task.old)} → {fraction(task.new)}"


def parting(task: TaskChange) -> dict[str, RunAction]:
    """What each version did where they part. Empty if they never do."""
    if task.passing is None or task.failing is None or task.failing.step is None:
        return {}
    return {"old": replace(task.passing, did=task.passing.did or "(no such step)"), "new": task.failing}


def place(action: RunAction) -> str:
    return action.run if action.step is None else f"{action.run}, step {action.step}"


def closing_lines(result: VersionComparison) -> list[str]:
    old, new, lines = result.old, result.new, []
    for name, side in (("old", old), ("new", new)):
        if side.unpaired:
            lines.append(f"Left out: {count(side.unpaired, 'task')} that only the {name} version has.")
    lines += _not_graded_lines(result)
    if changes := [_change(task) for task in result.tasks if task.verdict == "flaky"]:
        worse, better = sum(each < 0 for each in changes), sum(each > 0 for each in changes)
        lines.append(
            f"Of the flaky tasks, {worse:,} passed less often than before, and {better:,} more often."
        )
    if unlabelled := old.unlabelled + new.unlabelled:
        lines.append(
            f"{count(unlabelled, 'run')} had no outcome. --old-labels and --new-labels can give them."
        )
    if (result.regressed or result.fixed) and all(
        task.old.total == task.new.total == 1 for task in result.tasks
    ):
        lines.append(
            "With one trial a side, a flaky task looks regressed or fixed. More trials tell them apart."
        )
    if result.pass_rate:
        lines.append(_reach_of_gate(result.smallest_drop_seen))
    return [*lines, *model_lines(result.model)]


def _change(task: TaskChange) -> float:
    return task.reward.difference if task.reward else task.new.share - task.old.share


def _not_graded_lines(result: VersionComparison) -> list[str]:
    tasks: dict[tuple[str, str], list[str]] = {}
    for run in result.not_graded:
        tasks.setdefault((run.version, run.reason), []).append(run.task)
    lines = []
    for (version, reason), own in sorted(tasks.items(), key=lambda item: -len(item[1]))[:_MOST_NAMED]:
        names = list(dict.fromkeys(own))
        named = ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")
        lines.append(f"Not graded, and left out: {count(len(own), f'{version} run')} ({named}), as {reason}")
    return lines


def _reach_of_gate(drop: float | None) -> str:
    if drop is None:
        return "With so few runs, no drop could trip the gate. Add tasks or trials."
    size = count(max(round(100 * drop), 1), "point")
    return f"The smallest drop that the gate could have seen is about {size}."
