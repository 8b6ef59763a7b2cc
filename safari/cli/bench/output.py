"""The output options of the benchmarks."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated

from safari.cli.output import JsonOutput
from safari.commands.declaring import Flag


@dataclass(frozen=True, kw_only=True)
class BenchOutput(JsonOutput):
    section = "Output"

    quiet: Annotated[bool, Flag("Print no progress and no warnings.")] = False

    def counting(self, title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
        from safari.reports.terminal.progress import counting

        return counting(title, total, self.quiet)

    def warn(self, warnings: Iterable[str]) -> None:
        from safari.reports.terminal.console import warn

        for warning in () if self.quiet else warnings:
            warn(warning)
