"""Checking a saved report against its logs: the hash, and each quote at its offsets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safari.answers.report_lines import read_report
from safari.answers.reports import SavedPassage, SavedQuote, SavedResult, SavedRule
from safari.datasets.labels import LabelTable
from safari.errors import InputError, UsageError
from safari.masking import DEFAULT_MASK, Mask
from safari.readers import ReadOptions, readable_runs
from safari.readers.folders import other_pages_of
from safari.results import Count, Outcome, RunInfo
from safari.text.excerpts import one_line
from safari.toolbox.rules import policies
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun, Run

_READ_DIFFERENTLY = (
    "the file is unchanged, but its steps are not as the report has them. Unless the report was edited, "
    "this version of safari reads the file differently, or a subagent's log beside it has changed: "
    "investigate it again"
)


@dataclass(frozen=True)
class Verification:
    quotes: Count  # how many were checked
    differences: tuple[str, ...] = ()
    warnings = ()

    @property
    def status(self) -> str:
        return "differs" if self.differences else "ok"

    def to_json(self) -> dict[str, Any]:
        return {"quotes": self.quotes, "differences": list(self.differences)}


class Logs:
    """Finds a result's run. A report lists a file's runs together, so one file is kept at a time."""

    def __init__(
        self,
        folders: Sequence[Path],
        options: ReadOptions,
        instead: str | None = None,
        labels: LabelTable | None = None,
    ) -> None:
        self._folders, self._options, self._instead, self._labels = folders, options, instead, labels
        self._path: str | None = None
        self._runs: dict[str, LabelledRun] = {}

    def run(self, wanted: RunInfo) -> Run:
        return self._labelled(wanted).run

    def grader_log(self, wanted: RunInfo) -> str | None:
        labelled = self._labelled(wanted)
        return (self._labels.with_grader_log(labelled) if self._labels else labelled).labels.grader_log

    def _labelled(self, wanted: RunInfo) -> LabelledRun:
        path = self._instead or self._locate(wanted.path)
        if path != self._path:
            runs = self._read(path, wanted.format)
            if runs[0].run.sha256 != wanted.sha256 and (
                pages := other_pages_of(path)
            ):  # it was read with them
                runs = list(readable_runs(path, self._options, pages))
            self._runs, self._path = {each.run.id: each for each in runs}, path
        if wanted.id in self._runs:
            return self._runs[str(wanted.id)]
        # The id came from the file's name before it was renamed, or from a trajectory that is now a trial.
        only = next(iter(self._runs.values()))
        if len(self._runs) == 1 and (self._instead or only.run.log_path):
            return only
        raise InputError(f"{path} has no run with the id {wanted.id!r}")

    @property
    def holds_several(self) -> bool:
        return len(self._runs) > 1

    def _locate(self, path: str) -> str:
        if path == "-":
            raise InputError("the log came from standard input: name a copy with --log FILE")
        # Not any file: a report is untrusted, and a pipe or a device would never end.
        places = (folder / path for folder in self._folders)
        if found := next((place for place in places if place.is_file() or place.is_dir()), None):
            return str(found)
        raise InputError("the log is missing: say where its path starts with --root DIR")

    def _read(self, path: str, format: str | None) -> list[LabelledRun]:
        """As it was read for the report, which may have been with --format."""
        if not (self._options.format or self._options.field_map):
            if format == "mapped":
                raise UsageError(f"{path} was read with --map: give the same --map here")
            with suppress(InputError, UsageError):  # some names of formats cannot be asked for
                return list(readable_runs(path, replace(self._options, format=format)))
        return list(readable_runs(path, self._options))


def verify_report(report: Path, logs: Logs, mask: Mask) -> Iterator[Outcome[Verification]]:
    """One outcome for each result that names a run. A difference trips the gate."""
    for saved in read_report(report, SavedResult):
        result = _verify(saved, logs, mask)
        yield Outcome(
            replace(saved.run, shares_file=logs.holds_several), result, gate_tripped=bool(result.differences)
        )


def _verify(saved: SavedResult, logs: Logs, mask: Mask) -> Verification:
    try:
        run, quotes = logs.run(saved.run), saved.grader_quotes
        of_steps = verify_run(saved, run, mask)
        if not quotes:
            return of_steps
        of_grader = _grader_misquotes(quotes, logs.grader_log(saved.run), mask.turned_on().knowing(run))
        return Verification(of_steps.quotes + len(quotes), (*of_steps.differences, *of_grader))
    except InputError as error:
        return Verification(0, (str(error),))


def _grader_misquotes(quotes: list[SavedPassage], output: str | None, mask: Mask) -> Iterator[str]:
    if output is None:
        yield "the report quotes the grader's output, which is missing: give the --labels that name it"
        return
    masked = mask(output)
    for saved in quotes:
        start, end = saved.start, saved.end
        if not (
            0 <= start == end - len(saved.quote) and saved.quote in (masked[start:end], output[start:end])
        ):
            claimed, found = one_line(mask(saved.quote), 120), one_line(masked[start:end], 120)
            place = f"the grader's output, characters {start} to {end}"
            yield f'{place}: the report has "{claimed}", the output "{found}"'


def verify_run(saved: SavedResult, run: Run, mask: Mask = DEFAULT_MASK) -> Verification:
    """All but the quotes of the grader's output."""
    info, rules = saved.run, [fault.rule for fault in saved.faults if fault.rule]
    quotes = saved.step_quotes
    view, differences = RunView(run, mask.turned_on()), []
    has_only_grown = saved.settled and saved.settled.opens(run) and len(run.steps) >= (info.steps or 0)
    if run.sha256 != info.sha256 and not has_only_grown:
        differences.append(f"the log has changed: its sha256 is {run.sha256}, and was {info.sha256}")
    if len(run.steps) != info.steps and not has_only_grown:
        differences.append(f"the run has {len(run.steps):,} steps, and had {info.steps}")
    for fault in saved.faults:
        if not view.has(step := fault.step):
            differences.append(f"the fault's step {step} is not in the run")
        elif fault.agent not in (view.agent(step), run.steps[step].agent):
            differences.append(f"step {step} is by {view.agent(step)}, not by {fault.agent}")
    differences += [
        f"the finding's step {one.step} is not in the run" for one in saved.findings if not view.has(one.step)
    ]
    has_evidence = saved.evidence or saved.party_evidence or any(fault.evidence for fault in saved.faults)
    if saved.status in ("attributed", "no_fault", "not_the_agent", "unscored") and not has_evidence:
        differences.append("the answer has no evidence")
    differences += filter(None, (_misquote(view, quote) for quote in quotes))
    differences += filter(None, (_misquoted_rule(view, rule) for rule in rules))
    if run.sha256 == info.sha256 and (
        len(run.steps) != info.steps or any(_moved_to(view, q) is not None for q in quotes)
    ):
        differences.insert(0, _READ_DIFFERENTLY)
    return Verification(len(quotes) + len(rules), tuple(map(view.mask, differences)))


