"""`safari bench attribution`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from safari.cli.flags.common import AsJson, InputOptions, Redact
from safari.cli.flags.model import ModelOptions
from safari.errors import ExitCode
from safari.masking import Mask


def attribution(
    path: Annotated[
        str, Argument(metavar="PATH", help="Who&When, AgentRx or TRAIL as published, or runs for --labels.")
    ],
    model: ModelOptions,
    inputs: InputOptions,
    labels: Annotated[
        Path | None, Option(metavar="CSV", help="Your own labels: the columns id, step and optionally agent.")
    ] = None,
    stretch: Annotated[
        int,
        Option(min=0, max=1000, metavar="N", help="Bury each fault N windows deep in the other runs' steps."),
    ] = 0,
    baselines: Annotated[
        bool, Option(help="With a model, also ask it with the whole log in one call, and step by step.")
    ] = True,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="A seeded sample of N runs a set.")] = None,
    max_turns: Annotated[int, Option(min=1, metavar="N", help="Model turns for one investigation.")] = 30,
    jobs: Annotated[int, Option(min=1, metavar="N", help="Runs to put to the model at once.")] = 1,
    redact: Redact = True,
    as_json: AsJson = False,
    quiet: Annotated[bool, Option("--quiet", help="Print no progress and no warnings.")] = False,
) -> None:
    """Measure how often the labelled step is found, beside guessing and the paper's baselines."""
    from safari.bench.attribution.measure import Plan, measure
    from safari.datasets.attribution_sets import read_sets
    from safari.datasets.labels import read_labels
    from safari.datasets.stretch import DEFAULT_WINDOW
    from safari.investigation.engine import InvestigationSettings
    from safari.llm.client import connect
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_attribution import print_legend, print_set
    from safari.reports.terminal.console import complain, new_console, warn
    from safari.reports.terminal.progress import counting

    settings = model.settings()
    client = connect(settings) if settings else None
    window = client.window if client else model.context_window or DEFAULT_WINDOW
    options = InvestigationSettings(max_turns=max_turns, mask=Mask(is_on=redact))
    plan = Plan(client, options, baselines, stretch, window, jobs, limit)
    found = read_sets(path, inputs.for_reader(), read_labels(labels) if labels else None)
    console, code = new_console(), ExitCode.OK
    for warning in () if quiet else found.warnings:
        warn(warning)
    for name, runs in found.sets.items():
        with counting("Measuring", min(len(runs), limit or len(runs)), quiet) as advance:
            report = measure(name, runs, plan, advance)
        for warning in () if quiet else report.warnings:
            warn(warning)
        if report.error:
            complain(report.error)
            code = ExitCode.PROVIDER_FAILED
        if as_json:
            print_json(report.to_json() | {"warnings": [*found.warnings, *report.warnings]})
        else:
            print_set(console, report)
    if not as_json:
        print_legend(console)
    raise typer.Exit(code)
