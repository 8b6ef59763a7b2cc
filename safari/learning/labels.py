"""Which step of a run is to blame, by saved results of `investigate` and `replay`, and who says so."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from safari.detectors.kinds import KINDS
from safari.errors import InputError
from safari.investigation.saved_reports import read_report
from safari.investigation.verify import Logs, SavedFault, SavedFinding, SavedResult, verify_run
from safari.masking import DEFAULT_MASK, Mask
from safari.readers.messages.export import turns
from safari.results import Count, RunInfo, Share
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

Source = Literal["replay", "model", "finding"]
_SUREST_FIRST = ("replay", "model", "finding")
# These say how a run ended, and not what the agent did wrong.
_NOT_THE_AGENTS = {"hit_limit", *(name for name, kind in KINDS.items() if kind.category == "tool_failure")}


@dataclass(frozen=True)
class Label:
    step: Count
    source: Source  # a confirmed replay, a model's verified attribution, or a finding
    explanation: str
    fix: str = ""  # empty where the source suggests none
    fall: Share | None = None  # from replay: the share of passes with the step redone, less that with it kept


@dataclass(frozen=True)
class Blame:
    """A run's label, or why it has none."""

    label: Label | None = None
    why_not: str | None = None
    warnings: tuple[str, ...] = ()  # about results that are not trusted


class _Fault(SavedFault, kw_only=True):
    summary: str = ""
    fix: str = ""
    verified: bool = False
    basis: str | None = None  # safari 0.1 wrote none, so all that it ranked offline counts as a guess


class _Finding(SavedFinding, kw_only=True):
    kind: str
    summary: str = ""
    fix: str = ""


class _Investigated(SavedResult):
    faults: list[_Fault]  # type: ignore[assignment]
    findings: tuple[_Finding, ...] = ()

    def answer(self, run: Run) -> tuple[Source, Blame] | None:
        first = self.faults[0] if self.faults else None
        if self.status == "attributed" and first and first.verified and first.basis != "guess":
            return "model", Blame(Label(first.step, "model", first.summary, first.fix))
        if self.status == "no_fault":
            return "model", Blame(why_not="the model found no fault")
        findings = [each for each in self.findings if each.kind not in _NOT_THE_AGENTS]
        ranks = {fault.step: rank for rank, fault in enumerate(self.faults) if fault.basis == "finding"}
        findings.sort(key=lambda f: (not turn_of(run, f.step), ranks.get(f.step, len(self.faults)), f.step))
        if best := next(iter(findings), None):
            return "finding", Blame(Label(best.step, "finding", best.summary, best.fix))
        return None


class _Tries(Struct):
    passed: Count
    total: Count


class _Confirmation(Struct):
    redo: _Tries
    keep: _Tries


class _Replayed(SavedResult):
    faults: list[SavedFault] = field(default_factory=list)
    step: Count | None = None
    confirmation: _Confirmation | None = None

    def answer(self, run: Run) -> tuple[Source, Blame] | None:
        if self.status == "not_confirmed":
            return "replay", Blame(why_not="replay found no step at which the chance of passing falls")
        if self.status != "confirmed" or self.step is None or not self.confirmation:
            return None
        redo, keep = self.confirmation.redo, self.confirmation.keep
        fall = redo.passed / redo.total - keep.passed / keep.total if redo.total and keep.total else 0
        if not 0 < fall <= 1:
            return None
        said = f"{redo.passed} of {redo.total} tries pass with this step redone, "
        said += f"and {keep.passed} of {keep.total} with it kept."
        return "replay", Blame(Label(self.step, "replay", said, fall=fall))


_Saved = tuple[Path, _Investigated | _Replayed]


