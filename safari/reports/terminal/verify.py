"""`safari verify` in the terminal."""

from rich.console import Console
from rich.text import Text

from safari.investigation.verify import Verification
from safari.reports.terminal.console import View, styled_line
from safari.reports.wording import count
from safari.results import RunInfo


class VerificationsView(View[Verification]):
    def __init__(self) -> None:
        self._runs = self._differing = self._quotes = 0

    def add(self, console: Console, run: RunInfo, result: Verification) -> None:
        self._runs += 1
        self._quotes += result.quotes
        if result.differences:
            self._differing += 1
            console.print(styled_line(run.name, 500, "bold"), soft_wrap=True)
        for difference in result.differences:
            console.print(Text("  ") + styled_line(difference, 600), soft_wrap=True)

    def finish(self, console: Console) -> None:
        runs = count(self._runs, "run")
        if self._differing:
            console.print(Text(f"The report differs from the logs in {self._differing:,} of {runs}.", "red"))
        else:
            console.print(Text(f"Checked {runs} and {count(self._quotes, 'quote')}: all match.", "green"))
