"""The options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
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
