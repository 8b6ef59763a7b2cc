"""One run made ready to investigate, and the answer that needs no model."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from safari.answers.faults import Ranking
from safari.answers.findings import Finding
from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.work import CallList, Work, work_of
from safari.detectors.outcome import outcome_findings, party_of
from safari.detectors.scan import Scanner, scan
from safari.errors import InputError
from safari.investigation.causes import Cause
from safari.investigation.comparison import compare
from safari.investigation.examples import Example
from safari.investigation.grading import grader_output
from safari.investigation.result import Coverage, Investigation
from safari.masking import DEFAULT_MASK, Mask
from safari.ranking.ranking import rank
from safari.readers.passing_runs import PassingRuns
from safari.toolbox.view import RunView
from safari.trajectory import Labels, Run


@dataclass(frozen=True)
class InvestigationSettings:
    task: str | None = None
    expected: str | None = None
    top: int = 3
    max_turns: int = 30
    mask: Mask = DEFAULT_MASK
    against: Run | PassingRuns | None = None
    memory: Path | None = None
    transcript: Path | None = None
    baseline: frozenset[Cause] | None = None
    samples: int = 1
    examples: tuple[Example, ...] = ()
    use_grader: bool = False
    ask: str | None = None
    sweep_model: str | None = None


class Investigator:
    _steps_ranked = 1  # at least

    def __init__(self, run: Run, options: InvestigationSettings, labels: Labels) -> None:
        if not run.steps:
            raise InputError(f"{run.path}: run {run.id} has no steps")
        self.options, self._run, self._labels = options, run, labels
        self.run_tokens = sum(len(step.text) for step in run.steps) // 4
        self.warnings: list[str] = []
        passing = options.against
        if isinstance(pool := passing, PassingRuns) and (passing := pool.of(run)) is None:
            self.warnings.append(f"run {run.id} is not compared: {pool.path} has no passing run to match")
        mask = options.mask.knowing(run, *([passing] if isinstance(passing, Run) else []))
        graded = grader_output(labels) if options.use_grader else ""
        self.view = RunView(replace(run, task=options.task) if options.task else run, mask, graded)
        self.divergence = (
            compare(self.view, RunView(passing, self.view.mask)) if isinstance(passing, Run) else None
        )

    def offline(self) -> Investigation:
        ranking, steps = self.ranking, self.view.last + 1
        coverage = Coverage(steps, steps, [[0, self.view.last]], turns=len(self.view.turns()))
        result = self._result("inconclusive", "offline", coverage)
        result = replace(result, party=party_of(self.findings, self._known_outcome))
        if self._run.is_lost:
            return replace(result, reason="the trial left no log to investigate")
        if not ranking.suspects:
            return replace(result, reason="no step holds anything to rank")
        return replace(result, status="suspects", faults=ranking.suspects, ruled_out=ranking.ruled_out)

    @cached_property
    def _scanned(self) -> tuple[Scanner, list[AnsweredCall]]:
        """One pass over the run serves the findings, the ranking and the work."""
        calls: list[AnsweredCall] = []
        return scan(self.view.run, partial(CallList, found=calls)), calls

    @cached_property
    def ranking(self) -> Ranking:
        top = max(self.options.top, self._steps_ranked)
        parted_at = self.divergence.step if self.divergence else None
        return rank(
            self.view.run, top=top, mask=self.view.mask, parted_at=parted_at, scanner=self._scanned[0]
        )

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.ranking.findings, *outcome_findings(self._run, self._known_outcome, self.view.mask))

    @property
    def _known_outcome(self) -> Labels:
        return self._labels if self.options.use_grader else Labels()

    @cached_property
    def work(self) -> Work | None:
        return work_of(self.view.run, self.view.mask, self._scanned[1])

    @property
    def _result(self) -> partial[Investigation]:
        """Makes a result, with what every result of this run holds."""
        request = self._run.request
        return partial(
            Investigation,
            run_tokens=self.run_tokens,
            against=self.divergence,
            redacted=self.options.mask.is_on,
            findings=self.findings,
            work=self.work,
            request=request and replace(request, text=self.view.mask(request.text)),
            warnings=tuple(self.warnings),
        )
