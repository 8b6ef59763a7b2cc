"""Investigating with a model, through the tool loop."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property

from safari.answers.faults import Ranking, RuledOut
from safari.detectors.registry import title_of
from safari.investigation.attribution import MOST_CLAIMS, AttributionAssignment, Conclusion
from safari.investigation.examples import choose_examples
from safari.investigation.grading import grader_record
from safari.investigation.investigator import Investigator
from safari.investigation.result import Coverage, Estimate, Investigation
from safari.investigation.voting import vote
from safari.llm.client import Client
from safari.llm.messages import Tokens
from safari.llm.usage import Usage
from safari.loop.loop import Loop, Unfinished, blank_request, progress
from safari.loop.transcript import Transcript
from safari.loop.window import affordable, spare_tokens
from safari.toolbox.memory import Memory, ranges
from safari.toolbox.memory_file import MemoryFile
from safari.toolbox.opening import Lead, Opening

_LEADS = 3
_USUAL_REPLY, _USUAL_EVALUATION = 400, Tokens(input=1200, output=80)
_LARGEST_COMPARISON = 7000  # tokens, with the check of a rival that it prefers
_MOST_EXAMPLE_TOKENS = 16_000


class ModelInvestigator(Investigator):
    _examples: tuple[str, int] | None = None  # their text and their number

    def estimate(self, client: Client) -> Estimate:
        loop, _ = self.prepare(client, self.stored_memory(), Usage())
        window, first = loop.window, client.size(loop.first_request())
        least = Tokens(first + _USUAL_EVALUATION.input, _USUAL_REPLY + _USUAL_EVALUATION.output)
        growth = window.one_result + window.reply
        prompts = sum(min(first + turn * growth, window.prompt) for turn in range(self.options.max_turns))
        checks = MOST_CLAIMS * _USUAL_EVALUATION.input + _LARGEST_COMPARISON
        most = Tokens(prompts + checks, self.options.max_turns * window.reply)
        least, most = (
            Tokens(one.input * self.options.samples, one.output * self.options.samples)
            for one in (least, most)
        )
        settings, highest = client.settings, client.price(most)
        return Estimate(
            model=settings.model,
            context_window=client.window,
            run_tokens=self.run_tokens,
            fits_window=loop.conversation.holds_whole_run,
            min_tokens=least.input + least.output,
            max_tokens=int(min(most.input + most.output, affordable(client, Tokens(input=1_000_000)))),
            min_cost=client.price(least),
            max_cost=highest if settings.max_cost is None else min(highest or 0.0, settings.max_cost),
        )

    def stored_memory(self) -> Memory:
        if self.options.memory is None:
            return Memory()
        file, run = MemoryFile(self.options.memory), self.view.run
        stored = file.load(run, self.options.mask)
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
        findings = [Lead(one.step, f"{title_of(one.kind)}. {one.summary}") for one in self._leads.findings]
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
        ending, memory = loop.run(), loop.memory
        if warning := loop.conversation.overflow_warning:
            self.warnings.append(warning)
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
