"""`safari investigate` and `safari.investigate`."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from safari.commands.declaring import Flag, PathLike, as_path, with_keywords
from safari.commands.options import (
    PATHS,
    BatchOptions,
    DryRun,
    FindingOptions,
    LastOptions,
    ModelOptions,
    Runs,
    SessionOptions,
)
from safari.errors import UsageError
from safari.gates import Unknown
from safari.trajectory import Labels, Run

if TYPE_CHECKING:
    from safari.batch.stream import Batch
    from safari.investigation.engine import InvestigationSettings
    from safari.investigation.examples import Example
    from safari.investigation.result import Estimate, Investigation
    from safari.llm.client import Client
    from safari.readers.passing_runs import PassingRuns
    from safari.results import Outcome
    from safari.triage.cause_list import KnownCause

FailOn = Literal["fault", "new", "finding"]
_NEED_A_MODEL = ("baseline", "dry_run", "memory", "transcript", "sweep_model", "examples", "samples")


@dataclass(frozen=True, kw_only=True)
class InvestigateOptions(ModelOptions, FindingOptions, LastOptions, SessionOptions, BatchOptions):
    run: Annotated[Runs | None, PATHS] = field(default=None, kw_only=False)
    task: Annotated[str | None, Flag("The task. Default: from the log.", "TEXT")] = None
    expected: Annotated[str | None, Flag("What should have come out.", "TEXT")] = None
    ask: Annotated[str | None, Flag("Your complaint or question, in your own words.", "TEXT")] = None
    use_grader: Annotated[
        bool, Flag("Use what the log's grader or --labels recorded.", names=("--use-grader/--no-use-grader",))
    ] = True
    sweep_model: Annotated[str | None, Flag("A cheaper model for sweeping a long run.", "PROVIDER/NAME")] = (
        None
    )
    examples: Annotated[
        PathLike | None, Flag("Labelled runs that show the model how you place blame.", "PATH", typed_as=str)
    ] = None
    samples: Annotated[int, Flag("Investigate N times, and vote.", "N", least=1)] = 1
    top: Annotated[int, Flag("How many faults to rank.", "N", least=1)] = 3
    max_turns: Annotated[int, Flag("The model's turns for each run.", "N", least=1)] = 30
    dry_run: DryRun = False
    memory: Annotated[
        PathLike | None, Flag("The model's notes: loaded if there, saved every turn.", "FILE")
    ] = None
    transcript: Annotated[PathLike | None, Flag("Record each model call.", "FILE")] = None
    against: Annotated[
        Runs | None,
        Flag("A passing run to compare with, or several to match by task.", "PASSING_RUN", typed_as=str),
    ] = None
    against_run: Annotated[str | None, Flag("Compare with this one of those runs.", "ID")] = None
    baseline: Annotated[
        PathLike | None, Flag("Causes that are not new: from `causes --save`, or a --json report.", "FILE")
    ] = None


def investigate(
    options: InvestigateOptions, fail_on: FailOn | None = None
) -> "Batch[Investigation | Estimate]":
    from safari.batch.job import WithLabels
    from safari.investigation.causes import read_baseline
    from safari.investigation.engine import InvestigationSettings

    has_source = options.run is not None or options.last
    runs = options.session_logs(has_source) if options.wants_sessions else options.given_or_last(options.run)
    _refuse_conflicts(options, fail_on)
    passing = _passing_runs(options)
    if options.scheduler and (secret := _secret_for_every_worker(passing, options)):
        logging.getLogger("safari").warning("%s holds a secret, so the work stays on this machine", secret)
        options = replace(options, scheduler=None)
    baseline = as_path(options.baseline)
    listed = _listed_causes(baseline) if baseline else None
    settings = InvestigationSettings(
        task=options.task,
        expected=options.expected,
        top=options.top,
        max_turns=options.max_turns,
        mask=options.masking,
        against=passing,
        memory=as_path(options.memory),
        transcript=as_path(options.transcript),
        baseline=read_baseline(baseline) if baseline and listed is None else None,
        samples=options.samples,
        examples=_examples(options),
        use_grader=options.use_grader,
        ask=options.ask,
        sweep_model=options.sweep_model,
    )
    client = options.connect()
    work = partial(_work, settings=settings, client=client, dry_run=options.dry_run, listed=listed)
    needs_labels = settings.use_grader or settings.examples
    gate = partial(_trips, fail_on=fail_on) if fail_on else None
    batch = options.batch(runs, WithLabels(work) if needs_labels else work, gate=gate, client=client)
    batch.unknown = partial(_unknown, fail_on=fail_on)
    if client and not options.dry_run:
        _refuse_large_sweeps(batch, options, client)
    _prepare_files(settings, options.dry_run)
    return batch


@with_keywords(InvestigateOptions)
def investigate_one(options: InvestigateOptions) -> "Investigation":
    """Rank the faults in a run. Nothing leaves the machine unless `model` is given."""
    return cast("Investigation", investigate(options).only_result())  # or with `dry_run`, its estimate


def _refuse_conflicts(options: InvestigateOptions, fail_on: FailOn | None) -> None:
    if options.model_settings is None:
        if fail_on in ("fault", "new"):
            raise UsageError(
                f"--fail-on {fail_on} needs a model (--model). "
                "To gate CI with no model, use --fail-on finding, or: safari score --fail-above X"
            )
        for name in _NEED_A_MODEL:
            if getattr(options, name) != getattr(InvestigateOptions, name):
                raise UsageError(f"--{name.replace('_', '-')} needs a model: add --model PROVIDER/NAME")
    if fail_on == "new" and options.baseline is None:
        raise UsageError("--fail-on new needs --baseline FILE, from `safari causes --save` or --json")
    if options.scheduler and (options.memory or options.transcript):
        raise UsageError("--memory and --transcript are files on this machine, so they rule out --scheduler")
    if options.against_run and options.against is None:
        raise UsageError("--against-run needs --against")


def _refuse_large_sweeps(batch: "Batch[Any]", options: InvestigateOptions, client: "Client") -> None:
    from safari.investigation.sweep_budget import has_budget, likely_sweep, refuse_large_sweeps

    sweeper = client.with_model(options.sweep_model) if options.sweep_model else client
    if not has_budget(client):
        refuse_large_sweeps((likely_sweep(run, client.window) for run in batch.preview()), sweeper)


def _passing_runs(options: InvestigateOptions) -> "Run | PassingRuns | None":
    from safari.batch.sources import labelled_runs, name_of
    from safari.investigation.engine import choose_passing

    if options.against is None:
        return None
    sources = options.sources(options.against)
    runs = labelled_runs(sources, replace(options.reading, run_id=options.against_run), options.label_table)
    return choose_passing(runs, name_of(sources))


def _secret_for_every_worker(passing: "Run | PassingRuns | None", options: InvestigateOptions) -> str | None:
    """What holds one, of the things that go with every run. Masking them could change a result."""
    for name in ("ask", "task", "expected"):
        if (text := getattr(options, name)) and options.masking(text) != text:
            return f"--{name}"
    runs = [passing] if isinstance(passing, Run) else passing.runs() if passing else []
    holders = (run for run in runs if options.masking.finds_secrets_in(run))
    return next((f"{run.path}: run {run.id} of --against" for run in holders), None)


def _examples(options: InvestigateOptions) -> "tuple[Example, ...]":
    from safari.investigation.examples import read_examples

    if options.examples is None:
        return ()
    reading = replace(options.reading, run_id=None, strict=False)
    return read_examples(fspath(options.examples), reading, options.label_table, options.masking)


def _listed_causes(baseline: Path) -> "tuple[KnownCause, ...] | None":
    """None for an earlier report, whose causes are a category and a tool."""
    from safari.triage.cause_list import is_cause_list, read_causes

    return read_causes(baseline) if is_cause_list(baseline) else None


def _prepare_files(settings: "InvestigationSettings", dry_run: bool) -> None:
    if settings.memory:
        from safari.toolbox.memory_file import MemoryFile

        MemoryFile(settings.memory).check()
    if settings.transcript and not dry_run:
        from safari.loop.transcript import start_transcript

        start_transcript(settings.transcript)


def _work(
    run: Run,
    labels: Labels | None = None,
    *,
    settings: "InvestigationSettings",
    client: "Client | None",
    dry_run: bool,
    listed: "tuple[KnownCause, ...] | None",
) -> "Investigation | Estimate":
    from safari.investigation import engine

    if client and dry_run:
        return engine.estimate(run, settings, client, labels)
    result = engine.investigate(run, settings, client, labels)
    if listed is None or client is None:
        return result
    from safari.triage.baseline import against_known

    return against_known(result, listed, client)


def _unknown(outcome: "Outcome[Investigation | Estimate]", fail_on: FailOn | None) -> Unknown | None:
    if outcome.status == "no_fault" and outcome.run.passed is False and fail_on != "finding":
        return Unknown(
            "The run failed, yet the model found no fault", "Give --expected, or a stronger model."
        )
    if outcome.status != "not_the_agent":
        return None
    return Unknown(
        "The failure is not the agent's, so no gate can judge it", "Mend the cause, and run it again."
    )


def _trips(result: "Investigation | Estimate", fail_on: FailOn) -> bool:
    if fail_on == "finding":
        return bool(result.findings)
    return result.status == "attributed" and (fail_on == "fault" or bool(result.is_new))
