"""`safari learn credit`."""

import sys
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from safari.cli.flags.common import AsJson, InputOptions, LabelsFile, Paths, Quiet, Redact
from safari.errors import ExitCode
from safari.masking import Mask


@dataclass(frozen=True)
class GradientOptions:
    local_model: Annotated[
        str | None, Option(metavar="NAME", help="Measure the effective rank of its gradients in each group.")
    ] = None
    max_groups: Annotated[int, Option(min=1, metavar="N", help="How many groups to measure.")] = 4
    max_turns: Annotated[int, Option(min=2, metavar="N", help="How many turns of each run.")] = 4
    max_length: Annotated[int, Option(min=2, metavar="N", help="Tokens of a turn with its context.")] = 512


def credit(
    *,
    paths: Paths,
    report: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="JSON from `investigate` or `replay --find`. May be repeated."),
    ] = None,
    labels: LabelsFile = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a training row for each turn.")
    ] = None,
    as_json: AsJson = False,
    full: Annotated[
        bool, Option("--full", help="List every run, and not only the first blamed ones.")
    ] = False,
    quiet: Quiet = False,
    redact: Redact = True,
    inputs: InputOptions,
    gradients: GradientOptions,
) -> None:
    """Give each run its GRPO advantage, and put the blame on its decisive step.

    Runs are grouped by task. With no --report, every turn has its run's advantage.
    """
    from safari.learning.credit.engine import CreditOptions, give_credit
    from safari.learning.credit.gradients import RankOptions
    from safari.readers import find_files
    from safari.reports.json_lines import JsonLines
    from safari.reports.terminal.credit import print_credits, print_problems
    from safari.reports.terminal.progress import Progress
    from safari.results import worst

    name, *limits = vars(gradients).values()
    rank = RankOptions(name, *limits) if name else None
    options = CreditOptions(report or (), labels, inputs.for_reader(), output, rank, Mask(is_on=redact))
    is_watched = sys.stderr.isatty() and not quiet
    progress = Progress(lambda: sum(1 for _ in find_files(paths))) if is_watched else None
    with progress.showing() if progress else nullcontext():
        result = give_credit(paths, options, progress.count if progress else lambda path: None)
    print_problems(result, quiet)
    if as_json:
        with closing(JsonLines()) as lines:
            for skip in result.skipped:
                lines.add(skip)
            for outcome in result.outcomes:
                lines.add(outcome)
    elif result.runs and not quiet:
        print_credits(result, options, full)
    raise Exit(worst(ExitCode.OK, *(outcome.exit_code for outcome in result.outcomes)))
