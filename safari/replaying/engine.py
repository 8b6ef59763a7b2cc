"""`safari replay`: tries from one step, or the search for the step that decides the run."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from safari.errors import SafariError
from safari.llm.usage import Usage
from safari.replaying.logged import LoggedRun
from safari.replaying.matching import is_date
from safari.replaying.result import AdviceEffect, Discarded, Mishap, Replay, Trial
from safari.replaying.search import Probe, Search, Verdict
from safari.replaying.settings import SAMPLES, ReplaySettings
from safari.replaying.store import CountedTry, TryStore
from safari.replaying.tries import Setup, Try
from safari.replaying.upstream import Upstream
from safari.text.excerpts import one_line

_progress = logging.getLogger("safari.progress")
_MOST_DISCARDED_IN_A_ROW = 4
_DRIFTS_THAT_BAR_A_STEP = 2
_SIGNIFICANT = 0.05


class Replayer:
    def __init__(self, log: LoggedRun, command: list[str], settings: ReplaySettings, usage: Usage) -> None:
        upstream = Upstream.for_agent(command, settings.upstream)
        self._log, self._settings = log, settings
        self._setup = Setup(log, command, settings, upstream, settings.mask.knowing(log.run), usage)
        self._store = TryStore(log.run, command, upstream, settings)
        self._resumed = len(self._store.tries)
        self._discarded: list[Discarded] = []
        self._news = [f"resuming after try {self._resumed}" if self._resumed else "starting the first try"]
        self._in_a_row = 0
        self._stop: tuple[Mishap | Literal["max_replays"], str] | None = None

    async def from_step(self, start: int) -> Replay:
        advice, samples = self._settings.advice, self._settings.samples or SAMPLES
        sides = (False, True) if advice else (False,)
        while True:
            self._report()
            done = Counter(each.advised for each in self._store.tries)
            wanted = [
                CountedTry(start, False, side) for n in range(samples) for side in sides if n >= done[side]
            ]
            if not wanted or not (room := self._room()):
                break
            await self._run(wanted[:room])
        trials = tuple(_trial(start, [t for t in self._store.tries if t.advised == s], s) for s in sides)
        effect = effect_of(self._setup.mask(advice), *trials) if advice and not wanted else None
        return self._finish(Replay("inconclusive" if wanted else "ok", start, trials=trials, advice=effect))

    async def find(self, suspects: Sequence[int]) -> Replay:
        """`suspects` are steps at which the model replied, the likeliest first."""
        starts = [*self._log.turns, len(self._log.run.steps)]  # the step of each point of the search
        point = {step: index for index, step in enumerate(starts)}
        search = Search(len(starts) - 1, [point[step] for step in suspects], self._settings.samples)
        known = 0
        while True:
            for each in self._store.tries[known:]:
                testing = None if each.testing is None else point[each.testing]
                search.add(Probe(point[each.start], testing), each.passed)
            known = len(self._store.tries)
            self._bar_drifting_steps(search, starts)
            turn, chance = search.likeliest
            self._report(f" · likeliest: step {starts[turn]} ({min(chance, 0.99):.0%})")
            if (verdict := search.verdict()) or not (room := self._room()):
                break
            steps = [(starts[p.point], p.testing) for p in search.next_probes(room)]
            await self._run([CountedTry(at, False, testing=t if t is None else starts[t]) for at, t in steps])
        return self._finish(replace(self._conclude(search, verdict, starts), suspects=tuple(suspects)))

    def _bar_drifting_steps(self, search: Search, starts: list[int]) -> None:
        """If the agent always drifts at some step, go on searching before it."""
        reached = max((each.start for each in self._store.tries), default=0)
        drifts = Counter(each.drift.step for each in self._discarded if each.drift)
        barred = [step for step, n in drifts.items() if n >= _DRIFTS_THAT_BAR_A_STEP and step >= reached]
        reach = max(0, sum(start <= min(barred) for start in starts) - 1) if barred else search.reach
        if reach < search.reach:
            search.reach, self._in_a_row = reach, 0

    def _conclude(self, search: Search, verdict: Verdict | None, starts: list[int]) -> Replay:
        tries = self._store.tries
        trials = tuple(_trial(start, tries) for start in sorted({each.start for each in tries}))
        result = Replay("inconclusive", trials=trials)
        if verdict and verdict.kind == "no_fall":
            return replace(result, status="not_confirmed", reason=_why_no_step(tries))
        if verdict and verdict.kind == "out_of_reach":
            why = "the agent drifts from the log, and no fall was found before the step where it does"
            return replace(result, reason=why, stopped_by="drift")
        turn, chance = search.likeliest
        if verdict and verdict.turn is not None:
            turn = verdict.turn
        elif chance < 0.5 or not tries:
            return result
        step, fresh = starts[turn], [each for each in tries if each.testing == starts[turn]]
        sides = (_trial(step, fresh), _trial(starts[turn + 1], fresh)) if fresh else None
        if verdict and verdict.kind == "confirmed":
            return replace(result, status="confirmed", step=step, confirmation=sides)
        reason = f"the fresh tries are too few to confirm step {step}: raise --samples" if verdict else None
        return replace(result, lead=step, confirmation=sides, reason=reason)

    @property
    def _replays(self) -> int:
        return len(self._store.tries) + len(self._discarded)

    def _room(self) -> int:
        """How many tries may start now. With none, `_stop` says why."""
        limit = self._settings.max_replays
        if fatal := self._fatal_mishap(is_spent=self._replays >= limit):
            self._stop = fatal.kind, _REASONS[fatal.kind] or fatal.message
        elif self._replays >= limit:
            self._stop = "max_replays", f"--max-replays {limit} allowed too few tries"
        return 0 if self._stop else min(self._settings.jobs, limit - self._replays)

    def _fatal_mishap(self, is_spent: bool) -> Discarded | None:
        """A discarded try after which there is no use in going on."""
        if not self._discarded:
            return None
        last = self._discarded[-1]
        never_counted = not self._store.tries and (is_spent or last.kind == "no_calls")
        if never_counted or self._in_a_row >= _MOST_DISCARDED_IN_A_ROW:
            return last
        return next((each for each in self._discarded if each.kind == "max_cost"), None)

    async def _run(self, planned: list[CountedTry]) -> None:
        """All are awaited before the next are chosen, or quick tries would be counted before slow ones."""

        async def run_one(job: int, plan: CountedTry) -> None:
            advice = self._settings.advice if plan.advised else None
            outcome = await Try(self._setup, plan.start, advice, job).run()
            if isinstance(outcome, Discarded):
                self._discarded.append(outcome)
                self._in_a_row += 1
            else:
                self._store.add(replace(plan, passed=outcome))
                self._in_a_row = 0
            said = ("passed" if outcome else "failed") if isinstance(outcome, bool) else "does not count"
            how = " with the advice" if advice else " after the repair" if self._settings.repair else ""
            self._news.append(f"try {self._replays}, from step {plan.start}{how}: {said}")

        try:
            async with asyncio.TaskGroup() as group:
                for job, plan in enumerate(planned):
                    group.create_task(run_one(job, plan))
        except* SafariError as errors:
            raise errors.exceptions[0] from None

    def _report(self, note: str = "") -> None:
        for line in self._news:
            _progress.info("%s%s", line, note)
        self._news.clear()

    def _finish(self, result: Replay) -> Replay:
        if result.status != "inconclusive":
            self._store.forget()
        elif self._stop:
            result = replace(result, stopped_by=self._stop[0], reason=self._stop[1])
        steps, shown = self._log.run.steps, result.lead if result.step is None else result.step
        step = steps[shown] if shown is not None and shown < len(steps) else None
        ignored = sorted(self._setup.ignored.values(), key=lambda each: (not is_date(each.logged), each.step))
        return replace(
            result,
            ignored=tuple(ignored),
            replays=self._replays,
            resumed=self._resumed,
            discarded=_grouped(self._discarded),
            usage=self._setup.usage,
            excerpt=one_line(self._setup.mask(step.text)[step.reasoning_end :], 300) if step else "",
        )


_REASONS: dict[Mishap, str | None] = {
    "drift": "the agent keeps drifting from the log",
    "provider": "the provider keeps failing",
    "timeout": "the tries keep running out of time",
    "no_calls": "the agent did not call the model",
    "max_cost": None,  # the try's own message says it
}


def _trial(start: int, tries: list[CountedTry], advised: bool = False) -> Trial:
    outcomes = [each.passed for each in tries if each.start == start]
    return Trial(start, sum(outcomes), len(outcomes), advised)


def effect_of(text: str, plain: Trial, advised: Trial) -> AdviceEffect:
    """Fisher's exact test: how often chance alone would give the advised tries this many of the passes."""
    import numpy as np
    from scipy.stats import fisher_exact

    table = np.array([[side.passed, side.total - side.passed] for side in (advised, plain)])
    p_value = float(fisher_exact(table, alternative="greater").pvalue)
    # Three passes against three failures give exactly 0.05, which must not hang on a rounding error.
    return AdviceEffect(text, p_value, round(p_value, 12) < _SIGNIFICANT)


def _why_no_step(tries: list[CountedTry]) -> str:
    share = sum(each.passed for each in tries) / len(tries)
    if share <= 0.2:
        return (
            "the agent seldom passes even from the start, so it may be unable to do this task. "
            "Test a fix with --from N --advice TEXT"
        )
    if share >= 0.8:
        return "the run passes even with its logged replies kept, so the failure lay outside the model"
    return "the chance of passing is much the same all along the run, so the outcome is decided elsewhere"


def _grouped(discarded: list[Discarded]) -> tuple[Discarded, ...]:
    """The first of each kind, and of each step for drift, with the number of its like."""
    groups: dict[object, list[Discarded]] = {}
    for each in discarded:
        groups.setdefault((each.kind, each.drift and each.drift.step), []).append(each)
    return tuple(replace(group[0], tries=len(group)) for group in groups.values())
