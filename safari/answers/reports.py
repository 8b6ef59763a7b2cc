"""Saved reports of `investigate --json` and `replay --json`: their runs, and the steps that they rank."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from safari.answers.report_lines import read_report
from safari.answers.settled import Settled
from safari.errors import InputError
from safari.results import Count, RunInfo
from safari.trajectory import Run

# Confirmed by replay; a model's verified answer; shown by code; or only a place to look.
Basis = Literal["replay", "model", "finding", "guess"]
_SUREST_FIRST = ("replay", "model", "finding", "guess")
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class RankedStep:
    """Its words come from a file, so they are as untrusted as a log's."""

    step: int
    basis: Basis
    confidence: float | None = None  # from replay: how far the share of passes falls with the step kept
    summary: str = ""
    fix: str = ""


class SavedQuote(Struct):
    step: int  # unlike Evidence, with no bounds: a wrong number is a difference, and not bad input
    quote: str
    start: int
    end: int


class SavedPassage(Struct):
    """Of a step, or with no step, of the grader's output."""

    quote: str
    start: int
    end: int
    step: int | None = None


class SavedRule(Struct):
    quote: str
    start: int
    end: int


class SavedFault(Struct):
    step: int
    agent: str
    evidence: list[SavedQuote]
    rule: SavedRule | None = None
    confidence: float | None = None
    summary: str = ""
    fix: str = ""
    verified: bool = False
    basis: str | None = None  # the first reports have none, so all that they rank offline is a guess
    grader_evidence: tuple[SavedPassage, ...] = ()


class SavedFinding(Struct):
    step: int
    evidence: list[SavedQuote]
    kind: str = ""
    summary: str = ""
    fix: str = ""
    grader_evidence: tuple[SavedPassage, ...] = ()


class SavedResult(Struct):
    run: RunInfo
    status: str
    faults: list[SavedFault]
    evidence: tuple[SavedQuote, ...] = ()
    findings: tuple[SavedFinding, ...] = ()
    party_evidence: tuple[SavedPassage, ...] = ()
    settled: Settled | None = None

    def __post_init__(self) -> None:
        if None in (self.run.id, self.run.format):
            raise ValueError("its run has no id or no format")

    @property
    def step_quotes(self) -> list[SavedQuote]:
        quotes = [*self.evidence, *(quote for fault in self.faults for quote in fault.evidence)]
        others = [quote for finding in self.findings for quote in finding.evidence]
        others += [
            SavedQuote(p.step, p.quote, p.start, p.end) for p in self._passages() if p.step is not None
        ]
        return quotes + [quote for quote in others if quote not in quotes]

    @property
    def grader_quotes(self) -> list[SavedPassage]:
        distinct = {
            (each.quote, each.start, each.end): each for each in self._passages() if each.step is None
        }
        return list(distinct.values())

    def _passages(self) -> Iterator[SavedPassage]:
        yield from self.party_evidence
        for fault in self.faults:
            yield from fault.grader_evidence
        for finding in self.findings:
            yield from finding.grader_evidence


class Investigated(SavedResult):
    def ranked_steps(self) -> list[RankedStep]:
        return [
            RankedStep(fault.step, self._basis(fault), fault.confidence, fault.summary, fault.fix)
            for fault in self.faults
        ]

    def _basis(self, fault: SavedFault) -> Basis:
        if self.status == "attributed" and fault.verified and fault.basis != "guess":
            return "model"
        return "finding" if fault.basis == "finding" else "guess"


class _Tries(Struct):
    passed: Count
    total: Count


class _Confirmation(Struct):
    redo: _Tries
    keep: _Tries


class Replayed(SavedResult):
    faults: list[SavedFault] = field(default_factory=list)
    step: Count | None = None
    lead: Count | None = None
    confirmation: _Confirmation | None = None

    def ranked_steps(self) -> list[RankedStep]:
        if confirmed := self.confirmed_step():
            return [confirmed]
        return [] if self.lead is None else [RankedStep(self.lead, "guess")]

    def confirmed_step(self) -> RankedStep | None:
        if self.status != "confirmed" or self.step is None or self.confirmation is None:
            return None
        redo, keep = self.confirmation.redo, self.confirmation.keep
        if not (redo.total and keep.total):
            return None
        fall = redo.passed / redo.total - keep.passed / keep.total
        if not 0 < fall <= 1:
            return None
        summary = (
            f"{redo.passed} of {redo.total} tries pass with this step redone, "
            f"and {keep.passed} of {keep.total} with it kept."
        )
        return RankedStep(self.step, "replay", fall, summary)


