"""`safari fix` in a terminal."""

import shlex
from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from safari.checks.check import Check
from safari.checks.file import as_toml
from safari.fixing.result import Fix, FixEstimate, TriedEdit
from safari.llm.usage import Usage
from safari.reports.summary.compare import points
from safari.reports.terminal.console import plain, print_trimmed, styled_line
from safari.reports.terminal.layout import hanging, inconclusive, print_next
from safari.reports.wording import count, dollars, dotted, usage_line
from safari.triage.paired import PassRate


def estimate_line(estimate: FixEstimate) -> str:
    runs = f"The agent will run about {estimate.replays} times, and at most {estimate.max_replays}"
    if estimate.cost is not None and estimate.max_cost is not None:
        return f"{runs}, for about {dollars(estimate.cost)} and up to {dollars(estimate.max_cost)}."
    if estimate.max_cost is not None:
        return f"{runs}, for up to {dollars(estimate.max_cost)}."
    return f"{runs}. The cost is not known; --max-cost caps it."


def print_fix(console: Console, result: Fix) -> None:
    if result.status == "ok":
        print_trimmed(console, plain(estimate_line(result.estimate)), plain("Nothing was run.", "dim"))
        return
    print_trimmed(console, _headline(result), *_accepted(result))
    if others := [each for each in result.candidates if each.outcome != "accepted"]:
        print_trimmed(console, "", plain("Not accepted", "bold"), _indented(hanging(_rows(others))))
    if result.status == "fixed":
        if remarks := [styled_line(line, 400) for line in _remarks(result)]:
            print_trimmed(console, "", *remarks)
        _print_checks(console, result)
    console.print()
    footer = dotted(
        count(result.replays, "run") + " of the agent",
        result.not_graded and f"{result.not_graded} did not count",
        usage_line(Usage(**result.usage)),
    )
    console.print(plain(footer, "dim"), soft_wrap=True)
    if result.kept:
        console.print(
            plain(f"The evidence: {shlex.join(['safari', 'compare', *result.kept])}", "dim"), soft_wrap=True
        )
    if result.apply:
        print_next(console, result.apply)


def _headline(result: Fix) -> Text:
    if result.status == "fixed" and result.pass_rate:
        which = "it" if len(result.accepted) == 1 else "them"
        sentence = f"{_change(result.pass_rate, f' that did not suggest {which}')}. No task got worse."
        return Text.assemble(("Fixed: ", "bold green"), plain(sentence))
    reason = f"{(result.reason or '').rstrip('.')}."
    if result.status == "inconclusive":
        return inconclusive(reason)
    return Text.assemble(("No fix: ", "bold red"), plain(reason))


def _change(rate: PassRate, which: str = "") -> str:
    interval = f"{points(round(rate.low, 2))} to {points(round(rate.high, 2))} points"
    return f"{rate.old:.0%} → {rate.new:.0%} on {count(rate.tasks, 'task')}{which} ({interval})"


def _accepted(result: Fix) -> Iterator[RenderableType]:
    for edit in result.accepted:
        yield ""
        for sign, text, style in (("-", edit.replaces, "red"), ("+", edit.text, "green")):
            yield from (plain(f"{sign} {line}", style) for line in (text or "").splitlines())
        step = len(result.accepted) > 1 and edit.pass_rate and _change(edit.pass_rate)
        if detail := dotted(edit.cause and f"Cause: {edit.cause}", step):
            yield _indented(styled_line(detail, 400, "dim"))


def _rows(edits: Sequence[TriedEdit]) -> Iterator[tuple[str, Text]]:
    for edit in edits:
        yield "·", styled_line(edit.text or f"Remove: {edit.replaces}", 300)
        change = f" {_change(edit.pass_rate)}." if edit.pass_rate and not edit.regressed else ""
        reason = f"refused, as {edit.reason}" if edit.outcome == "refused" else edit.reason
        yield "", styled_line(f"{reason[0].upper()}{reason[1:]}.{change}", 400, "dim")


def _remarks(result: Fix) -> Iterator[str]:
    if result.pass_rate and result.pass_rate.low <= 0:
        yield "The gain is beyond chance on these tasks, but they are too few to bound it on others."
    if result.failing:
        yield f"Still failing in some runs: {', '.join(result.failing)}"
    if result.reason:
        yield f"The search ended early, as {result.reason.rstrip('.')}."
    if not result.output:
        yield "Add these lines at the end of the agent's system prompt."


def _print_checks(console: Console, result: Fix) -> None:
    console.print()
    if not result.checks:
        print_trimmed(console, plain("No check by code tells these failures from the passing runs.", "dim"))
    elif result.pinned:
        names = hanging(("·", plain(check["name"])) for check in result.checks)
        print_trimmed(
            console, plain(f"Pinned in {result.pinned}, for safari check", "bold"), _indented(names)
        )
    else:
        print_trimmed(console, plain("To keep it away, put this in a file for safari check", "bold"))
        for check in result.checks:
            console.print(plain(as_toml(Check.from_table(check)).rstrip()), soft_wrap=True)


def _indented(part: RenderableType) -> Padding:
    return Padding(part, (0, 0, 0, 2), expand=False)
