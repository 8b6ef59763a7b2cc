"""`safari bench curves`."""

from dataclasses import replace
from typing import Annotated

import typer
from typer import Argument, Option

from safari.bench.curves.choices import Condition, Task
from safari.cli.flags.common import AsJson, DryRun, InputOptions, Redact
from safari.cli.flags.model import ModelOptions
from safari.cli.flags.score import ProfileFile
from safari.errors import ExitCode
from safari.masking import Mask


def curves(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Logs, folders of them, or a CSV of series,description.")
    ],
    model: ModelOptions,
    inputs: InputOptions,
    plot: Annotated[bool, Option("--plot", help="Show each series as a picture, not as numbers.")] = False,
    task: Annotated[
        list[Task] | None, Option(metavar="NAME", help=f"{', '.join(Task)}. Repeatable. Default: all.")
    ] = None,
    condition: Annotated[
        list[Condition] | None,
        Option(metavar="NAME", help=f"{', '.join(Condition)}. Repeatable. Default: all but blind."),
    ] = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="A seeded sample of N series.")] = 40,
    profile: ProfileFile = None,
    judge_model: Annotated[
        str | None, Option(metavar="PROVIDER/NAME", help="Judges the generated texts. Default: --model.")
    ] = None,
    judge_base_url: Annotated[str | None, Option(metavar="URL", help="The judge's server.")] = None,
    jobs: Annotated[int, Option(min=1, metavar="N", help="Calls to make at once.")] = 4,
    dry_run: DryRun = False,
    redact: Redact = True,
    as_json: AsJson = False,
    quiet: Annotated[bool, Option("--quiet", help="Print no progress and no warnings.")] = False,
) -> None:
    """Measure how well a model reads risk curves or other series, beside chance."""
    from safari.bench.curves.items import read_items
    from safari.bench.curves.measure import estimate, make_plan, measure
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_curves import print_benchmark
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.progress import counting
    from safari.scoring.engine import ScoreSettings

    plan = make_plan(model.settings(), judge_model, judge_base_url, task or (), condition or (), plot)
    items, warnings = read_items(
        paths, inputs.for_reader(), ScoreSettings(profile, mask=Mask(is_on=redact)), limit
    )
    with counting("Asking", len(items) * len(plan.conditions), quiet) as advance:
        result = estimate(items, plan) if dry_run else measure(items, plan, jobs, advance)
    result = replace(result, warnings=[*warnings, *result.warnings])
    for warning in () if quiet else result.warnings:
        warn(warning)
    if as_json:
        print_json(result.to_json())
    else:
        print_benchmark(new_console(), result)
    raise typer.Exit(ExitCode.OK if result.status == "ok" else ExitCode.INCONCLUSIVE)