Saved = tuple[Path, Investigated | Replayed]


class Reports:
    """Saved results. They are matched to a run by its file's hash and its id, so a log may have moved."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        self.without_result: list[tuple[RunInfo, str]] = []  # with its error, or why it was skipped
        self._saved: list[Saved] = []
        self._by_hash: dict[str | None, list[int]] = defaultdict(list)
        self._by_hash_and_id: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        self._by_path_and_id: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._used: set[Path] = set()
        for path in paths:
            results: Iterator[Investigated | Replayed]
            results = read_report(path, Investigated, Replayed, self.without_result)
            for saved in results:
                self._add(path, saved)

    def _add(self, path: Path, saved: Investigated | Replayed) -> None:
        info, number = saved.run, len(self._saved)
        self._saved.append((path, saved))
        self._by_hash[info.sha256].append(number)
        self._by_hash_and_id[info.sha256, info.id].append(number)
        for place in {os.path.realpath(folder / info.path) for folder in (Path(), path.parent)}:
            self._by_path_and_id[place, info.id].append(number)

    @property
    def runs(self) -> list[RunInfo]:
        """Each run that has a result, once, with its path as the report gives it."""
        return [self._saved[numbers[0]][1].run for numbers in self._by_hash_and_id.values()]

    def log_of(self, info: RunInfo) -> Path:
        """Where the log of one of `runs` is now: its path starts here, or beside a report."""
        if info.path == "-":
            raise InputError("the report's log came from standard input: name a copy of it")
        for folder in (Path(), *(path.parent for path in self.paths)):
            place = folder / info.path
            if place.is_file() or place.is_dir():  # a report is untrusted, and a pipe would never end
                return place
        raise InputError(f"the report's log, {info.path}, is not here or beside the report: name the log too")

    def results_for(self, run: Run) -> list[Saved]:
        """The results about this run, or failing those, about an earlier state of its file."""
        if run.shares_file:
            numbers = self._by_hash_and_id.get((run.sha256, run.id))
        else:  # a file's only run takes its id from the file's name, which may have changed
            numbers = self._by_hash.get(run.sha256)
        numbers = numbers or self._by_path_and_id.get((os.path.realpath(run.path), run.id), [])
        found = [self._saved[number] for number in numbers]
        self._used.update(path for path, _ in found)
        return found

    def unused(self) -> list[Path]:
        """The reports in which no result has fitted a run so far."""
        return [path for path in dict.fromkeys(path for path, _ in self._saved) if path not in self._used]

    def ranked_steps(self, run: Run) -> list[RankedStep]:
        """The steps to suspect, the likeliest first. It is empty where the reports blame no step.

        The surest result leads, and of equals, the last given. Reports that do not fit the run are an error.
        """
        found = self.results_for(run)
        if not found:
            raise InputError(self._why_none_fits(run))
        rankings = [_ranking_if_it_fits(path, saved, run) for path, saved in reversed(found)]
        rankings = [ranking for ranking in rankings if ranking]
        rankings.sort(key=lambda ranking: _SUREST_FIRST.index(ranking[0].basis))
        by_step: dict[int, RankedStep] = {}
        for ranking in rankings:
            for ranked in ranking:
                by_step.setdefault(ranked.step, ranked)
        return list(by_step.values())

    def _why_none_fits(self, run: Run) -> str:
        reports, name = ", ".join(map(str, self.paths)), RunInfo.of(run).name
        for info, why in self.without_result:
            if info.path == run.path and info.id in (None, run.id):
                return f"{reports} has no result for {name}: {why}"
        others = [f"{info.path} (run {info.id})" for info in self.runs]
        if not others:
            return f"{reports} holds no result"
        listed = ", ".join(others[:_NAMES_SHOWN])
        if len(others) > _NAMES_SHOWN:
            listed += f" and {len(others) - _NAMES_SHOWN} more"
        return f"{reports} is about {listed}, and not about {name}"


def _ranking_if_it_fits(path: Path, saved: Investigated | Replayed, run: Run) -> list[RankedStep]:
    name, ranking = RunInfo.of(run).name, saved.ranked_steps()
    if saved.run.sha256 != run.sha256:
        raise InputError(f"{name} has changed since {path} was written: make the report again")
    if saved.run.steps != len(run.steps):
        raise InputError(
            f"{name} has {len(run.steps)} steps, and {path} counts {saved.run.steps}: make the report again"
        )
    for ranked in ranking:
        if not 0 <= ranked.step < len(run.steps):
            raise InputError(f"{path} names step {ranked.step}, which is not in {name}")
    return ranking
