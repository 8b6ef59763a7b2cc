"""`safari replay`: tries from one step, or the search for the step that decides the run."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from safari.errors import SafariError
from safari.replaying import bypasses
from safari.replaying.budget import Budget
from safari.replaying.conclusions import conclude, effect_of, grouped, trial
from safari.replaying.falls import Survey
from safari.replaying.logged import LoggedRun
from safari.replaying.result import Discarded, Mishap, Replay
from safari.replaying.search import Probe, Search
from safari.replaying.serving import Setup
from safari.replaying.settings import SAMPLES, ReplaySettings
from safari.replaying.store import CountedTry, TryStore
from safari.replaying.tries import Counted, Try
from safari.replaying.upstream import Upstream
from safari.text.excerpts import one_line

_progress = logging.getLogger("safari.progress")
_MOST_DISCARDED_IN_A_ROW = 4
_MOST_DEATHS = 6  # with no try that ended otherwise
_DRIFTS_THAT_BAR_A_STEP = 2


class Replayer:
    def __init__(self, log: LoggedRun, command: list[str], settings: ReplaySettings, budget: Budget) -> None:
        """Several may be awaited side by side, and share a budget."""
        upstream = Upstream.for_agent(command, settings.upstream, settings.folder)
        self._log, self._settings = log, settings
        self._setup = Setup(log, command, settings, upstream, settings.mask.knowing(log.run), budget)
        self._setup.warnings |= dict.fromkeys([*log.signs, *bypasses.signs_in_settings(command, upstream)])
        self._store = TryStore(log.run, command, upstream, settings)
        if why := self._store.why_not_resumed:
            self._setup.warnings[f"the unfinished tries were not resumed, as {why} since"] = None
        self._resumed = len(self._store.tries)
        self._discarded: list[Discarded] = []
        self._outdated = 0  # tries of code that was edited since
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
            await self._run(wanted[:room], paced=self._settings.paced)
        tries = self._store.tries
        trials = tuple(trial(start, [each for each in tries if each.advised == side], side) for side in sides)
        if death := self._only_deaths():
            self._stop = "error", death
        if wanted or death:
            return self._finish(Replay("inconclusive", start, trials=trials))
        effect = effect_of(self._setup.mask(advice), *trials) if advice else None
        return self._finish(Replay("ok", start, trials=trials, advice=effect))

    async def find(self, suspects: Sequence[int]) -> Replay:
        """`suspects` are steps at which the model replied, the likeliest first."""
        starts = [*self._log.turns, len(self._log.run.steps)]  # the step of each point of the search
        point = {step: index for index, step in enumerate(starts)}
        samples, outdated = self._settings.samples, None
        while True:
            if outdated != self._outdated:  # at first, and after an edit
                survey = Survey(Search(len(starts) - 1, [point[step] for step in suspects], samples), samples)
                known, outdated = 0, self._outdated
            for each in self._store.tries[known:]:
                testing = None if each.testing is None else point[each.testing]
                survey.add(Probe(point[each.start], testing), each.passed)
            known = len(self._store.tries)
            self._bar_drifting_steps(survey.whole, starts)
            turn, chance = survey.whole.likeliest
            likeliest = f"likeliest: step {starts[turn]} ({min(chance, 0.99):.0%})"
            self._report(f" · {'looking for another fall' if survey.falls else likeliest}")
            if survey.verdict() or not (room := self._room()):
                break
            probes = survey.next_probes(room)
            # Replies that come at once can break a run by themselves, so no step is tested on such tries.
            paced = self._settings.paced or survey.has_tested or probes[0].testing is not None
            await self._run([_planned(probe, starts) for probe in probes], paced=paced)
        result = conclude(survey, starts, self._store.tries, self._settings)
        return self._finish(replace(result, suspects=tuple(suspects)))

    def _bar_drifting_steps(self, search: Search, starts: list[int]) -> None:
        """If the agent always drifts at some step, go on searching before it."""
        reached = max((each.start for each in self._store.tries), default=0)
        drifts = Counter(each.drift.step for each in self._discarded if each.drift)
        barred = [step for step, n in drifts.items() if n >= _DRIFTS_THAT_BAR_A_STEP and step >= reached]
        reach = max(0, sum(start <= min(barred) for start in starts) - 1) if barred else search.reach
        if reach < search.reach:
            search.reach, self._in_a_row = reach, 0

    @property
    def _replays(self) -> int:
        return len(self._store.tries) + len(self._discarded) + self._outdated

    def _only_deaths(self) -> str | None:
        """The last error, if the agent has died of one in every try."""
        tries = self._store.tries
        return tries[-1].death if tries and all(each.death for each in tries) else None

    def _room(self) -> int:
        """How many tries may start now. With none, `_stop` says why."""
        limit = self._settings.max_replays
        if fatal := self._fatal_mishap(is_spent=self._replays >= limit):
            self._stop = fatal.kind, _REASONS.get(fatal.kind, fatal.message)
        elif len(self._store.tries) >= min(_MOST_DEATHS, limit) and (death := self._only_deaths()):
            self._stop = "error", death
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
        return next((each for each in self._discarded if each.kind in ("max_cost", "history")), None)

    async def _run(self, planned: list[CountedTry], *, paced: bool) -> None:
        """They are counted in the order of the plan, or quick tries would be counted before slow ones."""
        advice = [self._settings.advice if plan.advised else None for plan in planned]
        tries = [
            Try(self._setup, plan.start, advice[job], job, paced=paced) for job, plan in enumerate(planned)
        ]
        tasks = []
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(each.run()) for each in tries]
        except* SafariError as errors:
            raise errors.exceptions[0] from None
        finally:
            for plan, task in zip(planned, tasks, strict=False):
                if not task.cancelled() and not task.exception():
                    self._count(plan, task.result())
            self._drop_outdated()
            self._store.save()

    def _count(self, plan: CountedTry, outcome: Counted | Discarded) -> None:
        """A death counts as a failure, except where that would help to confirm a step."""
        is_kept_side = plan.testing is not None and plan.testing != plan.start
        if isinstance(outcome, Counted) and outcome.death and is_kept_side:
            outcome = Discarded("error", 1, outcome.death)
        if isinstance(outcome, Discarded):
            self._discarded.append(outcome)
            self._in_a_row, said = self._in_a_row + 1, "does not count"
        else:
            self._store.tries.append(replace(plan, passed=outcome.passed, death=outcome.death))
            self._in_a_row, said = 0, "passed" if outcome.passed else "failed"
        how = " with the advice" if plan.advised else " after the repair" if self._settings.repair else ""
        self._news.append(f"try {self._replays}, from step {plan.start}{how}: {said}")

    def _drop_outdated(self) -> None:
        if edited := self._store.edits.after_tries():
            self._outdated += len(self._store.tries)
            self._store.tries.clear()
            self._setup.warnings[f"{os.path.relpath(edited)} was edited, so the tries began anew"] = None

    def _report(self, note: str = "") -> None:
        for line in self._news:
            _progress.info("%s%s", line, note)
        self._news.clear()

    def _finish(self, result: Replay) -> Replay:
        if result.status != "inconclusive":
            self._store.forget()
        elif self._stop:
            result = replace(result, stopped_by=self._stop[0], reason=self._stop[1])
        if (
            result.stopped_by == "error"
        ):  # what mends it, such as an installed package, may change no file here
            self._store.forget()
        steps, shown = self._log.run.steps, result.lead if result.step is None else result.step
        step = steps[shown] if shown is not None and shown < len(steps) else None
        deaths = [Discarded("error", 1, each.death) for each in self._store.tries if each.death]
        return replace(
            result,
            ignored=tuple(
                sorted(self._setup.ignored.values(), key=lambda each: (not each.carried, each.step))
            ),
            replays=self._replays,
            resumed=self._resumed,
            discarded=grouped(self._discarded),
            errors=grouped(deaths),
            usage=self._setup.budget.usage,
            excerpt=one_line(self._setup.mask(step.text)[step.reasoning_end :], 300) if step else "",
            warnings=(*self._setup.warnings, *result.warnings),
        )


# For the other mishaps, the try's own message is the reason.
_REASONS: dict[Mishap, str] = {
    "drift": "the agent keeps drifting from the log",
    "provider": "the provider keeps failing",
    "timeout": "the tries keep running out of time",
    "no_calls": "the agent did not call the model",
}


def _planned(probe: Probe, starts: list[int]) -> CountedTry:
    return CountedTry(
        starts[probe.point], False, testing=None if probe.testing is None else starts[probe.testing]
    )
