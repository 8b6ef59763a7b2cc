"""`safari pin` and `safari.pin`."""

from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, PathLike, as_path, with_keywords
from safari.commands.options import LabelOptions, MaskOptions, ModelOptions, Runs
from safari.errors import InputError, UsageError
from safari.trajectory import LabelledRun

if TYPE_CHECKING:
    from safari.answers.reports import Reports
    from safari.checks.proposal import Pin
    from safari.results import RunInfo

_MOST_IDS_SHOWN = 4


@dataclass(frozen=True, kw_only=True)
class PinOptions(ModelOptions, LabelOptions, MaskOptions):
    run: Annotated[
        Runs | None, Flag("The failing run's log. Name it first.", "RUN", typed_as=str, is_argument=True)
    ] = field(default=None, kw_only=False)
    step: Annotated[int | None, Flag("The step that was wrong, as `show` numbers it.", "N")] = None
    report: Annotated[
        PathLike | None,
        Flag("Take the step, and the run if none is named, from investigate or replay --json.", "FILE"),
    ] = None
    passing: Annotated[
        Runs,
        Flag(
            "Runs that must keep the check. Those marked as failed are left out.",
            "PATH...",
            typed_as=list[str],
        ),
    ]
    output: Annotated[
        PathLike | None, Flag("Add the check to this file of checks.", "FILE", ("-o", "--output"))
    ] = None
    name: Annotated[str | None, Flag("Your own name for the check.", "TEXT")] = None
    choose: Annotated[int, Flag("Take the Nth of the checks found.", "N", least=1)] = 1
    jobs: Annotated[int, Flag("How many passing runs to work on at once.", "N", least=1)] = 1


def pin(options: PinOptions) -> "tuple[RunInfo, Pin]":
    """The failing run, and what was found for it."""
    from safari.answers.reports import Reports
    from safari.checks import pinning
    from safari.checks.passing import ReferenceRuns
    from safari.results import RunInfo

    _refuse_conflicts(options)
    reports = None if options.report is None else Reports([Path(options.report)])
    failing = _failing_run(options, reports)
    info, warnings = RunInfo.of(failing, options.masking), list(failing.run.warnings)
    if failing.labels.passed:
        warnings.append(f"{info.name} is marked as passed, and is taken for the failing run")
    step = options.step
    if step is None:
        assert reports is not None
        step = _blamed_step(reports, failing, warnings)
    passing = ReferenceRuns(
        sources=options.sources(options.passing),
        failing=info,
        reading=replace(options.reading, run_id=None),
        labels=options.label_table,
        jobs=options.jobs,
        mask=options.masking,
    )
    settings = pinning.PinSettings(
        output=None if str(options.output) == "-" else as_path(options.output),
        name=options.name,
        choose=options.choose,
        mask=options.masking,
    )
    result = pinning.pin(failing, step, passing, settings, pinning.client_for(options.model_settings))
    mask = options.masking.knowing(failing.run)
    return info, replace(result, warnings=tuple(map(mask, (*warnings, *result.warnings))))


@with_keywords(PinOptions)
def pin_one(options: PinOptions) -> "Pin":
    """Find a check that `run` breaks at `step` and the `passing` runs keep, and append it to `output`.

    The result's `check` is None where there is none.
    """
    _, result = pin(options)
    return result


def _refuse_conflicts(options: PinOptions) -> None:
    if options.step is None and options.report is None:
        raise UsageError(
            "name the wrong step with --step N, or take it from a saved report with --report FILE"
        )
    if options.run is None and options.report is None:
        raise UsageError(
            "name the failing run first, as every path after --passing is a passing run: "
            "safari pin RUN --step N --passing PATH..."
        )
    if options.name is not None and not options.name.strip():
        raise UsageError("--name is empty")


def _failing_run(options: PinOptions, reports: "Reports | None") -> LabelledRun:
    from safari.batch.sources import labelled_runs, name_of

    if options.run is not None:
        sources, reading = options.sources(options.run), options.reading
    else:
        assert reports is not None
        info = _reported_run(reports, options)
        sources, reading = options.sources(reports.log_of(info)), replace(options.reading, run_id=info.id)
    runs = list(islice(labelled_runs(sources, reading, options.label_table), _MOST_IDS_SHOWN))
    if len(runs) > 1:
        ids = options.masking(", ".join(each.run.id for each in runs))
        raise UsageError(
            f"{name_of(sources)} has several runs: name the failing one with --run, such as {ids}"
        )
    return runs[0]


def _reported_run(reports: "Reports", options: PinOptions) -> "RunInfo":
    runs = [info for info in reports.runs if options.run_id in (None, info.id)]
    if not runs:
        which = f"the run {options.run_id!r}" if options.run_id else "any run"
        raise InputError(f"{options.report} has no result for {which}")
    if len(runs) > 1:
        names = options.masking(", ".join(f"{info.path} --run {info.id}" for info in runs[:_MOST_IDS_SHOWN]))
        raise UsageError(
            f"{options.report} is about {len(runs):,} runs: name the failing one, such as {names}"
        )
    return runs[0]


def _blamed_step(reports: "Reports", failing: LabelledRun, warnings: list[str]) -> int:
    """Adds to `warnings` if the step is only a guess."""
    report, ranked = reports.paths[0], reports.ranked_steps(failing.run)
    if not ranked:
        raise UsageError(f"{report} blames no step of this run: name one with --step N")
    if ranked[0].basis == "guess":
        warnings.append(f"step {ranked[0].step} is only a guess in {report}: see that it is the wrong one")
    return ranked[0].step
