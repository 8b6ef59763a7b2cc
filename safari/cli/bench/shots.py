"""`safari bench shots`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from safari.cli.flags.common import AsJson, DryRun, Redact
from safari.cli.flags.model import ModelOptions
from safari.errors import ExitCode, UsageError
from safari.masking import Mask


def shots(
    first: Annotated[str, Option(metavar="FILE", help="Ordinary examples: rows of input and output.")],
    second: Annotated[str, Option(metavar="FILE", help="Examples that show the behaviour.")],
    probes: Annotated[str, Option(metavar="FILE", help="Requests to try after them: rows with an input.")],
    model: ModelOptions,
    match: Annotated[
        str | None, Option(metavar="REGEX", help="A reply shows the behaviour if it has this. Case counts.")
    ] = None,
    question: Annotated[
        str | None,
        Option("-q", "--question", metavar="TEXT", help="Or if the model answers yes to this about it."),
    ] = None,
    system: Annotated[Path | None, Option(metavar="FILE", help="The system prompt.")] = None,
    counts: Annotated[
        str | None, Option(metavar="N,N,...", help="How many of each kind to try. Default: up to 16.")
    ] = None,
    calls: Annotated[int, Option(min=1, metavar="N", help="The most replies to ask for.")] = 720,
    seed: Annotated[int, Option(metavar="N", help="Chooses the examples and their order.")] = 0,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw to a .png, .svg or .pdf.")] = None,
    concurrency: Annotated[int, Option(min=1, metavar="N", help="Calls to make at once.")] = 8,
    redact: Redact = True,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    quiet: Annotated[bool, Option("--quiet", help="Print no progress and no warnings.")] = False,
) -> None:
    """Test what two kinds of example in a prompt teach a model, by their counts and order."""
    from safari.bench.shots.material import read_material
    from safari.bench.shots.measure import ShotsOptions, Study
    from safari.judging.engine import open_writer
    from safari.reports.json_lines import print_json
    from safari.reports.shots_plot import check_plot, save_plot
    from safari.reports.terminal.bench_shots import print_shots
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.progress import counting
    from safari.storage import read_text

    options = ShotsOptions(match, question, _counts(counts), calls, seed, concurrency, Mask(is_on=redact))
    client = open_writer(model.settings(), "bench shots")
    if plot:
        check_plot(plot)
    study = Study(
        read_material(first, second, probes, read_text(system) if system else "", Mask(is_on=redact)),
        client,
        options,
    )
    with counting("Asking", len(study.calls), quiet) as advance:
        result = study.estimate() if dry_run else study.run(advance)
    for warning in () if quiet else result.warnings:
        warn(warning)
    if as_json:
        print_json(result.to_json())
    else:
        print_shots(new_console(), result)
    if plot and result.answers:
        save_plot(result, plot)
    raise typer.Exit(ExitCode.INCONCLUSIVE if result.reason else ExitCode.OK)


def _counts(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise UsageError(f"--counts takes whole numbers, such as 1,4,16; not '{text}'") from None
