"""`safari bench risk`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import as_path
from safari.commands.options import PATHS, LabelOptions, MaskOptions, Runs
from safari.commands.score import Embedder, FalseAlarms, ProfileFile, SurprisalModel

if TYPE_CHECKING:
    from safari.bench.risk.measure import RiskBench


@dataclass(frozen=True, kw_only=True)
class RiskBenchOptions(LabelOptions, MaskOptions):
    paths: Annotated[Runs, PATHS]
    profile: ProfileFile = None
    false_alarms: FalseAlarms = 0.1
    embedder: Embedder = None
    surprisal_model: SurprisalModel = None


def risk(options: RiskBenchOptions) -> "RiskBench":
    from safari.batch.sources import labelled_runs
    from safari.bench.risk.measure import bench_risk
    from safari.scoring.engine import ScoreSettings

    settings = ScoreSettings(
        profile=as_path(options.profile),
        embedder=options.embedder,
        surprisal_model=options.surprisal_model,
        false_alarms=options.false_alarms,
        mask=options.masking,
    )
    table = options.label_table
    result = bench_risk(labelled_runs(options.sources(options.paths), options.reading, table), settings)
    if table and (unmatched := table.unmatched()):
        warning = f"{options.labels}: {len(unmatched):,} rows match no run, such as {unmatched[0].id!r}"
        return replace(result, warnings=(options.masking(warning), *result.warnings))
    return result
