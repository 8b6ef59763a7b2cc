from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from safari.cli.flags.common import InputOptions, LabelsFile, Redact
from safari.cli.flags.model import ModelOptions
from safari.cli.triage_output import Jobs, OutputOptions, finish, watched
from safari.masking import Mask


class FailOn(StrEnum):
    REGRESSION = "regression"


def compare(
    *,
    old: Annotated[str, Argument(metavar="OLD", help="The earlier version's runs: a file or a folder.")],
    new: Annotated[str, Argument(metavar="NEW", help="The later version's.")],
    inputs: InputOptions,
    output: OutputOptions,
    model: ModelOptions,
    labels: LabelsFile = None,
    old_labels: Annotated[Path | None, Option(metavar="CSV", help="As --labels, for OLD alone.")] = None,
    new_labels: Annotated[Path | None, Option(metavar="CSV", help="As --labels, for NEW alone.")] = None,
    fail_on: Annotated[
        FailOn | None, Option(help="Exit with 1 if the pass rate drops beyond chance.")
    ] = None,
    causes: Annotated[
        Path | None, Option(metavar="FILE", help="Count these saved causes too. Only they may need a model.")
    ] = None,
    sample: Annotated[
        int, Option(min=1, metavar="N", help="A model reads the runs of at most N tasks.")
    ] = 40,
    jobs: Jobs = 1,
    redact: Redact = True,
) -> None:
    """Compare two versions of an agent, task by task."""
    from safari.datasets.labels import read_labels
    from safari.reports.terminal.compare import print_comparison
    from safari.triage.compare import CompareOptions, Version, compare_versions

    options = CompareOptions(fail_on is not None, causes, model.settings(), sample)
    output.check(old, new, labels, old_labels, new_labels, causes)
    before, after = (
        Version(path, read_labels(table) if table else None)
        for path, table in ((old, old_labels or labels), (new, new_labels or labels))
    )
    with watched([old, new], inputs, output, jobs, None, Mask(is_on=redact)) as settings:
        result = compare_versions(before, after, settings, options)
    finish(result, output, lambda: print_comparison(result))
