from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from safari.cli.last import Last, OptionalPaths, paths_or_last
from safari.cli.model_options import ModelOptions
from safari.cli.options import BatchOptions, InputOptions, Redact
from safari.errors import UsageError
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.investigation.result import Estimate, Investigation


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
    top: Annotated[int, Option(min=1, metavar="N", help="How many faults to rank.")] = 3,
    max_turns: Annotated[int, Option(min=1, metavar="N", help="The model's turns for each run.")] = 30,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate tokens and cost; call nothing.")] = False,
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
        Path | None, Option(metavar="FILE", help="An earlier --json report, whose causes are not new.")
    ] = None,
    redact: Redact = True,
) -> None:
    """Name the step that made a run fail: with a model, or offline."""
    from safari.cli.driver import drive
    from safari.investigation import engine
    from safari.investigation.causes import read_baseline
    from safari.llm.client import connect
    from safari.loop.transcript import start_transcript
    from safari.readers import ReadOptions, read_paths
    from safari.reports.terminal.investigate import FaultsView
    from safari.toolbox.memory_file import MemoryFile

    paths, settings = paths_or_last(paths, last), model.settings()
    if settings is None:
        _refuse_without_model(
            fail_on, baseline=baseline, dry_run=dry_run, memory=memory, transcript=transcript
        )
    if fail_on is FailOn.NEW and baseline is None:
        raise UsageError("--fail-on new needs --baseline FILE, the --json output of an earlier batch")
    if batch.scheduler and (memory or transcript):
        raise UsageError("--memory and --transcript are files on this machine, so they rule out --scheduler")
    if dry_run and (batch.junit or batch.markdown or batch.html):
        raise UsageError("--dry-run finds nothing to put in --junit, --markdown or --html")
    if against_run and against is None:
        raise UsageError("--against-run needs --against")
    passing = None
    if against is not None:
        runs = read_paths([against], ReadOptions(inputs.format, inputs.field_map, against_run, inputs.strict))
        labels = batch.label_table
        passing = engine.choose_passing(map(labels.apply, runs) if labels else runs, against)
    known = read_baseline(baseline) if baseline else None
    options = engine.InvestigationOptions(
        task, expected, top, max_turns, redact, passing, memory, transcript, known
    )
    client = connect(settings) if settings else None
    work: Callable[[Run], Investigation | Estimate] = partial(
        engine.investigate, options=options, client=client
    )
    if client and dry_run:
        work = partial(engine.estimate, options=options, client=client)
    if memory:
        MemoryFile(memory).check()
    if transcript and not dry_run:
        start_transcript(transcript)

    def trips(result: "Investigation | Estimate") -> bool:
        if fail_on is FailOn.FINDING:
            return bool(result.findings)
        return result.status == "attributed" and (fail_on is FailOn.FAULT or bool(result.is_new))

    view = FaultsView(model.max_cost)
    drive(paths, work, view, inputs, batch, trips if fail_on else None, client=client, redact=redact)


def _refuse_without_model(fail_on: FailOn | None, **options: object) -> None:
    if fail_on in (FailOn.FAULT, FailOn.NEW):
        raise UsageError(
            f"--fail-on {fail_on} needs a model (--model). "
            "To gate CI with no model, use --fail-on finding, or: safari score --fail-above X"
        )
    if given := [name for name, value in options.items() if value]:
        raise UsageError(f"--{given[0].replace('_', '-')} needs a model: add --model PROVIDER/NAME")
