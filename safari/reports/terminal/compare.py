"""`safari compare` in a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from safari.reports.summary import compare as words
from safari.reports.summary.causes import alerts, fraction
from safari.reports.terminal.causes import print_counts, print_detail, print_ending
from safari.reports.terminal.console import new_console, plain, print_trimmed, styled_line
from safari.reports.terminal.layout import hanging
from safari.reports.wording import dotted
from safari.triage.compare_result import TaskChange, VersionComparison

_STYLES = {"bad": "bold red", "good": "bold green", "open": "bold yellow", "plain": "bold"}
_WIDEST, _MOST_IN_FULL, _MOST_NAMED = 110, 5, 20


def print_comparison(result: VersionComparison) -> None:
    console = new_console()
    console.width = min(console.width, _WIDEST)
    headline, tone = words.headline(result)
    figures = hanging((name, plain(line)) for name, line in words.figures(result).items())
    print_trimmed(console, plain(headline, _STYLES[tone]), figures)
    for title, changes in words.tables(result).items():
        console.print()
        print_counts(console, "", plain(title, "bold"), ["old", "new"], "dim")
        for change in changes:
            print_counts(console, "", styled_line(change.name), [fraction(change.old), fraction(change.new)])
    regressed = [task for task in result.tasks if task.verdict == "regressed"]
    for task in regressed[:_MOST_IN_FULL]:
        _print_regressed(console, task)
    rest = {"Also regressed": result.regressed[_MOST_IN_FULL:], "Fixed": result.fixed, "Flaky": result.flaky}
    rest["Unpaired"] = result.unpaired if result.pass_rate else ()
    if named := [(title, _some(names)) for title, names in rest.items() if names]:
        print_trimmed(console, "", hanging(named))
    gate = "The gate tripped." if result.gate_tripped else ""
    print_ending(console, words.closing_lines(result), alerts(result.reason, result.errors), gate)


def _print_regressed(console: Console, task: TaskChange) -> None:
    console.print()
    title = styled_line(dotted(task.task, words.trials(task)), 300)
    console.print(Text.assemble(("Regressed  ", "red"), title), soft_wrap=True)
    for side, action in words.parting(task).items():
        print_detail(console, side, styled_line(action.did, 190))
        print_detail(console, "", styled_line(words.place(action), 1000, "dim"), wraps=False)
    if not words.parting(task):
        print_detail(console, "", plain("The two runs do and say the same."))


def _some(names: Sequence[str]) -> Text:
    more = f", and {len(names) - _MOST_NAMED:,} more in --json" if len(names) > _MOST_NAMED else ""
    return Text(", ").join(styled_line(name, 120) for name in names[:_MOST_NAMED]) + Text(more)