class Reports:
    """Saved results. They are matched to a run by its file's hash and its id, so a log may have moved."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._saved: list[_Saved] = []
        self._by_hash: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        self._by_path: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._ids: dict[str | None, set[str | None]] = defaultdict(set)  # by hash
        self._used: set[int] = set()
        self.without_result: list[tuple[RunInfo, str]] = []  # with its error, or why it was skipped
        for path in paths:
            results: Iterator[_Investigated | _Replayed]
            results = read_report(path, _Investigated, _Replayed, self.without_result)
            for saved in results:
                info, number = saved.run, len(self._saved)
                self._saved.append((path, saved))
                self._by_hash[info.sha256, info.id].append(number)
                self._ids[info.sha256].add(info.id)
                for place in {os.path.realpath(folder / info.path) for folder in (Path(), path.parent)}:
                    self._by_path[place, info.id].append(number)

    def runs(self, logs: Logs) -> Iterator[tuple[RunInfo, Run | InputError]]:
        """Each run that the reports name, once, or why it cannot be read."""
        for numbers in self._by_hash.values():
            info = self._saved[numbers[0]][1].run
            try:
                run = logs.run(info)
            except InputError as error:
                yield info, error
            else:
                yield replace(info, shares_file=run.shares_file), run

    def label(self, run: Run, mask: Mask = DEFAULT_MASK) -> Blame:
        """The answer of the surest source, even if that is "no step". Of equals, the last given counts."""
        found = self._results_for(run)
        answers, warnings, mask = [], [], mask.knowing(run)
        for path, saved in reversed(found):
            if differences := _differences(saved, run):
                name = RunInfo.of(run).name
                warnings.append(mask(f"{path} is not trusted for {name}: {differences[0]}"))
            elif answer := saved.answer(run):
                answers.append(answer)
        if not answers:
            why_not = "its report holds nothing surer than guesses" if found else "no report names it"
            return Blame(None, "its report does not fit the log" if warnings else why_not, tuple(warnings))
        best, *others = (blame for _, blame in sorted(answers, key=lambda a: _SUREST_FIRST.index(a[0])))
        if label := best.label:
            agreeing = (other.label for other in others if other.label and other.label.step == label.step)
            if label.source == "replay" and (told := next(agreeing, None)):  # replay says where, and not why
                label = replace(label, explanation=f"{told.explanation} {label.explanation}", fix=told.fix)
            label = replace(label, explanation=mask(label.explanation), fix=mask(label.fix))
        return Blame(label, best.why_not, tuple(warnings))

    def unused(self) -> list[Path]:
        """The reports in which no result has fitted a run given to `label`."""
        used = {self._saved[number][0] for number in self._used}
        return [path for path in dict.fromkeys(path for path, _ in self._saved) if path not in used]

    def _results_for(self, run: Run) -> list[_Saved]:
        # A file's only run takes its id from the file's name, which may have changed.
        ids = {run.id} if run.shares_file else self._ids.get(run.sha256, set())
        numbers = {number for each in ids for number in self._by_hash.get((run.sha256, each), ())}
        numbers = numbers or set(self._by_path.get((os.path.realpath(run.path), run.id), ()))
        self._used |= numbers
        return [self._saved[number] for number in sorted(numbers)]


def _differences(saved: _Investigated | _Replayed, run: Run) -> tuple[str, ...]:
    if isinstance(saved, _Replayed) and saved.status == "confirmed" and (saved.step or 0) >= len(run.steps):
        return (f"step {saved.step} is not in the run",)
    return verify_run(saved, run).differences


def agent_turns(run: Run) -> list[list[Step]]:
    """The agent's replies. One is several steps where its reasoning, text and calls are logged apart."""
    return [turn for turn in turns(run.steps) if is_agents(turn[0])]


def is_agents(step: Step) -> bool:
    """Claude Code logs a subagent's prompt as a user's message by `assistant`, which is no reply."""
    return step.role == "assistant" or (voice_of(step) is Voice.AGENT and step.agent != "assistant")


def turn_of(run: Run, step: int) -> list[Step] | None:
    """The agent's turn that holds a step. None for a step of the user's or a tool's."""
    return next((turn for turn in agent_turns(run) if turn[0].index <= step <= turn[-1].index), None)
