"""Where a command's results go. These options belong to the command line alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from safari.commands.declaring import Flag, Options


@dataclass(frozen=True, kw_only=True)
class JsonOutput(Options):
    section = "Output"

    as_json: Annotated[bool, Flag("Write JSON, one object per line.", names=("--json",))] = False


@dataclass(frozen=True, kw_only=True)
class QuietOutput(JsonOutput):
    section = "Output"

    quiet: Annotated[bool, Flag("Print only errors, and JSON if asked for.")] = False


@dataclass(frozen=True, kw_only=True)
class ReportOutput(QuietOutput):
    section = "Output"

    junit: Annotated[Path | None, Flag("Write JUnit XML.", "FILE")] = None
    markdown: Annotated[Path | None, Flag("Write a job summary.", "FILE")] = None
    html: Annotated[Path | None, Flag("Write a self-contained report.", "FILE")] = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.junit, self.markdown, self.html) if path]


@dataclass(frozen=True, kw_only=True)
class BatchOutput(ReportOutput):
    section = "Output"

    full: Annotated[bool, Flag("Print each run of a batch in full, not as a line.")] = False
    list_skipped: Annotated[bool, Flag("Give each skipped file and run a line, in JSON too.")] = False
