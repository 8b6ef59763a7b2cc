"""The options that several commands share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from safari.datasets.labels import LabelTable
    from safari.readers import ReadOptions

Paths = Annotated[
    list[str], Argument(metavar="PATH...", help="Log files, folders of them, or - for standard input.")
]
OnePath = Annotated[str, Argument(metavar="PATH", help="A log file, a folder, or - for standard input.")]
AsJson = Annotated[bool, Option("--json", help="Write JSON, one object per line.")]
Quiet = Annotated[bool, Option("--quiet", help="Print only errors, and JSON if asked for.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate tokens and cost; call nothing.")]
Redact = Annotated[bool, Option("--redact/--no-redact", help="Mask keys, tokens and passwords.")]
Format = Annotated[
    str | None, Option("--format", metavar="NAME", help="The log's format. Default: by content.")
]
FieldMap = Annotated[
    str | None, Option("--map", metavar="FIELDS", help="Read unknown JSON: steps=...,agent=...,text=...")
]
LabelsFile = Annotated[
    Path | None, Option("--labels", metavar="CSV", help="Outcomes by run: id, with passed, task and others.")
]


@dataclass(frozen=True)
class InputOptions:
    format: Format = None
    field_map: FieldMap = None
    run_id: Annotated[
        str | None, Option("--run", metavar="ID", help="Only this run, or the runs of this task.")
    ] = None
    strict: Annotated[bool, Option("--strict", help="Refuse a log with damaged lines.")] = False

    def for_reader(self) -> "ReadOptions":
        from safari.readers import ReadOptions

        return ReadOptions(self.format, self.field_map, self.run_id, self.strict)


@dataclass(frozen=True)
class BatchOptions:
    only_failed: Annotated[
        bool, Option("--only-failed", help="Skip runs whose file or --labels says that they passed.")
    ] = False
    labels: LabelsFile = None
    as_json: AsJson = False
    quiet: Quiet = False
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML, a test case per run.")] = None
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a job summary.")] = None
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained report.")] = None
    jobs: Annotated[int, Option(min=1, metavar="N", help="How many runs to work on at once.")] = 1
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")] = None
    full: Annotated[bool, Option("--full", help="Print each run of a batch in full, not as a line.")] = False
    list_skipped: Annotated[
        bool, Option("--list-skipped", help="Give each skipped file and run a line, in JSON too.")
    ] = False

    @cached_property
    def label_table(self) -> "LabelTable | None":
        from safari.datasets.labels import read_labels

        return read_labels(self.labels) if self.labels else None
