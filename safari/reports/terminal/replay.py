"""`safari record` and `safari replay` in a terminal."""

import shlex

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from safari.replaying.result import Discarded, IgnoredDifference, Recording, Replay, ReplayEstimate, Trial
from safari.replaying.settings import ReplaySettings
from safari.reports.summary.replay import interval, passes, start_name, summarise
from safari.reports.terminal.console import new_console, note, plain, print_trimmed, styled_line
from safari.reports.terminal.layout import filled, hanging, print_heading, print_next
from safari.reports.wording import about_tokens, count, dollars, dotted, usage_line
from safari.results import RunInfo
from safari.text.excerpts import one_line

_STYLES = {"bad": "bold red", "open": "bold yellow", "good": "bold green", "plain": "bold"}
_PLOT_WIDTH = 31
_MOST_IGNORED_SHOWN = 12


def note_secrets(what_holds: str) -> None:
    note(f"{what_holds} the conversation unmasked, with any secrets in it: keep it private.")


def print_recording(result: Recording) -> None:
    """On standard error, as standard output is the agent's."""
    outcome = "the run passed" if result.passed else "the run failed"
    note(dotted(f"Recorded {result.output}", usage_line(result.usage), outcome))
    if not result.passed:
        print_next(new_console(stderr=True), f"safari investigate {shlex.quote(str(result.output))}")


def print_estimate(console: Console, run: RunInfo, estimate: ReplayEstimate) -> None:
    print_heading(console, run, "dry run")
    tries, cost = count(estimate.replays, "try", "tries"), "not known"
    if estimate.replays < estimate.max_replays:
        tries = f"about {tries}, and at most {estimate.max_replays}"
    if estimate.cost is not None and estimate.max_cost is not None:
        cost = f"about {dollars(estimate.cost)}, and up to {dollars(estimate.max_cost)}"
    rows = {"Runs the agent": tries, "Live calls": about_tokens(estimate.tokens), "Cost": cost}
    print_trimmed(console, hanging((name, plain(text)) for name, text in rows.items()))
    basis = dotted(estimate.model, "if each try is as long as the logged run", "nothing was run")
    console.print(plain(basis, "dim"), soft_wrap=True)


def print_replay(
    console: Console, run: RunInfo, result: Replay, settings: ReplaySettings, next_command: str | None
) -> None:
    summary = summarise(run, result, settings)
    print_heading(console, run)
    console.print()
    headline = Text.assemble((f"{summary.label}: ", _STYLES[summary.tone]), plain(summary.sentence))
    print_trimmed(console, headline)
    is_search = settings.start is None
    rows = [
        (name, passes(trial), *(() if is_search else (_bar(trial), Text(interval(trial), "dim"))))
        for name, trial in summary.counts
    ]
    if rows:
        print_trimmed(console, _indented(filled(Table.grid(padding=(0, 2)), rows)))
    if is_search and result.excerpt:
        print_trimmed(console, _indented(styled_line(result.excerpt, 200, "dim")))
    if is_search and result.trials:
        console.print()
        print_trimmed(console, _plot(run, result))
    for discarded in result.discarded:
        console.print()
        _print_discarded(console, discarded)
    for error in result.errors:
        console.print()
        label = f"{count(error.tries, 'try', 'tries')} failed as "
        print_trimmed(console, Text.assemble((label, "yellow"), plain(error.message)))
    if result.ignored:
        console.print()
        _print_ignored(console, result.ignored)
    console.print()
    console.print(plain(summary.footer, "dim"), soft_wrap=True)
    if next_command:
        print_next(console, next_command)


def _indented(part: Table | Text) -> Padding:
    return Padding(part, (0, 0, 0, 2), expand=False)


def _plot(run: RunInfo, result: Replay) -> Table:
    """A row for each step that tries started from."""
    marks: dict[int | None, Text] = {redo.start: Text("← falls too", "red") for redo, _ in result.falls}
    marks |= {result.lead: Text("← likeliest", "yellow"), result.step: Text("← decides", "bold red")}
    rows = (
        (start_name(trial, run), _bar(trial), f"{trial.passed} of {trial.total}", marks.get(trial.start, ""))
        for trial in result.trials
    )
    axis = "0%" + "chance of passing".center(_PLOT_WIDTH - 6) + "100%"
    columns = (Column("Redo from", no_wrap=True), Column(axis), Column("", justify="right"), Column(""))
    return filled(Table(*columns, box=None, pad_edge=False, header_style="dim"), rows)


def _bar(trial: Trial) -> Text:
    """The share that passed as a dot, on a line that spans its 95% interval."""
    low, share, high = (
        round(x * (_PLOT_WIDTH - 1)) for x in (trial.low, trial.passed / trial.total, trial.high)
    )
    return Text.assemble(
        ("·" * low, "dim"),
        "─" * (share - low),
        ("●", "bold"),
        "─" * (high - share),
        ("·" * (_PLOT_WIDTH - 1 - high), "dim"),
    )


def _print_ignored(console: Console, ignored: tuple[IgnoredDifference, ...]) -> None:
    differences = count(len(ignored), "difference")
    print_trimmed(console, plain(f"Ignored {differences} from the log in ids and times:"))
    shown = ignored[:_MOST_IGNORED_SHOWN]
    rows = [(f"step {each.step}", _change(each)) for each in shown]
    if len(ignored) > len(shown):
        rows.append(("", plain(f"and {len(ignored) - len(shown)} more, which --json and --html list", "dim")))
    print_trimmed(console, _indented(hanging(rows)))


def _change(difference: IgnoredDifference) -> Text:
    change = plain(f"{one_line(difference.logged, 80)} → {one_line(difference.sent, 80)}")
    return Text.assemble(change, ("  carried into later replies" if difference.carried else "", "dim"))


def _print_discarded(console: Console, discarded: Discarded) -> None:
    label = "1 try does not count: " if discarded.tries == 1 else f"{discarded.tries} tries do not count: "
    print_trimmed(console, Text.assemble((label, "yellow"), plain(discarded.message)))
    if (drift := discarded.drift) and drift.sent is not None:
        print_trimmed(console, _indented(hanging([("log", plain(drift.logged)), ("now", plain(drift.sent))])))
        hint = "If a try leaves something behind, use --reset. If this may differ, name it with --vary REGEX."
        print_trimmed(console, _indented(plain(hint, "dim")))
