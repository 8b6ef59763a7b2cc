"""`safari record --suite` in a terminal."""

import shlex
from collections import Counter

from rich.console import Console

from safari.llm.usage import Usage
from safari.reports.terminal.console import plain, print_trimmed, styled_line
from safari.reports.terminal.layout import hanging, inconclusive, print_next
from safari.reports.wording import count, dotted, usage_line
from safari.suites.result import SuiteRecording


def print_suite_recording(console: Console, result: SuiteRecording) -> None:
    outcomes = Counter(run.passed for run in result.runs)
    totals = dotted(
        f"{count(len(result.runs), 'run')} in {result.output}",
        f"{outcomes[True]} passed",
        f"{outcomes[False]} failed",
        outcomes[None] and f"{outcomes[None]} not graded",
    )
    console.print(plain(totals, "bold"), soft_wrap=True)
    graded = Counter(run.task_id for run in result.runs if run.passed is not None)
    if failed := Counter(run.task_id for run in result.runs if run.passed is False):
        names = ", ".join(f"{task} ({times} of {graded[task]})" for task, times in failed.most_common())
        print_trimmed(console, hanging([("Failed", styled_line(names, 300))]))
    resumed = result.resumed and f"{count(result.resumed, 'run')} kept from before"
    console.print(plain(dotted(resumed, usage_line(Usage(**result.usage))), "dim"), soft_wrap=True)
    if result.reason:
        again = (
            f"Repeat the command with the same folder to make the missing {count(result.remaining, 'run')}."
        )
        print_trimmed(console, inconclusive(f"{result.reason.rstrip('.')}. {again}"))
    elif failed:
        print_next(console, f"safari causes {shlex.quote(result.output)}")
