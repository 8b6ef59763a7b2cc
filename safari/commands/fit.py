"""`safari fit`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, PathLike
from safari.commands.options import PATHS, LabelOptions, MaskOptions, Runs
from safari.commands.score import Embedder, FalseAlarms, SurprisalModel

if TYPE_CHECKING:
    from safari.fitting.risk.fit import Fit


@dataclass(frozen=True, kw_only=True)
class FitOptions(LabelOptions, MaskOptions):
    runs: Annotated[Runs, PATHS] = field(kw_only=False)
    output: Annotated[PathLike, Flag("Where to write the profile.", "FILE", ("-o", "--output"))]
    vocabulary: Annotated[
        bool,
        Flag(
            "Also weigh the runs' words. The profile then stores them, names included.",
            names=("--vocabulary/--no-vocabulary",),
        ),
    ] = False
    false_alarms: FalseAlarms = 0.1
    embedder: Embedder = None
    surprisal_model: SurprisalModel = None


def fit(options: FitOptions) -> "Fit":
    """Fit a profile, and write it."""
    from safari.batch.sources import labelled_runs
    from safari.commands.destinations import check_output
    from safari.fitting.risk import fit as fitting
    from safari.scoring.engine import ScoreSettings

    sources, output, table = options.sources(options.runs), Path(options.output), options.label_table
    check_output(output, inputs=[*sources, options.labels])
    settings = ScoreSettings(
        embedder=options.embedder,
        surprisal_model=options.surprisal_model,
        false_alarms=options.false_alarms,
        mask=options.masking,
    )
    runs = labelled_runs(sources, options.reading, table)
    fitted = fitting.fit(runs, settings, output, vocabulary=options.vocabulary)
    if table and (unmatched := table.unmatched()):
        warning = f"{options.labels}: {len(unmatched):,} rows match no run, such as {unmatched[0].id!r}"
        return replace(fitted, warnings=(options.masking(warning), *fitted.warnings))
    return fitted
