"""`safari fit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from safari.cli.flags.common import AsJson, InputOptions, LabelsFile, Paths, Quiet
from safari.cli.flags.score import Embedder, FalseAlarms, SurprisalModel
from safari.errors import UsageError


def fit(
    paths: Paths,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write the profile.")],
    labels: LabelsFile = None,
    vocabulary: Annotated[
        bool, Option("--vocabulary/--no-vocabulary", help="Weigh the runs' words and tools, if that helps.")
    ] = True,
    false_alarms: FalseAlarms = 0.1,
    embedder: Embedder = None,
    surprisal_model: SurprisalModel = None,
    inputs: InputOptions,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Fit the risk score to your own passed and failed runs."""
    from safari.fitting.risk import fit as fitting
    from safari.fitting.risk.examples import labelled_runs
    from safari.reports.destinations import refuse_if_log
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_risk import print_fit
    from safari.reports.terminal.console import new_console, warn
    from safari.scoring.engine import ScoreSettings
    from safari.storage import check_writable

    if output.resolve() in [Path(path).resolve() for path in (*paths, labels) if path]:
        raise UsageError(f"{output} is an input, and would be overwritten")
    refuse_if_log(output)
    check_writable(output)
    options = ScoreSettings(embedder=embedder, surprisal_model=surprisal_model, false_alarms=false_alarms)
    warnings: list[str] = []
    runs = labelled_runs(paths, inputs.for_reader(), labels, warnings)
    fitted = fitting.fit(runs, options, warnings, output, vocabulary=vocabulary)
    for warning in () if quiet else fitted.warnings:
        warn(warning)
    if as_json:
        print_json(asdict(fitted))
    elif not quiet:
        print_fit(new_console(), fitted)
