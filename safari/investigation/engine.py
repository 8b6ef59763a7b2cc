"""Investigating one run: with a model through the tool loop, or else with the offline ranker."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from safari.errors import InputError, UsageError
from safari.investigation.attribution import MOST_CLAIMS, AttributionAssignment, Conclusion
from safari.investigation.causes import Cause
from safari.investigation.comparison import compare
from safari.investigation.result import Coverage, Estimate, Investigation
from safari.llm.client import Client
from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.loop.loop import Loop, Unfinished
from safari.loop.transcript import Transcript
from safari.loop.window import affordable
from safari.masking import masker
from safari.ranking.faults import Ranking, RuledOut
from safari.ranking.ranking import rank
from safari.readers.passing_runs import PassingRuns
from safari.toolbox.memory import Memory, ranges
from safari.toolbox.memory_file import MemoryFile
from safari.toolbox.opening import Lead, Opening
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun, Run

_LEADS = 3
_USUAL_REPLY, _USUAL_EVALUATION = 400, Tokens(input=1200, output=80)


@dataclass(frozen=True)
class InvestigationOptions:
    task: str | None = None
    expected: str | None = None
    top: int = 3
    max_turns: int = 30
    redact: bool = True
    against: Run | PassingRuns | None = None
    memory: Path | None = None
    transcript: Path | None = None
    baseline: frozenset[Cause] | None = None


_DEFAULTS = InvestigationOptions()


def choose_passing(runs: Iterator[LabelledRun], path: str) -> Run | PassingRuns:
    """What to compare with, of the runs read from `path`: the only one, or a passing one for each task."""
    first, second = next(runs), next(runs, None)
    if second is None:
        if first.labels.passed is False:
            message = "--against takes a passing run, but run %s is labelled as failed"
            logging.getLogger("safari").warning(message, first.run.id)
        return first.run
    if not (passing := PassingRuns.among(chain([first, second], runs), path)):
        raise UsageError(f"{path} holds no passing run with a task to match: name one with --against-run ID")
    return passing


def investigate(
    run: Run, options: InvestigationOptions = _DEFAULTS, client: Client | None = None
) -> Investigation:
    investigator = _Investigator(run, options)
    result = investigator.offline() if client is None else investigator.with_model(client)
    if options.baseline is None or result.status != "attributed":
        return result
    return replace(result, is_new=result.cause not in options.baseline)


def estimate(run: Run, options: InvestigationOptions, client: Client) -> Estimate:
    """Size up an investigation without calling the model."""
    investigator = _Investigator(run, options)
    loop, _ = investigator.prepare(client)
    window, first = loop.window, client.size(loop.first_request())
    least = Tokens(first + _USUAL_EVALUATION.input, _USUAL_REPLY + _USUAL_EVALUATION.output)
    growth = window.one_result + window.reply
    prompts = sum(min(first + turn * growth, window.prompt) for turn in range(options.max_turns))
    most = Tokens(prompts + MOST_CLAIMS * _USUAL_EVALUATION.input, options.max_turns * window.reply)
    settings, highest = client.settings, client.price(most)
    return Estimate(
        model=settings.model,
        context_window=client.window,
        run_tokens=investigator.run_tokens,
        fits_window=loop.conversation.holds_whole_run,
        min_tokens=least.input + least.output,
        max_tokens=int(min(most.input + most.output, affordable(client, Tokens(input=1_000_000)))),
        min_cost=client.price(least),
        max_cost=highest if settings.max_cost is None else min(highest or 0.0, settings.max_cost),
    )


class _Investigator:
    def __init__(self, run: Run, options: InvestigationOptions) -> None:
        if not run.steps:
            raise InputError(f"{run.path}: run {run.id} has no steps")
        self.options = options
        self.run_tokens = sum(len(step.text) for step in run.steps) // 4
        self.warnings: list[str] = []
        passing = options.against
        if isinstance(pool := passing, PassingRuns) and (passing := pool.of(run)) is None:
            self.warnings.append(f"run {run.id} is not compared: {pool.path} has no passing run to match")
        mask = masker(options.redact, run, *([passing] if isinstance(passing, Run) else []))
        self.view = RunView(replace(run, task=options.task or run.task), mask)
        self.divergence = (
            compare(self.view, RunView(passing, self.view.mask)) if isinstance(passing, Run) else None
        )
        self.diverged_at = self.divergence.step if self.divergence else None
        self._result = partial(
            Investigation, run_tokens=self.run_tokens, against=self.divergence, redacted=options.redact
        )

    def offline(self) -> Investigation:
        ranking, steps = self._rank(self.options.top), self.view.last + 1
        coverage = Coverage(steps, steps, [[0, self.view.last]])
        result = self._result("inconclusive", "offline", coverage, warnings=tuple(self.warnings))
        result = replace(result, findings=ranking.findings)
        if not ranking.suspects:
            return replace(result, reason="no step holds anything to rank")
        return replace(result, status="suspects", faults=ranking.suspects, ruled_out=ranking.ruled_out)

    def prepare(
        self, client: Client, transcript: Transcript | None = None
    ) -> tuple[Loop[Conclusion], AttributionAssignment]:
        options, run, found = self.options, self.view.run, self.divergence
        file = MemoryFile(options.memory) if options.memory else None
        stored = file.load(run, options.redact) if file else None
        if file and stored is None and file.holds_another_version_of(run):
            self.warnings.append(
                f"{run.path} has changed since {file.path} was saved: the memory starts anew"
            )
        memory = stored or Memory()
        findings = [Lead(one.step, f"{one.title}. {one.summary}") for one in self._leads.findings]
        guesses = [fault.step for fault in self._leads.suspects if fault.basis != "finding"]
        sides = (
            (found.step, found.failed_did, found.passing_did) if found and found.step is not None else None
        )
        assignment = AttributionAssignment(
            Opening(self.view, run.task, options.expected, findings, guesses, sides), options.top
        )
        loop = Loop(
            assignment,
            self.view,
            client,
            Usage(),
            max_turns=options.max_turns,
            memory=memory,
            transcript=transcript,
            after_turn=lambda: file.save(run, memory) if file else None,
        )
        return loop, assignment

    def with_model(self, client: Client) -> Investigation:
        path, ending = self.options.transcript, None
        transcript = Transcript(path, self.view.run, client.settings.model) if path else None
        try:
            result = self._run_loop(*self.prepare(client, transcript))
            ending = {"status": result.status, "reason": result.reason, "faults": result.faults}
            return result
        finally:
            if transcript:
                transcript.finish(ending)

    def _run_loop(self, loop: Loop[Conclusion], assignment: AttributionAssignment) -> Investigation:
        ending, memory, size = loop.run(), loop.memory, loop.window.size
        if size < loop.client.window:
            self.warnings.append(f"the provider refused a request as too long: went on at {size:,} tokens")
        read, turns = memory.read | memory.partly_read, loop.conversation.turns
        faults = assignment.best_lead(memory) if isinstance(ending, Unfinished) else ending.faults
        cleared = set(self.view.between(None, None)) - {fault.step for fault in faults}
        result = self._result(
            "inconclusive",
            "llm",
            Coverage(self.view.last + 1, len(read), ranges(read), len(memory.searches), turns),
            model=loop.client.settings.model,
            findings=self._leads.findings,
            faults=faults,
            ruled_out=tuple(
                RuledOut(note.step, note.text) for note in memory.ruled_out if note.step in cleared
            ),
            memory=memory,
            usage=loop.usage,
            warnings=tuple(self.warnings),
        )
        if isinstance(ending, Unfinished):
            return replace(result, reason=ending.reason)
        result = replace(result, evidence=ending.evidence, claims=ending.claims)
        return replace(result, status="attributed" if faults else "no_fault")

    @cached_property
    def _leads(self) -> Ranking:
        return self._rank(_LEADS)

    def _rank(self, top: int) -> Ranking:
        return rank(self.view.run, top=top, mask=self.view.mask, parted_at=self.diverged_at)
