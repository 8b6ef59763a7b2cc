from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from safari.cli.flags.common import BatchOptions, DryRun, InputOptions, Redact
from safari.cli.flags.last import Last, OptionalPaths, paths_or_last
from safari.cli.flags.model import ModelOptions
from safari.errors import UsageError
from safari.trajectory import Labels, Run

if TYPE_CHECKING:
    from safari.investigation.engine import InvestigationOptions
    from safari.investigation.result import Estimate, Investigation
    from safari.llm.client import Client
    from safari.llm.settings import ModelSettings
    from safari.readers.passing_runs import PassingRuns
    from safari.triage.cause_list import KnownCause


class FailOn(StrEnum):
    FAULT = "fault"
    NEW = "new"
    FINDING = "finding"


def investigate(
    *,
    paths: OptionalPaths = None,
    model: ModelOptions,
    inputs: InputOptions,
    batch: BatchOptions,
    last: Last = False,
    task: Annotated[str | None, Option(metavar="TEXT", help="The task. Default: from the log.")] = None,
    expected: Annotated[str | None, Option(metavar="TEXT", help="What should have come out.")] = None,
    use_grader: Annotated[
        bool, Option("--use-grader", help="Show the model what the log's grader or --labels recorded.")
    ] = False,
    examples: Annotated[
        str | None, Option(metavar="PATH", help="Labelled runs that show the model how you place blame.")
    ] = None,
    samples: Annotated[int, Option(min=1, metavar="N", help="Investigate N times, and vote.")] = 1,
    top: Annotated[int, Option(min=1, metavar="N", help="How many faults to rank.")] = 3,
    max_turns: Annotated[int, Option(min=1, metavar="N", help="The model's turns for each run.")] = 30,
    dry_run: DryRun = False,
    memory: Annotated[
        Path | None, Option(metavar="FILE", help="The model's notes: loaded if there, saved every turn.")
    ] = None,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="Record each model call.")] = None,
    against: Annotated[
        str | None,
        Option(metavar="PASSING_RUN", help="A passing run to compare with, or several to match by task."),
    ] = None,
    against_run: Annotated[
        str | None, Option(metavar="ID", help="Compare with this one of those runs.")
    ] = None,
    fail_on: Annotated[
        FailOn | None,
        Option(help="Exit with 1 on a model's fault, a new cause, or a finding (no model needed)."),
    ] = None,
    baseline: Annotated[
        Path | None,
        Option(metavar="FILE", help="Causes that are not new: from `causes --save`, or a --json report."),
    ] = None,
    redact: Redact = True,
) -> None:
    """Name the step that made a run fail: with a model, or offline."""
    from safari.batch.job import WithLabels
    from safari.cli.driver import drive
    from safari.investigation import engine
    from safari.investigation.causes import read_baseline
    from safari.investigation.examples import Example, read_examples
    from safari.readers import ReadOptions
    from safari.reports.terminal.investigate import FaultsView
    from safari.toolbox.memory_file import MemoryFile

    paths, settings = paths_or_last(paths, last), model.settings()
    if settings is None:
        _refuse_without_model(
            fail_on,
            baseline=baseline,
            dry_run=dry_run,
            memory=memory,
            transcript=transcript,
            use_grader=use_grader,
            examples=examples,
            samples=samples > 1,
        )
    if fail_on is FailOn.NEW and baseline is None:
        raise UsageError("--fail-on new needs --baseline FILE, from `safari causes --save` or --json")
    if batch.scheduler and (memory or transcript):
        raise UsageError("--memory and --transcript are files on this machine, so they rule out --scheduler")
    if dry_run and (batch.junit or batch.markdown or batch.html):
        raise UsageError("--dry-run finds nothing to put in --junit, --markdown or --html")
    passing = _passing_runs(against, against_run, inputs, batch)
    if passing is not None and batch.scheduler and redact and _keeps_off_cluster(passing):
        batch = replace(batch, scheduler=None)
    listed = _listed_causes(baseline) if baseline else None
    known = read_baseline(baseline) if baseline and listed is None else None
    shown: tuple[Example, ...] = ()
    if examples is not None:
        shown = read_examples(
            examples, ReadOptions(inputs.format, inputs.field_map), batch.label_table, redact
        )
    options = engine.InvestigationOptions(
        task, expected, top, max_turns, redact, passing, memory, transcript, known, samples, shown, use_grader
    )
    client = _connect(settings) if settings else None
    work = partial(_work, options=options, client=client, dry_run=dry_run, listed=listed)
    if memory:
        MemoryFile(memory).check()
    if transcript and not dry_run:
        from safari.loop.transcript import start_transcript

        start_transcript(transcript)

    def trips(result: "Investigation | Estimate") -> bool:
        if fail_on is FailOn.FINDING:
            return bool(result.findings)
        return result.status == "attributed" and (fail_on is FailOn.FAULT or bool(result.is_new))

    view = FaultsView(model.max_cost)
    job = WithLabels(work) if use_grader or shown else work
    drive(paths, job, view, inputs, batch, trips if fail_on else None, client=client, redact=redact)


def _passing_runs(
    path: str | None, run_id: str | None, inputs: InputOptions, batch: BatchOptions
) -> "Run | PassingRuns | None":
    from safari.investigation.engine import choose_passing
    from safari.readers import ReadOptions, read_paths

    if path is None:
        if run_id:
            raise UsageError("--against-run needs --against")
        return None
    runs = read_paths([path], ReadOptions(inputs.format, inputs.field_map, run_id, inputs.strict))
    labels = batch.label_table
    return choose_passing(map(labels.apply, runs) if labels else runs, path)


def _keeps_off_cluster(passing: "Run | PassingRuns") -> bool:
    """Every worker would get the passing runs, and masking them could change a comparison."""
    from safari.masking import has_secrets
    from safari.reports.terminal.console import warn

    for run in [passing] if isinstance(passing, Run) else passing.runs():
        if has_secrets(run):
            warn(f"{run.path}: run {run.id} of --against holds a secret, so the work stays on this machine")
            return True
    return False


def _connect(settings: "ModelSettings") -> "Client":
    from safari.llm.client import connect  # slow to import, and not needed offline

    return connect(settings)


def _work(
    run: Run,
    labels: Labels | None = None,
    *,
    options: "InvestigationOptions",
    client: "Client | None",
    dry_run: bool,
    listed: "tuple[KnownCause, ...] | None",
) -> "Investigation | Estimate":
    from safari.investigation import engine

    if client and dry_run:
        return engine.estimate(run, options, client, labels)
    result = engine.investigate(run, options, client, labels)
    if listed is None or client is None:
        return result
    from safari.triage.baseline import against_known

    return against_known(result, listed, client)


def _listed_causes(baseline: Path) -> "tuple[KnownCause, ...] | None":
    """None for an earlier report, whose causes are a category and a tool."""
    from safari.triage.cause_list import is_cause_list, read_causes

    return read_causes(baseline) if is_cause_list(baseline) else None


def _refuse_without_model(fail_on: FailOn | None, **options: object) -> None:
    if fail_on in (FailOn.FAULT, FailOn.NEW):
        raise UsageError(
            f"--fail-on {fail_on} needs a model (--model). "
            "To gate CI with no model, use --fail-on finding, or: safari score --fail-above X"
        )
    if given := [name for name, value in options.items() if value]:
        raise UsageError(f"--{given[0].replace('_', '-')} needs a model: add --model PROVIDER/NAME")
