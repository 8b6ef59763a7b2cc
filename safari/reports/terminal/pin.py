"""A proposed check in the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from safari.checks.file import as_toml
from safari.checks.proposal import Pin, Proposal
from safari.reports.terminal.console import plain, styled_line
from safari.reports.terminal.layout import print_heading
from safari.reports.wording import count, dotted, spending
from safari.results import RunInfo


def print_pin(console: Console, run: RunInfo, result: Pin) -> None:
    print_heading(console, run)
    for line in _found(result, result.chosen) if result.chosen else _none(result):
        console.print(line, soft_wrap=True)
    if result.usage:
        console.print(plain(dotted("A model was asked", spending(result.usage)), "dim"), soft_wrap=True)


def _found(result: Pin, chosen: Proposal) -> Iterator[Text]:
    yield from _proposal(chosen)
    if len(result.proposals) > 1:
        yield Text("\nThese tell the runs apart too (--choose N):", "dim")
    for number, each in enumerate(result.proposals, 1):
        if each is not chosen:
            yield Text(f"  {number}  ", "dim") + styled_line(each.check.name)
    if result.added:
        yield plain(f"\nAdded to {chosen.check.place}", "green")
    elif result.output:
        yield plain(f"\nAlready at {chosen.check.place}, so nothing was added.")
    else:
        yield Text("\nNot saved: -o checks.toml adds it to that file.", "dim")


def _none(result: Pin) -> Iterator[Text]:
    yield Text(f"No check found for step {result.step}. ", "bold yellow") + plain(result.reason or "")
    if result.near_miss:
        yield Text("\nThis one comes close. If it is right, the passing runs named here are not:")
        yield from _proposal(result.near_miss)
        yield Text()
    if not result.usage:
        yield Text("With --model, a model proposes checks, which are tested in the same way.", "dim")


def _proposal(proposal: Proposal) -> Iterator[Text]:
    violation, passing, tool = proposal.violation, proposal.passing, proposal.check.tool
    yield plain(f"\n{as_toml(proposal.check)}", "bold")
    yield _row("Failing", f"breaks it at step {violation.step}. {violation.summary}")
    for quote in violation.evidence:
        yield _row("", f"step {quote.step}  ") + Text("  ") + styled_line(quote.quote, style="cyan")
    verb = "keeps" if passing.total == 1 else "keep"
    kept = f"{passing.total - passing.broken:,} of {count(passing.total, 'run')} {verb} it"
    who_calls = "one calls" if passing.applied == 1 else f"{passing.applied:,} call"
    yield _row("Passing", dotted(kept, tool and f"{who_calls} {tool}"))
    yield from (_row("", f"broken by {name}") for name in passing.broken_by)
    if proposal.rule:
        yield _row("Rule", f'"{proposal.rule}"')
    if proposal.caution:
        yield _row("Caution", proposal.caution, "yellow")


def _row(label: str, text: str, style: str = "") -> Text:
    return Text(f"{label:9}", "dim") + styled_line(text, 1000, style)
