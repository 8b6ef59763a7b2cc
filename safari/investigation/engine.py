"""Investigating one run: with a model through the tool loop, or else with the offline ranker."""

import logging
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from safari.errors import InputError, UsageError
from safari.investigation.attribution import MOST_CLAIMS, AttributionAssignment, Conclusion
from safari.investigation.causes import Cause
from safari.investigation.comparison import compare
from safari.investigation.examples import Example, choose_examples
from safari.investigation.grading import grader_record
from safari.investigation.result import Coverage, Estimate, Investigation
from safari.investigation.voting import vote
from safari.llm.client import Client
from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.loop.loop import Loop, Unfinished, blank_request, progress
from safari.loop.transcript import Transcript
from safari.loop.window import affordable, spare_tokens
from safari.masking import masker
from safari.ranking.faults import Ranking, RuledOut
from safari.ranking.ranking import rank
from safari.readers.passing_runs import PassingRuns
from safari.toolbox.memory import Memory, ranges
from safari.toolbox.memory_file import MemoryFile
from safari.toolbox.opening import Lead, Opening
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun, Labels, Run

_LEADS = 3
_USUAL_REPLY, _USUAL_EVALUATION = 400, Tokens(input=1200, output=80)
_LARGEST_COMPARISON = 7000  # tokens, with the check of a rival that it prefers
_MOST_EXAMPLE_TOKENS = 16_000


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
    samples: int = 1
    examples: tuple[Example, ...] = ()
    use_grader: bool = False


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
    run: Run,
    options: InvestigationOptions = _DEFAULTS,
    client: Client | None = None,
    labels: Labels | None = None,
) -> Investigation:
    """Of `labels`, the task's id keeps its own trials out of the examples. The rest needs `use_grader`."""
    investigator = _Investigator(run, options, labels or Labels())
    result = investigator.offline() if client is None else investigator.with_model(client)
    if options.baseline is None or result.status != "attributed":
        return result
    return replace(result, is_new=result.cause not in options.baseline)


def estimate(
    run: Run, options: InvestigationOptions, client: Client, labels: Labels | None = None
) -> Estimate:
    """Size up an investigation without calling the model."""
    investigator = _Investigator(run, options, labels or Labels())
    loop, _ = investigator.prepare(client, investigator.stored_memory(), Usage())
    window, first = loop.window, client.size(loop.first_request())
    least = Tokens(first + _USUAL_EVALUATION.input, _USUAL_REPLY + _USUAL_EVALUATION.output)
    growth = window.one_result + window.reply
    prompts = sum(min(first + turn * growth, window.prompt) for turn in range(options.max_turns))
    checks = MOST_CLAIMS * _USUAL_EVALUATION.input + _LARGEST_COMPARISON
    most = Tokens(prompts + checks, options.max_turns * window.reply)
    least, most = (Tokens(one.input * options.samples, one.output * options.samples) for one in (least, most))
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
    def __init__(self, run: Run, options: InvestigationOptions, labels: Labels) -> None:
        if not run.steps:
            raise InputError(f"{run.path}: run {run.id} has no steps")
        self.options, self._run, self._labels = options, run, labels
        self._examples: tuple[str, int] | None = None  # their text and their number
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

    def stored_memory(self) -> Memory:
        if self.options.memory is None:
            return Memory()
        file, run = MemoryFile(self.options.memory), self.view.run
        stored = file.load(run, self.options.redact)
        if stored is None and file.holds_another_version_of(run):
            self.warnings.append(
                f"{run.path} has changed since {file.path} was saved: the memory starts anew"
            )
        return stored or Memory()

    def prepare(
        self,
        client: Client,
        memory: Memory,
        usage: Usage,
        transcript: Transcript | None = None,
        sample: int = 0,
    ) -> tuple[Loop[Conclusion], AttributionAssignment]:
        options = self.options
        file = MemoryFile(options.memory) if options.memory and not sample else None
        self._examples = self._examples or self._choose_examples(client)
        assignment = AttributionAssignment(self._opening, options.top, self._examples[0])
        loop = Loop(
            assignment,
            self.view,
            client,
            usage,
            max_turns=options.max_turns,
            memory=memory,
            transcript=transcript,
            after_turn=lambda: file.save(self.view.run, memory) if file else None,
            sample=sample,
        )
        return loop, assignment

    def with_model(self, client: Client) -> Investigation:
        """Each sample starts from the stored memory, and sees nothing of the others."""
        memory, usage, count = self.stored_memory(), Usage(), self.options.samples
        return vote(
            [self._sample(client, deepcopy(memory), usage, n) for n in range(count)], self.options.top
        )

    def _sample(self, client: Client, memory: Memory, usage: Usage, number: int) -> Investigation:
        if self.options.samples > 1:
            progress.info("sample %d of %d", number + 1, self.options.samples)
        path, ending = self.options.transcript, None
        transcript = Transcript(path, self.view.run, client.settings.model) if path else None
        try:
            result = self._run_loop(*self.prepare(client, memory, usage, transcript, number))
            ending = {"status": result.status, "reason": result.reason, "faults": result.faults}
            return result
        finally:
            if transcript:
                transcript.finish(ending)

    @cached_property
    def _opening(self) -> Opening:
        expected, record, found = self.options.expected, "", self.divergence
        if self.options.use_grader:
            expected, record = expected or self._labels.expected_answer, grader_record(self._labels)
            if not (record or self._labels.expected_answer):
                self.warnings.append(f"--use-grader: no grader's record was found for run {self._run.id}")
        findings = [Lead(one.step, f"{one.title}. {one.summary}") for one in self._leads.findings]
        guesses = [fault.step for fault in self._leads.suspects if fault.basis != "finding"]
        sides = (
            (found.step, found.failed_did, found.passing_did) if found and found.step is not None else None
        )
        return Opening(self.view, self.view.run.task, expected, findings, guesses, sides, record)

    def _choose_examples(self, client: Client) -> tuple[str, int]:
        """Every turn sends them again, so they take at most a third of the window's spare room."""
        if not self.options.examples:
            return "", 0
        spare = spare_tokens(client, blank_request(AttributionAssignment(self._opening, 1, " ")))
        budget = affordable(client, Tokens(input=1_000_000)) / self.options.samples
        tokens = int(min(spare / 3, budget / 10, _MOST_EXAMPLE_TOKENS))
        text, count = choose_examples(self.options.examples, self._run, self._labels, tokens, client.count)
        if not count:
            self.warnings.append(
                "no example was shown: each is of this run's task, or too long for the window"
            )
        return self.view.mask(text), count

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
            samples=1,
            examples=self._examples[1] if self._examples else 0,
            warnings=tuple(self.warnings),
        )
        if isinstance(ending, Unfinished):
            return replace(result, reason=ending.reason)
        result = replace(result, evidence=ending.evidence, claims=ending.claims, comparison=ending.comparison)
        warnings = (*result.warnings, *ending.warnings)
        return replace(result, status="attributed" if faults else "no_fault", warnings=warnings)

    @cached_property
    def _leads(self) -> Ranking:
        return self._rank(_LEADS)

    def _rank(self, top: int) -> Ranking:
        return rank(self.view.run, top=top, mask=self.view.mask, parted_at=self.diverged_at)
