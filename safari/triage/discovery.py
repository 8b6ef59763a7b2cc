"""Causes by a model: investigate failed runs, group their faults, and count each group in other runs."""

from collections.abc import Container, Iterator, Sequence
from functools import partial

import numpy as np

from safari.answers.party import Party
from safari.checks.check import Check
from safari.errors import ProviderError
from safari.gates import Unknown
from safari.investigation import engine
from safari.investigation.result import Investigation
from safari.investigation.sweep_budget import has_budget, likely_sweep, refuse_large_sweeps
from safari.judging.verdicts import MAX_UNKNOWN
from safari.llm.client import Client
from safari.llm.structured import Unusable
from safari.trajectory import Labels, Run
from safari.triage.blame import blamed_party
from safari.triage.candidates import FEWEST_RUNS
from safari.triage.cause_list import KnownCause
from safari.triage.collection import LostRun
from safari.triage.contrast import LEVEL, Design, Flags, band_of, contrast
from safari.triage.describing import counts, example_runs
from safari.triage.grouping import MOST_NEW, group_faults
from safari.triage.model_stages import Stages
from safari.triage.questions import Verdicts, ask, sample_of
from safari.triage.result import Behaviour, CausesEstimate, ModelWork

_ROUNDS, _MOST_IN_A_ROUND = 2, 20
_SHARE_FOR_INVESTIGATING = 0.5  # of what is left of the budget, as faults that nobody counts are of no use
_ANY_QUESTION = KnownCause("", "", question="Did the agent avoid doing this thing when that was so? " * 2)


