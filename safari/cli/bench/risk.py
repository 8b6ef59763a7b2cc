"""`safari bench risk`."""

from dataclasses import asdict

from safari.cli.flags.common import AsJson, InputOptions, LabelsFile, Paths
from safari.cli.flags.score import Embedder, FalseAlarms, ProfileFile, SurprisalModel


def risk(
    paths: Paths,
    *,
    labels: LabelsFile = None,
    profile: ProfileFile = None,
    false_alarms: FalseAlarms = 0.1,
    embedder: Embedder = None,
    surprisal_model: SurprisalModel = None,
    inputs: InputOptions,
    as_json: AsJson = False,
) -> None:
    """Measure the risk score on runs with known outcomes, beside run length and plain TRACER."""

    from safari.bench.risk.measure import bench_risk
    from safari.fitting.risk.examples import labelled_runs
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.bench_risk import print_bench
    from safari.reports.terminal.console import new_console, warn
    from safari.scoring.engine import ScoreSettings

    options = ScoreSettings(profile, embedder, surprisal_model, false_alarms=false_alarms)
    warnings: list[str] = []
    bench = bench_risk(labelled_runs(paths, inputs.for_reader(), labels, warnings), options, warnings)
    for warning in bench.warnings:
        warn(warning)
    if as_json:
        print_json(asdict(bench))
    else:
        print_bench(new_console(), bench)
