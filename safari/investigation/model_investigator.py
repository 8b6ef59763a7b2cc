"""Investigating with a model: the grader's output first, then a sweep if the run needs one, then the loop."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Fault, RuledOut
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.detectors.registry import title_of
from safari.investigation.answer import Conclusion
from safari.investigation.attribution import AttributionAssignment
from safari.investigation.diagnosis import diagnose, diagnosis_request
from safari.investigation.estimating import estimate_of
from safari.investigation.examples import choose_examples
from safari.investigation.grading import verdict
from safari.investigation.investigator import InvestigationSettings, Investigator
from safari.investigation.result import Coverage, Estimate, Investigation
from safari.investigation.side_calls import SideCalls
from safari.investigation.sweep import Plan, Sweep
from safari.investigation.sweep_budget import has_budget, sweep_allowance, tokens_and_price
from safari.investigation.voting import vote
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, Tokens
from safari.loop.loop import Loop, Unfinished, blank_request, progress
from safari.loop.transcript import Transcript
from safari.loop.window import Window, affordable, spare_tokens
from safari.text.excerpts import one_line
from safari.toolbox.memory import Memory, ranges, spell_ranges
from safari.toolbox.memory_file import MemoryFile
from safari.toolbox.opening import Lead, Opening
from safari.trajectory import Labels, Run

_MOST_EXAMPLE_TOKENS = 16_000
_FILLER_CONFIDENCE = 0.02  # of a step that the model left out of its answer
_CLEARED_THOUGH_FAILED = (
    "the run is recorded as failed, so the model has missed a fault, or the record is wrong"
)


class ModelInvestigator(Investigator):
    _steps_ranked = 40  # the offline ranking decides which pieces are swept first

    def __init__(
        self, run: Run, options: InvestigationSettings, labels: Labels, client: Client, calls: SideCalls
    ) -> None:
        super().__init__(run, options, labels)
        self._client, self._calls = client, calls
        self._sweeper = client.with_model(options.sweep_model) if options.sweep_model else client
        self._swept: Memory | None = None  # all samples share one sweep
        if run.log_path and not self.view.run.task:
            self.warnings.append(f"{run.path}: the trial's files do not state its task: give it with --task")

    def estimate(self) -> Estimate:
        loop, _ = self._prepare(self._stored_memory())
        plan = self._plan(self._sweep_for(loop), loop) if loop.conversation.shows == "part" else Plan()
        client = self._client
        before = client.size(diagnosis_request(self._opening, client)) if self._is_diagnosed else 0
        return estimate_of(
            loop, plan, self._sweeper, before=before, samples=self.options.samples, run_tokens=self.run_tokens
        )

    def with_model(self) -> Investigation:
        """Each sample starts from the stored memory, and sees nothing of the others."""
        memory = self._stored_memory()
        # A window that is too small is refused before anything is paid for.
        Window.of(self._client, blank_request(self._assignment()))
        if self._is_diagnosed:
            progress.info("reading the grader's output")
            with suppress(BudgetSpent):  # which the loop then reports
                ask = partial(self._calls.ask, self._client, "diagnose")
                self._opening.diagnosis = diagnose(self._opening, self._client, ask)
        samples = [self._sample(deepcopy(memory), number) for number in range(self.options.samples)]
        return vote(samples, self.options.top)

    @property
    def _is_diagnosed(self) -> bool:
        return bool(self.view.grader_output) and not self._labels.passed

    def _stored_memory(self) -> Memory:
        if self.options.memory is None:
            return Memory()
        file, run = MemoryFile(self.options.memory), self.view.run
        stored = file.load(run, self.options.mask)
        if stored is None and file.holds_another_version_of(run):
            self.warnings.append(
                f"{run.path} has changed since {file.path} was saved: the memory starts anew"
            )
        return stored or Memory()

    def _assignment(self) -> AttributionAssignment:
        return AttributionAssignment(self._opening, self.options.top, self._examples[0])

    def _prepare(
        self, memory: Memory, transcript: Transcript | None = None, sample: int = 0
    ) -> tuple[Loop[Conclusion], AttributionAssignment]:
        options = self.options
        file = MemoryFile(options.memory) if options.memory and not sample else None
        assignment = self._assignment()
        loop = Loop(
            assignment,
            self.view,
            self._client,
            self._calls.usage,
            max_turns=options.max_turns,
            memory=memory,
            transcript=transcript,
            after_turn=lambda: file.save(self.view.run, memory) if file else None,
            survey=self._fill_memory,
            sample=sample,
        )
        return loop, assignment

    def _sample(self, memory: Memory, number: int) -> Investigation:
        if self.options.samples > 1:
            progress.info("sample %d of %d", number + 1, self.options.samples)
        path, ending = self.options.transcript, None
        transcript = Transcript(path, self.view.run, self._client.settings.model) if path else None
        try:
            self._calls.write_to(transcript)
            result = self._run_loop(*self._prepare(memory, transcript, number))
            ending = {"status": result.status, "reason": result.reason, "faults": result.faults}
            return result
        finally:
            if transcript:
                self._calls.write_to(transcript)
                transcript.finish(ending)

    def _sweep_for(self, loop: Loop[Conclusion]) -> Sweep:
        window = loop.window.size if self._sweeper is self._client else None
        return Sweep(self._opening, self._sweeper, self._calls, window)

    def _plan(self, sweep: Sweep, loop: Loop[Conclusion]) -> Plan:
        chances = {fault.step: fault.confidence for fault in self.ranking.suspects}
        chances |= {finding.step: 1.0 for finding in self.findings}
        allowance = sweep_allowance(self._sweeper, self._calls.usage)
        return sweep.plan(loop.memory.unseen(self.view.run.scope), chances, allowance)

    def _fill_memory(self, loop: Loop[Conclusion]) -> None:
        if self._swept is None:
            sweep = self._sweep_for(loop)
            plan = self._plan(sweep, loop)
            self._swept = sweep.read(
                plan, lambda notes: self._client.count(notes) <= loop.window.first_memory
            )
            self._calls.write_to(loop.transcript)
            self._warn_of_unseen(plan, self._swept, sweep.failure)
        loop.memory.add(self._swept)

    def _warn_of_unseen(self, plan: Plan, swept: Memory, failure: str | None) -> None:
        if plan.left:
            steps = one_line(spell_ranges(step for piece in plan.left for step in piece.steps), 120)
            remedy = "raise the budget" if has_budget(self._client) else "give --max-tokens or --max-cost"
            self.warnings.append(
                f"the sweep read the likeliest {len(plan.chosen):,} of {len(plan.chosen) + len(plan.left):,} "
                f"pieces, and left steps {steps}. The rest would take "
                f"{tokens_and_price(self._sweeper, plan.tokens_left)}: {remedy}"
            )
        if failed := swept.unseen(step for piece in plan.chosen for step in piece.steps):
            steps = one_line(spell_ranges(failed), 120)
            self.warnings.append(f"the sweep could not read steps {steps}: {failure}")

    @cached_property
    def _opening(self) -> Opening:
        options, found, outcome = self.options, self.divergence, self._known_outcome
        expected = options.expected or outcome.expected_answer
        return Opening(
            self.view,
            expected=expected or "",
            findings=[_lead(finding) for finding in self.findings],
            changes=self.work.in_words() if self.work else (),
            divergence=(found.step, found.failed_did, found.passing_did)
            if found and found.step is not None
            else None,
            verdict=self.view.mask.knowing_text(outcome.grader_log)(verdict(outcome)),
            ask=options.ask or "",
        )

    @cached_property
    def _examples(self) -> tuple[str, int]:
        """Their text and number. Every turn sends them, so they take at most a third of the spare room."""
        if not self.options.examples:
            return "", 0
        client = self._client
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
        ending, memory = loop.run(), loop.memory
        if warning := loop.conversation.overflow_warning:
            self.warnings.append(warning)
        if isinstance(ending, Unfinished):
            ending = assignment.last_resort() or ending
        faults = assignment.best_lead(memory) if isinstance(ending, Unfinished) else ending.faults
        cleared = set(self.view.between(None, None)) - {fault.step for fault in faults}
        result = self._result(
            "inconclusive",
            "llm",
            self._coverage(loop),
            model=loop.client.settings.model,
            faults=faults,
            ruled_out=tuple(
                RuledOut(note.step, note.text) for note in memory.ruled_out if note.step in cleared
            ),
            diagnosis=self._opening.diagnosis or None,
            memory=memory,
            usage=loop.usage,
            samples=1,
            examples=self._examples[1],
        )
        if isinstance(ending, Unfinished):
            return replace(result, reason=ending.reason)
        return self._concluded(result, ending, assignment.hypotheses(memory))

    def _coverage(self, loop: Loop[Conclusion]) -> Coverage:
        memory, turns = loop.memory, self.view.turns()
        read = memory.read | memory.partly_read
        return Coverage(
            steps=self.view.last + 1,
            steps_read=len(read),
            ranges=ranges(read),
            searches=len(memory.searches),
            turns=len(turns),
            turns_shown=len(turns) - len(memory.unseen(turns)),
            model_turns=loop.conversation.turns,
        )

    def _concluded(self, result: Investigation, answer: Conclusion, hypotheses: list[Fault]) -> Investigation:
        result = replace(
            result,
            party=answer.party,
            claims=answer.claims,
            comparison=answer.comparison,
            warnings=(*result.warnings, *answer.warnings),
        )
        if self.options.ask:
            summary = answer.faults[0].summary if answer.faults else "No fault was found."
            result = replace(result, answer=answer.words or summary)
        if answer.clears_the_agent:
            proof: tuple[Evidence | GraderEvidence, ...] = (*answer.evidence, *answer.grader_evidence)
            return replace(result, status="not_the_agent", reason=answer.words or None, party_evidence=proof)
        if not answer.faults:
            if self._known_outcome.passed is False:
                result = replace(result, warnings=(*result.warnings, _CLEARED_THOUGH_FAILED))
            return replace(result, status="no_fault", evidence=answer.evidence)
        faults = self._filled_up(result, hypotheses)
        return replace(result, status="attributed", faults=faults, evidence=answer.evidence)

    def _filled_up(self, result: Investigation, hypotheses: list[Fault]) -> tuple[Fault, ...]:
        """Where the model ranks too few steps, its other hypotheses follow, and then the offline ranking."""
        faults = {fault.step: fault for fault in result.faults}
        cleared = {one.step for one in result.ruled_out}
        confidence = min(_FILLER_CONFIDENCE, result.faults[-1].confidence)
        for other in (*hypotheses, *self.ranking.suspects):
            if other.step not in cleared:
                faults.setdefault(other.step, replace(other, confidence=confidence))
        return tuple(faults.values())[: self.options.top]


def _lead(finding: Finding) -> Lead:
    side = "" if finding.party in (None, Party.AGENT) else f" (the {finding.party}'s)"
    return Lead(finding.step, f"{title_of(finding.kind)}{side}. {finding.summary}")
