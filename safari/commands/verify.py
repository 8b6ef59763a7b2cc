"""`safari verify`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, PathLike
from safari.commands.options import FormatOptions, MaskOptions
from safari.errors import InputError

if TYPE_CHECKING:
    from safari.investigation.verify import Verification
    from safari.results import Outcome


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(FormatOptions, MaskOptions):
    report: Annotated[PathLike, Flag("The output of `investigate --json`.", "REPORT", is_argument=True)]
    root: Annotated[
        PathLike | None, Flag("Where the report's paths start. Default: here, or beside it.", "DIR")
    ] = None
    log: Annotated[str | None, Flag("The log, if it was piped in or renamed.", "FILE")] = None
    labels: Annotated[PathLike | None, Flag("The table that names the graders' outputs.", "CSV")] = None


def verify(options: VerifyOptions) -> "Iterator[Outcome[Verification]]":
    from safari.datasets.labels import read_labels
    from safari.investigation.verify import Logs, verify_report
    from safari.readers import ReadOptions

    report = Path(options.report)
    folders = [Path(options.root)] if options.root else [Path(), report.parent]
    reading = ReadOptions(format=options.format, field_map=options.field_map)
    labels = None if options.labels is None else read_labels(options.labels)
    outcomes = verify_report(report, Logs(folders, reading, options.log, labels), options.masking)
    if (first := next(outcomes, None)) is None:
        raise InputError(f"{report}: it holds no results to check")
    yield first
    yield from outcomes
