"""`safari causes` in a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from safari.reports.summary import causes as words
from safari.reports.summary import sessions
from safari.reports.terminal.console import new_console, plain, print_trimmed, styled_line
from safari.reports.wording import dotted
from safari.triage.result import Behaviour, Causes, Correction

_WIDEST, _COLUMN, _MOST_ALSO, _INDENT = 110, 12, 2, 6


def print_causes(result: Causes) -> None:
    console = new_console()
    console.width = min(console.width, _WIDEST)
    console.print(plain(words.run_totals(result), "dim"))
    if result.estimate:
        console.print(plain("\n".join(words.estimate_lines(result.estimate))))
        return
    print_trimmed(console, plain(words.headline(result), "bold"))
    sections = words.sections(result)
    _print_faults(console, sections)
    sides = words.columns(result)
    for title, part in words.ranked(result):
        console.print()
        print_counts(console, "", plain(title, "bold"), [words.column_title(side) for side in sides], "dim")
        for number, cause in enumerate(part, 1):
            if number > 1:
                console.print()
            _print_cause(console, "·" if title else str(number), cause, sides, result.corrections)
    _print_examples(console, [fault for _, faults in sections for fault in faults])
    _print_corrections(console, sessions.unexplained(result))
    print_ending(
        console,
        words.closing_lines(result),
        words.alerts(result.reason, result.errors),
        words.gate_line(result),
    )
    if command := words.next_command(result):
        console.print(styled_line(f"Next: {command}", 2000, "dim"), soft_wrap=True)


def print_counts(console: Console, label: str, name: Text, cells: Sequence[str], style: str = "") -> None:
    """A name that wraps under itself, with columns of counts at the right of its first line."""
    column = max(_COLUMN, *(len(cell) + 2 for cell in cells))
    width = max(console.width - 3 - column * len(cells), 20)
    first, *rest = name.wrap(console, width)
    first.truncate(width, pad=True)
    counts = plain("".join(cell.rjust(column) for cell in cells), style)
    console.print(Text.assemble(f"{label:<3}", first, counts), soft_wrap=True)
    for line in rest:
        line.rstrip()
        console.print(Text("   ") + line, soft_wrap=True)


def print_detail(console: Console, label: str, text: Text, *, wraps: bool = True) -> None:
    """Paths are printed without `wraps`, so that they are never broken."""
    for number, line in enumerate(text.wrap(console, max(console.width - 9, 20)) if wraps else [text]):
        line.rstrip()
        console.print(Text.assemble((f"   {'' if number else label:<6}", "dim"), line), soft_wrap=True)


def print_ending(console: Console, notes: Sequence[str], alerts: Sequence[str], gate: str) -> None:
    lines = [*(plain(line, "dim") for line in notes), *(plain(line, "bold yellow") for line in alerts)]
    if lines or gate:
        print_trimmed(console, "", *lines, *([plain(gate, "bold red")] if gate else []))


def _print_faults(console: Console, sections: Sequence[tuple[str, Sequence[Behaviour]]]) -> None:
    """In few lines each, so that all of a job's faults fit on the first screen. Examples come last."""
    for title, faults in sections:
        print_trimmed(console, "", plain(title, "bold"))
        for fault in faults:
            name = styled_line(fault.name, style="bold cyan")
            name.append("  new" if fault.is_new else "", "bold red")
            quoted = [words.seen_in(each) for each in fault.examples[:1] if each.grader_evidence]
            _print_indented(
                console,
                f"{fault.count:,}",
                name + "  " + styled_line(next(iter(quoted), words.spread(fault)), 160),
            )
            _print_indented(console, "", styled_line(fault.fix, 300, "dim"))


def _print_examples(console: Console, faults: Sequence[Behaviour]) -> None:
    if examples := [(fault, each) for fault in faults for each in fault.examples[:1]]:
        print_trimmed(console, "", plain("Examples of the faults at the top", "bold"))
    for fault, example in examples:
        name = f"{fault.name} ({fault.party})" if fault.party else fault.name
        why = example.summary if fault.basis == "model" else ""
        _print_indented(console, "·", styled_line(f"{name}: {why or words.seen_in(example)}", 300))
        console.print(Text(" " * _INDENT) + styled_line(words.place(example), 1000, "dim"), soft_wrap=True)


def _print_corrections(console: Console, corrections: Sequence[Correction]) -> None:
    if corrections:
        print_trimmed(console, "", plain("Your latest corrections", "bold"))
    for each in corrections:
        _print_indented(console, "·", styled_line(sessions.in_words(each), 200))
        place = styled_line(f"{each.run}, step {each.step}", 1000, "dim")
        console.print(Text(" " * _INDENT) + place, soft_wrap=True)


def _print_indented(console: Console, label: str, text: Text) -> None:
    for number, line in enumerate(text.wrap(console, max(console.width - _INDENT, 20))):
        line.rstrip()
        margin = f"{'' if number else label}  ".rjust(_INDENT)
        console.print(Text.assemble((margin, "bold"), line), soft_wrap=True)


def _print_cause(
    console: Console, label: str, cause: Behaviour, sides: Sequence[str], corrections: Sequence[Correction]
) -> None:
    name = styled_line(cause.name, style="" if cause.doubt else "bold cyan")
    name.append("  new" if cause.is_new else "", "bold red")
    print_counts(console, label, name, [words.fraction(getattr(cause, side)) for side in sides])
    for example in cause.examples[:1]:
        print_detail(console, "See", styled_line(words.place(example), 1000), wraps=False)
        for each in example.evidence[-2:] if words.is_told_in_full(cause) else ():
            quote = Text.assemble("“", styled_line(each.quote, 180), "”", style="italic")
            print_detail(console, sessions.speakers(example, corrections).get(each.step, ""), quote)
    if words.is_told_in_full(cause):
        if cause.rule:
            print_detail(console, "Rule", Text.assemble("“", styled_line(cause.rule.quote, 300), "”"))
        if cause.also:
            print_detail(console, "Also", styled_line("; ".join(cause.also[:_MOST_ALSO]), 300))
        if cause.fix:
            print_detail(console, "Try", styled_line(cause.fix, 600))
        if check := words.check_in_words(cause):
            print_detail(console, "Check", styled_line(check, 300))
    print_detail(
        console, "", styled_line(dotted(words.certainty(cause), not cause.doubt and cause.id), 300, "dim")
    )
