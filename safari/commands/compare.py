"""`safari compare` and `safari.compare`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from safari.commands.declaring import Flag, PathLike, with_keywords
from safari.commands.options import FindingOptions, Jobs, LabelOptions, MaskOptions, ModelOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.triage.collection import Collection
    from safari.triage.compare_result import VersionComparison

_OLD = Flag("The earlier version's runs: a file or a folder.", "OLD", typed_as=str, is_argument=True)
_NEW = Flag("The later version's.", "NEW", typed_as=str, is_argument=True)


@dataclass(frozen=True, kw_only=True)
class CompareOptions(ModelOptions, FindingOptions, LabelOptions, MaskOptions):
    old: Annotated[PathLike, _OLD] = field(kw_only=False)
    new: Annotated[PathLike, _NEW] = field(kw_only=False)
    old_labels: Annotated[PathLike | None, Flag("As --labels, for OLD alone.", "CSV")] = None
    new_labels: Annotated[PathLike | None, Flag("As --labels, for NEW alone.", "CSV")] = None
    fail_on: Annotated[
        Literal["regression"] | None, Flag("Exit with 1 if the pass rate drops beyond chance.", "regression")
    ] = None
    causes: Annotated[
        PathLike | None, Flag("Count these saved causes too. Only they may need a model.", "FILE")
    ] = None
    sample: Annotated[int, Flag("A model reads the runs of at most N tasks.", "N", least=1)] = 40
    jobs: Jobs = 1
    run: str | None = None  # the keyword for --run, as is `run_id`


def compare(
    options: CompareOptions,
    on_run: Callable[[str], None] | None = None,
    on_result: "Callable[[VersionComparison, Collection], None] | None" = None,
) -> "VersionComparison":
    """`on_run` is given the path of each run that is finished, and `on_result` the result with its runs."""
    from safari.datasets.labels import read_labels
    from safari.triage.cause_list import read_causes
    from safari.triage.collection import BatchSettings
    from safari.triage.compare import CompareSettings, Version, compare_versions

    def version(path: PathLike, own_labels: PathLike | None) -> Version:
        return Version(fspath(path), read_labels(own_labels) if own_labels else options.label_table)

    if options.old == options.new == "-":
        raise UsageError("only one of OLD and NEW can be standard input")
    batch = BatchSettings(
        reading=replace(options.reading, run_id=options.run or options.run_id),
        jobs=options.jobs,
        mask=options.masking,
        is_gated=options.fail_on is not None,
        on_run=on_run,
        on_result=on_result,
    )
    settings = CompareSettings(
        known=read_causes(Path(options.causes)) if options.causes else (),
        model=options.model_settings,
        sample=options.sample,
    )
    old, new = version(options.old, options.old_labels), version(options.new, options.new_labels)
    return compare_versions(old, new, batch, settings)


@with_keywords(CompareOptions)
def comparison_of(options: CompareOptions) -> "VersionComparison":
    """Compare two versions' runs, each a file or a folder, task by task. Unread runs are in `errors`."""
    return compare(options)
