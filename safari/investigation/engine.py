"""Investigating one run: with a model through the tool loop, or else with the offline ranker."""

from dataclasses import dataclass, replace
from pathlib import Path

from safari.errors import InputError
from safari.investigation.attribution import MOST_CLAIMS, AttributionAssignment, Conclusion
from safari.investigation.causes import Cause
from safari.investigation.comparison import Divergence, compare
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
from safari.toolbox.opening import Opening
from safari.toolbox.view import RunView
from safari.trajectory import Run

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


def investigate(
    run: Run, options: InvestigationOptions = _DEFAULTS, client: Client | None = None
) -> Investigation:
    case = _Investigator(run, options)
    result = case.offline() if client is None else case.with_model(client)
    if options.baseline is None or result.status != "attributed":
        return result
    return replace(result, is_new=result.cause not in options.baseline)


def estimate(run: Run, options: InvestigationOptions, client: Client) -> Estimate:
    """Size up an investigation without calling the model."""
    case = _Investigator(run, options)
    loop, _ = case.prepare(client)
    window, first = loop.window, client.size(loop.first_request())
    least = Tokens(first + _USUAL_EVALUATION.input, _USUAL_REPLY + _USUAL_EVALUATION.output)
    growth = window.one_result + window.reply
    prompts = sum(min(first + turn * growth, window.prompt) for turn in range(options.max_turns))
    most = Tokens(prompts + MOST_CLAIMS * _USUAL_EVALUATION.input, options.max_turns * window.reply)
    settings, highest = client.settings, client.price(most)
    return Estimate(
        model=settings.model,
        context_window=client.window,
        run_tokens=case.run_tokens,
        fits_window=loop.handed_whole,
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
        self.view = RunView(replace(run, task=options.task or run.task), masker(options.redact))
        self.run_tokens = sum(len(step.text) for step in run.steps) // 4
        self.warnings: list[str] = []
        self.parting: Divergence | None = None
        if passing := self._passing(run):
            self.parting = compare(self.view, RunView(passing, self.view.mask))

    def _passing(self, run: Run) -> Run | None:
        against = self.options.against
        if not isinstance(against, PassingRuns):
            return against
        if (passing := against.of(run)) is None:
            self.warnings.append(f"run {run.id} is not compared: {against.path} has no passing run to match")
        return passing

    def offline(self) -> Investigation:
        ranking, steps = self._rank(self.options.top), self.view.last + 1
        result = self._result(Coverage(steps, steps, [[0, self.view.last]]))
        if not ranking.suspects:
            return replace(result, reason="no step holds anything to rank")
        return replace(result, status="suspects", faults=ranking.suspects, ruled_out=ranking.ruled_out)

    def prepare(self, client: Client) -> tuple[Loop[Conclusion], AttributionAssignment]:
        options, run = self.options, self.view.run
        file = MemoryFile(options.memory) if options.memory else None
        stored = file.load(run, options.redact) if file else None
        if file and stored is None and file.holds_another_version_of(run):
            self.warnings.append(
                f"{run.path} has changed since {file.path} was saved: the memory starts anew"
            )
        memory = stored or Memory()
        leads = self._rank(_LEADS).suspects
        attribution = AttributionAssignment(
            Opening(self.view, run.task, options.expected, leads, self.parting), options.top
        )
        loop = Loop(
            attribution,
            self.view,
            client,
            Usage(),
            max_turns=options.max_turns,
            memory=memory,
            transcript=Transcript(options.transcript, run) if options.transcript else None,
            after_turn=lambda: file.save(run, memory) if file else None,
        )
        return loop, attribution

    def with_model(self, client: Client) -> Investigation:
        loop, attribution = self.prepare(client)
        ending, memory = loop.run(), loop.memory
        if loop.window.size < client.window:
            self.warnings.append(
                f"the provider refused a request as too long: went on at {loop.window.size:,} tokens"
            )
        read = memory.read | memory.partly_read
        coverage = Coverage(self.view.last + 1, len(read), ranges(read), len(memory.searches), loop.turns)
        faults = attribution.best_lead(memory) if isinstance(ending, Unfinished) else ending.faults
        cleared = set(self.view.between(None, None)) - {fault.step for fault in faults}
        ruled_out = [
            RuledOut(n.step, n.text) for n in memory.ruled_out if n.step is not None and n.step in cleared
        ]
        result = replace(
            self._result(coverage),
            engine="llm",
            model=client.settings.model,
            faults=faults,
            ruled_out=tuple(ruled_out),
            memory=memory,
            usage=loop.usage,
        )
        if isinstance(ending, Unfinished):
            return replace(result, reason=ending.reason)
        result = replace(result, evidence=ending.evidence, claims=ending.claims)
        return replace(result, status="attributed" if faults else "no_fault")

    def _rank(self, top: int) -> Ranking:
        parted_at = self.parting.step if self.parting else None
        return rank(self.view.run, top=top, mask=self.view.mask, parted_at=parted_at)

    def _result(self, coverage: Coverage) -> Investigation:
        return Investigation(
            status="inconclusive",
            engine="offline",
            coverage=coverage,
            run_tokens=self.run_tokens,
            against=self.parting,
            redacted=self.options.redact,
            warnings=tuple(self.warnings),
        )
