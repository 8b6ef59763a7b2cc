"""What the tries show."""

from dataclasses import replace

from safari.replaying.falls import Survey
from safari.replaying.result import AdviceEffect, Discarded, Replay, Trial
from safari.replaying.settings import ReplaySettings
from safari.replaying.store import CountedTry

_SIGNIFICANT = 0.05


def conclude(survey: Survey, starts: list[int], tries: list[CountedTry], settings: ReplaySettings) -> Replay:
    """`starts` has the step of each point of the search."""

    def fresh_tries(turn: int) -> tuple[Trial, Trial]:
        fresh = [each for each in tries if each.testing == starts[turn]]
        return trial(starts[turn], fresh), trial(starts[turn + 1], fresh)

    trials = tuple(trial(start, tries) for start in sorted({each.start for each in tries}))
    result, verdict = Replay("inconclusive", trials=trials), survey.verdict()
    if survey.falls:
        falls = tuple(map(fresh_tries, sorted(survey.falls)))
        redo, keep = max(falls, key=lambda sides: _share(sides[0]) - _share(sides[1]))
        warnings = tuple(
            f"there seems to be another fall between steps {starts[each.first]} and {starts[each.last]}, "
            "but the tries ran out before a step there was confirmed"
            for each in survey.suspected
        )
        return Replay(
            "confirmed", redo.start, trials=trials, confirmation=(redo, keep), falls=falls, warnings=warnings
        )
    if verdict and verdict.kind == "no_fall":
        deaths = [each.death for each in tries if each.death]
        if 2 * len(deaths) > sum(not each.passed for each in tries):
            return replace(result, reason=deaths[-1], stopped_by="error")
        return replace(result, status="not_confirmed", reason=_why_no_step(tries, settings))
    if verdict and verdict.kind == "out_of_reach":
        why = "the agent drifts from the log, and no fall was found before the step where it does"
        return replace(result, reason=why, stopped_by="drift")
    turn, chance = survey.whole.likeliest
    if verdict and verdict.turn is not None:
        turn = verdict.turn
    elif chance < 0.5 or not tries:
        return result
    step, sides = starts[turn], fresh_tries(turn)
    reason = f"the fresh tries are too few to confirm step {step}: raise --samples" if verdict else None
    return replace(result, lead=step, confirmation=sides if sides[0].total else None, reason=reason)


def trial(start: int, tries: list[CountedTry], advised: bool = False) -> Trial:
    outcomes = [each.passed for each in tries if each.start == start]
    return Trial(start, sum(outcomes), len(outcomes), advised)


def _share(side: Trial) -> float:
    return side.passed / side.total


def effect_of(text: str, plain: Trial, advised: Trial) -> AdviceEffect:
    """Fisher's exact test: how often chance alone would give the advised tries this many of the passes."""
    import numpy as np
    from scipy.stats import fisher_exact

    table = np.array([[side.passed, side.total - side.passed] for side in (advised, plain)])
    p_value = float(fisher_exact(table, alternative="greater").pvalue)
    # Three passes against three failures give exactly 0.05, which must not hang on a rounding error.
    return AdviceEffect(text, p_value, round(p_value, 12) < _SIGNIFICANT)


def _why_no_step(tries: list[CountedTry], settings: ReplaySettings) -> str:
    share = sum(each.passed for each in tries) / len(tries)
    if share <= 0.2:
        return (
            "the agent seldom passes even from the start, which can hide a small fall. "
            "Test a fix with --from N --advice TEXT"
        )
    if share >= 0.8:
        why = "the run passes even with its logged replies kept, so the failure lay outside the model"
        return why if settings.check else f"{why}. If it was a grader that failed the run, give --check"
    return "the chance of passing is much the same all along the run, so the outcome is decided elsewhere"


def grouped(discarded: list[Discarded]) -> tuple[Discarded, ...]:
    """The first of each kind and step of drift, with the number of its like. Of errors, the last."""
    groups: dict[object, list[Discarded]] = {}
    for each in discarded:
        groups.setdefault((each.kind, each.drift and each.drift.step), []).append(each)
    return tuple(
        replace(group[-1 if group[0].kind == "error" else 0], tries=len(group)) for group in groups.values()
    )