def _misquoted_rule(view: RunView, rule: SavedRule) -> str | None:
    texts = [*policies(view), view.run.instructions, *(s.text for s in view.run.steps if s.role == "system")]
    if 0 <= rule.start == rule.end - len(rule.quote) and any(
        text[rule.start : rule.end] == rule.quote for text in texts
    ):
        return None
    claimed = one_line(view.mask(rule.quote), 120)
    return f'the instructions do not have the rule "{claimed}" at characters {rule.start} to {rule.end}'


def _is_in_place(view: RunView, saved: SavedQuote) -> bool:
    if not (view.has(saved.step) and 0 <= saved.start == saved.end - len(saved.quote)):
        return False
    texts = view.text(saved.step), view.run.steps[saved.step].text
    return any(text[saved.start : saved.end] == saved.quote for text in texts)


def _moved_to(view: RunView, saved: SavedQuote) -> int | None:
    """The nearest step that holds a quote which is not where the report has it."""
    if not saved.quote or _is_in_place(view, saved):
        return None
    holders = (step.index for step in view.run.steps if saved.quote in view.text(step.index))
    return min(holders, key=lambda step: abs(step - saved.step), default=None)


def _misquote(view: RunView, saved: SavedQuote) -> str | None:
    if _is_in_place(view, saved):
        return None
    step, start, end, holder = saved.step, saved.start, saved.end, _moved_to(view, saved)
    moved = "" if holder is None else f"; the quote is elsewhere in step {holder}"
    if not view.has(step):
        return f"the quoted step {step} is not in the run{moved}"
    claimed, found = one_line(view.mask(saved.quote), 120), one_line(view.text(step)[start:end], 120)
    return f'step {step}, characters {start} to {end}: the report has "{claimed}", the log "{found}"{moved}'
