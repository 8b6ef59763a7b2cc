from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from safari.cli.flags.common import DryRun, InputOptions, LabelsFile, Paths, Redact
from safari.cli.flags.model import ModelOptions
from safari.cli.triage_output import Jobs, OutputOptions, finish, watched
from safari.errors import UsageError
from safari.masking import Mask


class FailOn(StrEnum):
    NEW = "new"


def causes(
    *,
    paths: Paths,
    model: ModelOptions,
    inputs: InputOptions,
    output: OutputOptions,
    labels: LabelsFile = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Add to this list of causes, whose ids and questions are kept."),
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="A list from --save, whose causes are not new.")
    ] = None,
    fail_on: Annotated[FailOn | None, Option(help="Exit with 1 on a cause that the baseline lacks.")] = None,
    sample: Annotated[
        int, Option(min=1, metavar="N", help="A model reads at most N failed and N passing runs.")
    ] = 40,
    max_turns: Annotated[
        int, Option(min=1, metavar="N", help="The model's turns for each investigation.")
    ] = 30,
    dry_run: DryRun = False,
    jobs: Jobs = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")] = None,
    redact: Redact = True,
) -> None:
    """Name the behaviours that set failed runs apart from passing ones."""
    from safari.datasets.labels import read_labels
    from safari.reports.terminal.causes import print_causes
    from safari.triage.causes import CausesOptions, find_causes

    if dry_run and output.files:
        raise UsageError("--dry-run finds nothing to put in --junit, --markdown or --html")
    options = CausesOptions(model.settings(), sample, max_turns, dry_run, baseline, save, fail_on is not None)
    output.check(*paths, labels, baseline, save)
    table = read_labels(labels) if labels else None
    with watched(paths, inputs, output, jobs, scheduler, Mask(is_on=redact)) as settings:
        result = find_causes(paths, table, settings, options)
    finish(result, output, lambda: print_causes(result))