class Discovery:
    """`suspects` are the runs whose faults are sought: the failed ones, or else those with no outcome."""

    def __init__(
        self,
        stages: Stages,
        suspects: Flags,
        known: Sequence[KnownCause],
        sample: int,
        max_turns: int,
        use_grader: bool,
    ) -> None:
        self._stages, self._runs = stages, stages.runs
        self._suspects = sample_of(self._runs, suspects, sample)
        passing = sample_of(self._runs, self._runs.passed, sample) if self._suspects else []
        self._is_contrasted = bool(passing) and bool(self._runs.failed.any())
        self._options = engine.InvestigationSettings(
            max_turns=max_turns, mask=self._runs.mask, use_grader=use_grader
        )
        self._investigated: dict[int, Investigation | None] = {}
        self._problem: str | None = None
        self.verdicts = Verdicts(stages, self._suspects, passing)
        self.causes = [cause for cause in known if cause.question]

    def run(self) -> None:
        """Known questions come first, so that only the failures that they leave are investigated."""
        self._refuse_large_sweeps()
        self.verdicts.count(self.causes)
        for number in range(_ROUNDS):
            chosen = self._to_investigate(is_last=number == _ROUNDS - 1)
            if not chosen or self._problem or self.verdicts.doubt():
                break
            new = self._propose(chosen)
            self.verdicts.count(new)
            self.causes += new

    def doubt(self) -> str | None:
        """Why the result is inconclusive, if it is."""
        results = self._investigated.values()
        unfinished = [each.reason for each in results if each and each.status == "inconclusive"]
        is_out_of_budget = any("budget" in (reason or "") for reason in unfinished)
        if is_out_of_budget or len(unfinished) > MAX_UNKNOWN * len(results):
            return f"{len(unfinished)} of {len(results)} investigations did not finish: {unfinished[-1]}"
        return self._problem or self.verdicts.doubt()

    def unknowns(self, known_ids: Container[str], explained: Flags) -> Iterator[Unknown]:
        """What the model left open that could hide a new cause. `explained` runs show a known one."""
        left = [number for number in self._suspects if not explained[number]]
        results = [self._investigated.get(number) for number in left]
        if unfinished := [each for each in results if each and each.status == "inconclusive"]:
            yield Unknown(
                f"{len(unfinished)} investigations of unexplained runs did not finish",
                "Raise --max-turns, or try another model.",
                could_trip=not self._is_contrasted or len(left) >= FEWEST_RUNS,
            )
        numbers = np.arange(len(self._runs))
        sampled, suspects = np.isin(numbers, self.verdicts.sample), np.isin(numbers, self._suspects)
        for cause in self.causes:
            undecided = sampled & ~self.verdicts.decided(cause.id)
            if cause.id not in known_ids and undecided.any():
                shown = self.verdicts.shown(cause.id) | (undecided & suspects)
                could_trip = (
                    self._tested(cause, shown, sampled)[0] <= LEVEL if self._is_contrasted else shown.any()
                )
                yield Unknown(
                    f"The judge gave no verdict on {cause.id} for {undecided.sum()} runs",
                    "Try another model, or add the cause to the baseline.",
                    bool(could_trip),
                )

    def work(self) -> ModelWork:
        judged = {number for answers in self.verdicts.answers.values() for number in answers}
        investigated = sum(each is not None for each in self._investigated.values())
        return ModelWork(self._stages.settings.model, investigated, len(judged), self._stages.usage.to_json())

    def behaviours(self) -> list[tuple[Behaviour, Flags]]:
        """Each with the runs that show it. One that is no cause has a `doubt`."""
        return [(self._described(cause), self.verdicts.shown(cause.id)) for cause in self.causes]

    @property
    def excused(self) -> Flags:
        """The runs whose investigation blames another party than the agent."""
        numbers = [number for number, each in self._investigated.items() if each and _is_outside(each)]
        return np.isin(np.arange(len(self._runs)), numbers)

    def outside_faults(self) -> list[tuple[Behaviour, Flags]]:
        """Those runs by party. They are counted among the investigated runs alone."""
        results = {number: each for number, each in self._investigated.items() if each}
        parties = dict.fromkeys(each.party for each in results.values() if _is_outside(each))
        return [blamed_party(party, results, self._runs) for party in parties if party]

    def estimate(self) -> CausesEstimate:
        runs, chosen = self._runs, self._suspects[: _ROUNDS * _MOST_IN_A_ROUND]
        first, settings = len(self._to_investigate(is_last=False)), self._stages.settings
        with self._stages.client() as client:
            sized = [engine.estimate(runs.run(n), self._options, client, self._labels(n)) for n in chosen]
            asked = partial(ask, causes=[_ANY_QUESTION], client=client, mask=runs.mask, dry_run=True)
            judged = [each for n in self.verdicts.sample if (each := asked(runs.run(n)).estimate)]
        tokens = sum(each.input_tokens + each.output_tokens for each in judged)
        cost = sum(each.cost or 0.0 for each in judged)
        fewest, most = max(len(self.causes), 1), len(self.causes) + min(_ROUNDS * MOST_NEW, len(chosen))
        high = sum(each.max_tokens for each in sized) + most * tokens
        low = sum(each.min_tokens for each in sized[:first]) + fewest * tokens
        low_cost = sum(each.min_cost or 0.0 for each in sized[:first]) + fewest * cost
        high_cost = sum(each.max_cost or 0.0 for each in sized) + most * cost
        usual_questions = len(self.causes) + min(MOST_NEW, first)
        usual = sum(each.usual_tokens for each in sized) + usual_questions * tokens
        usual_cost = sum(each.usual_cost or 0.0 for each in sized) + usual_questions * cost
        if settings.max_tokens is not None:
            high = min(high, settings.max_tokens)
        if settings.max_cost is not None:
            high_cost = min(high_cost, settings.max_cost)
        is_priced = all(each.cost is not None for each in judged)
        return CausesEstimate(
            investigated=len(chosen),
            judged=len(self.verdicts.sample),
            min_tokens=low,
            max_tokens=high,
            min_cost=low_cost if is_priced else None,
            max_cost=high_cost if is_priced else None,
            usual_tokens=usual,
            usual_cost=usual_cost if is_priced else None,
        )

    def _labels(self, number: int) -> Labels | None:
        return self._runs.labels(number) if self._options.use_grader else None

    def _refuse_large_sweeps(self) -> None:
        with self._stages.client() as client:
            if not has_budget(client):
                chosen = map(self._runs.run, self._suspects[: _ROUNDS * _MOST_IN_A_ROUND])
                refuse_large_sweeps((likely_sweep(run, client.window) for run in chosen), client)

    def _to_investigate(self, is_last: bool) -> list[int]:
        """At first only half, as a behaviour is tested on the runs that did not suggest it."""
        shown = [self.verdicts.shown(cause.id) for cause in self.causes]
        left = [n for n in self._suspects if n not in self._investigated and not any(s[n] for s in shown)]
        return (left[::2] if self._is_contrasted and not is_last else left)[:_MOST_IN_A_ROUND]

    def _propose(self, chosen: list[int]) -> list[KnownCause]:
        stages, runs = self._stages, self._runs
        work, use_grader = partial(_investigate, options=self._options), self._options.use_grader
        results: dict[int, Investigation] = stages.each(
            chosen, work, _SHARE_FOR_INVESTIGATING, with_labels=use_grader
        )
        self._investigated |= {number: results.get(number) for number in chosen}
        faults = [
            each.faults[0]
            for each in results.values()
            if each.status == "attributed" and not _is_outside(each)
        ]
        if not faults or stages.has_provider_failed:
            return []
        sources = tuple(sorted({runs.entry(number).fingerprint for number in chosen}))
        try:
            with stages.client() as client:
                found = group_faults(faults, self.causes, sources, client, stages.usage, runs.mask)
        except ProviderError as error:
            runs.errors.append(
                LostRun(runs.shown_info(chosen[0]).path, None, "provider", runs.mask(str(error)))
            )
            found = Unusable("The provider failed.")
        if isinstance(found, Unusable):
            self._problem = f"The faults could not be grouped. {found.problem}"
            return []
        return found

    def _described(self, cause: KnownCause) -> Behaviour:
        runs, found = self._runs, self.verdicts.found_in(cause.id)
        runs.found_in[cause.id] = found
        shown, decided = found.runs, self.verdicts.decided(cause.id)
        examples = [found.example(number) for number in example_runs(runs, shown)]
        failed, passed, unlabelled = counts(runs, shown, decided)
        p, doubt = self._tested(cause, shown, decided) if self._is_contrasted else (None, None)
        if not examples:
            doubt = "the judge saw it in no failed run"
        elif doubt and failed.share <= passed.share:
            doubt = "as common in passing runs"
        return Behaviour(
            cause.id,
            cause.name,
            "model",
            failed,
            passed,
            unlabelled,
            p,
            tuple(examples),
            cause.fix,
            cause.rule,
            question=cause.question,
            undecided=len(self.verdicts.sample) - int(decided.sum()),
            doubt=doubt,
            proposed_from=cause.proposed_from,
            check=None if doubt else Check(cause.name, question=cause.question or "").to_table(),
        )

    def _tested(self, cause: KnownCause, shown: Flags, decided: Flags) -> tuple[float, str | None]:
        runs, among = self._runs, decided.copy()
        among[[n for n in self._suspects if runs.entry(n).fingerprint in cause.proposed_from]] = False
        onsets = shown * band_of(self.verdicts.steps(cause.id))
        _, p = contrast(np.array([onsets]), Design.of(among, runs.failed, runs.tasks, runs.steps))
        adjusted = min(1.0, float(p[0]) * len(self.causes))
        return adjusted, None if adjusted <= LEVEL else "too few runs besides those that suggested it"


def _investigate(
    run: Run, labels: Labels | None = None, *, options: engine.InvestigationSettings, client: Client
) -> Investigation:
    return engine.investigate(run, options, client, labels)


def _is_outside(result: Investigation) -> bool:
    return result.status != "inconclusive" and result.party not in (None, Party.AGENT)
