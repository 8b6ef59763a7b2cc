from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from safari.cli.options import BatchOptions, InputOptions, ModelOptions, Paths, Redact
from safari.errors import UsageError
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.investigation.result import Estimate, Investigation


class FailOn(StrEnum):
    FAULT = "fault"


def investigate(
    paths: Paths,
    model: ModelOptions,
    inputs: InputOptions,
    batch: BatchOptions,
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
        str | None, Option(metavar="PASSING_RUN", help="A passing run of the same task, to compare with.")
    ] = None,
    against_run: Annotated[
        str | None, Option(metavar="ID", help="Which run, where that file holds several.")
    ] = None,
    fail_on: Annotated[FailOn | None, Option(help="Exit with 1 on a verified fault.")] = None,
    redact: Redact = True,
) -> None:
    """Name the step that made a run fail: with a model, or offline."""
    from safari.cli.driver import drive
    from safari.investigation import engine
    from safari.investigation.records import MemoryFile, start_transcript
    from safari.reports.faults import FaultsView

    settings = model.settings()
    if settings is None:
        _refuse_without_model(fail_on=fail_on, dry_run=dry_run, memory=memory, transcript=transcript)
    passing = _passing_run(against, against_run, inputs)
    options = engine.InvestigationOptions(task, expected, top, max_turns, redact, passing, memory, transcript)
    work: Callable[[Run], Investigation | Estimate] = partial(engine.investigate, options=options)
    if settings:
        from safari.llm.client import connect

        work = partial(
            engine.estimate if dry_run else engine.investigate, options=options, client=connect(settings)
        )
        if memory:
            MemoryFile(memory).stored()  # a wrong file is refused before anything is paid for
        if transcript and not dry_run:
            start_transcript(transcript)
    gate = (lambda result: result.status == "attributed") if fail_on else None
    drive(paths, work, FaultsView(model.max_cost), inputs, batch, gate)


def _refuse_without_model(fail_on: FailOn | None, **options: object) -> None:
    if fail_on:
        raise UsageError(
            "--fail-on needs a model (--model), as offline suspects are not findings. "
            "To gate CI with no model, use: safari score --fail-above X"
        )
    if given := [name for name, value in options.items() if value]:
        raise UsageError(f"--{given[0].replace('_', '-')} needs a model: add --model PROVIDER/NAME")


def _passing_run(path: str | None, run_id: str | None, inputs: InputOptions) -> Run | None:
    from safari.readers import ReadOptions, read_paths

    if path is None:
        if run_id:
            raise UsageError("--against-run needs --against")
        return None
    runs = read_paths([path], ReadOptions(inputs.format, inputs.field_map, run_id, inputs.strict))
    first, second = next(runs).run, next(runs, None)
    if second:
        raise UsageError(f"{path} holds several runs: name the passing one, as in --against-run {first.id}")
    return first
