"""What `causes` and `compare` share: one result for a whole batch, and its way out."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Exit, Option

from safari.cli.flags.common import InputOptions, Quiet
from safari.masking import Mask

if TYPE_CHECKING:
    from safari.triage.collection import BatchSettings
    from safari.triage.compare_result import VersionComparison
    from safari.triage.result import Causes

Jobs = Annotated[int, Option(min=1, metavar="N", help="How many runs to work on at once.")]
_MOST_NAMED = 3


@dataclass(frozen=True)
class OutputOptions:
    as_json: Annotated[bool, Option("--json", help="Write one JSON object.")] = False
    quiet: Quiet = False
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a job summary.")] = None
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained report.")] = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.junit, self.markdown, self.html) if path]

    def check(self, *inputs: str | Path | None) -> None:
        if self.files:
            from safari.reports.destinations import check_destinations

            check_destinations(self.files, filter(None, inputs))


@contextmanager
def watched(
    paths: Sequence[str],
    inputs: InputOptions,
    output: OutputOptions,
    jobs: int,
    scheduler: str | None,
    mask: Mask,
) -> Iterator["BatchSettings"]:
    """The settings for a batch, whose progress shows if standard error is a terminal."""
    from safari.readers import find_files
    from safari.reports.terminal.progress import Progress
    from safari.triage.collection import BatchSettings

    if output.quiet or not sys.stderr.isatty():
        yield BatchSettings(inputs.for_reader(), jobs, scheduler, mask)
        return
    progress = Progress(lambda: sum(1 for _ in find_files(paths)))
    with progress.showing():
        yield BatchSettings(inputs.for_reader(), jobs, scheduler, mask, progress.count)


def finish(result: "Causes | VersionComparison", output: OutputOptions, show: Callable[[], None]) -> NoReturn:
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import complain, note, warn
    from safari.reports.wording import count

    for message, runs in Counter(error.line for error in result.errors).items():
        complain(message if runs == 1 else f"{message} ({runs} runs)")
    for warning in () if output.quiet else result.warnings:
        warn(warning)
    if output.as_json:
        print_json(result.to_json())
    elif not output.quiet:
        show()
    if output.files:
        from safari.reports.triage_files import write_reports

        write_reports(result, output.junit, output.markdown, output.html)
    if (files := [skip["path"] for skip in result.skipped]) and not output.quiet:
        names = ", ".join(files[:_MOST_NAMED]) + (", …" if len(files) > _MOST_NAMED else "")
        note(f"Passed over {count(len(files), 'file')} with no run to read: {names}")
    if (output.quiet or output.as_json) and (result.gate_tripped or result.reason):
        note("the gate tripped" if result.gate_tripped else f"inconclusive: {result.reason}")
    raise Exit(result.exit_code)
