"""`safari bench judge`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from safari.cli.flags.common import AsJson, InputOptions
from safari.cli.flags.model import ModelOptions
from safari.commands.judge import QuestionOptions
from safari.errors import ExitCode
from safari.storage import read_text


def judge(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Rows of input, output and people's scores, or folders.")
    ],
    asked: QuestionOptions,
    model: ModelOptions,
    inputs: InputOptions,
    guidance: Annotated[
        Path | None, Option(metavar="FILE", help="Further instructions for the judge.")
    ] = None,
    rating: Annotated[bool, Option(help="Also ask the same model for a single 1–5 rating.")] = True,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="A seeded sample of N items a file.")
    ] = None,
    as_json: AsJson = False,
    quiet: Annotated[bool, Option("--quiet", help="Print no progress and no warnings.")] = False,
) -> None:
    """Correlate the judge's scores with people's, beside a single rating and bigram overlap."""
    from safari.bench.judge.measure import bench_judge, read_sets, rubric_for
    from safari.judging.engine import open_model
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_judge import print_benchmark, print_summary
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.progress import counting

    opened, console, reports = open_model(model.settings()), new_console(), []
    sets, warnings = read_sets(paths, inputs.for_reader(), limit)
    text = read_text(guidance).strip() if guidance else None
    rubrics = [
        (asked if asked.has_questions else QuestionOptions(rubric=rubric_for(items))).assembled(text)
        for items in sets
    ]
    for warning in () if quiet else warnings:
        warn(warning)
    for items, rubric in zip(sets, rubrics, strict=True):
        with counting("Judging", len(items), quiet) as advance:
            report = bench_judge(
                items, rubric, opened, asked.judge_settings(), with_rating=rating, advance=advance
            )
        reports.append(report)
        for warning in () if quiet else report.warnings:
            warn(warning)
        if as_json:
            print_json(report.to_json() | {"warnings": [*warnings, *report.warnings]})
        else:
            print_benchmark(console, report)
    if not as_json:
        print_summary(console, reports)
    raise typer.Exit(ExitCode.OK if all(one.status == "ok" for one in reports) else ExitCode.INCONCLUSIVE)
