"""What became of each entry of a report, in `learn critiques`."""

import shlex
from collections import Counter

from rich.console import Console
from rich.text import Text

from safari.errors import ExitCode
from safari.learning.critiques.result import UNFINISHED, CritiqueEntry, Critiques, CritiquesEstimate
from safari.reports.terminal.console import complain, plain, print_trimmed, styled_line
from safari.reports.terminal.layout import hanging, print_next
from safari.reports.wording import about_tokens, count, dollars, dotted, spending

_SHOWN = 10
_LABELS = {"replay": "blamed by replay", "model": "blamed by a model", "finding": "blamed by a finding"}
_CHECKS = {"schemas": "fits the schemas", "names": "only tool names checked", "no_calls": "calls no tool"}


def print_critiques(console: Console, result: Critiques) -> None:
    in_file = Counter(entry.path for entry in result.entries)

    def name(entry: CritiqueEntry) -> str:
        run = f"{entry.path}#{entry.id}" if in_file[entry.path] > 1 and entry.id else entry.path
        return dotted(run, entry.step is not None and f"step {entry.step}")

    console.print(plain(_headline(result), "bold"), soft_wrap=True)
    kept = [entry for entry in result.entries if entry.row]
    for entry in kept[:_SHOWN]:
        tries = entry.replay and "passes {0.repair_passed} of {0.repair_total}, against {0.logged_passed}"
        notes = _LABELS[str(entry.source)], _CHECKS[str(entry.checked)], tries and tries.format(entry.replay)
        lines = [(str(entry.row), styled_line(dotted(name(entry), *notes), 500))]
        print_trimmed(console, hanging([*lines, ("", styled_line(entry.critique or "", 200, "dim"))]))
    if len(kept) > _SHOWN:
        console.print(Text(f"and {len(kept) - _SHOWN:,} more", "dim"))
    if reasons := Counter(entry.reason for entry in result.entries if entry.reason):
        console.print(Text(f"\nNo row for {count(reasons.total(), 'run')} (--json lists each):"))
    for reason, number in reasons.most_common():
        entry = next(entry for entry in result.entries if entry.reason == reason)
        example = f"{'such as ' if number > 1 else ''}{name(entry)}: {entry.detail}"
        title = Text(f"{number:>4,} × {reason}  ", "yellow" if reason in UNFINISHED else "")
        console.print(title + styled_line(example, 500, "dim"), soft_wrap=True)
    if spent := dotted(result.replays and count(result.replays, "try", "tries"), spending(result.usage)):
        console.print(Text(f"\n{spent}", "dim"))
    if result.output and result.kind == "cgd" and not result.exit_code:
        print_next(
            console, f"safari learn train {shlex.quote(result.output)} --student NAME --method cgd -o DIR"
        )


def complain_of_failures(result: Critiques) -> None:
    """The first entry with the cause of an exit code 2 or 4, on standard error."""
    if result.exit_code in (ExitCode.BAD_INPUT, ExitCode.PROVIDER_FAILED):
        entry = next(entry for entry in result.entries if UNFINISHED.get(entry.reason) == result.exit_code)
        complain(f"{entry.path}: {entry.detail}")


def _headline(result: Critiques) -> str:
    if result.estimate:
        return _estimate(result.estimate)
    rows = count(result.rows, "CGD row" if result.kind == "cgd" else "preference pair")
    return f"Wrote {rows} to {result.output}" if result.output else "No row was written."


def _estimate(estimate: CritiquesEstimate) -> str:
    return dotted(
        f"Dry run: {count(estimate.calls, 'step')} to critique",
        estimate.replays and count(estimate.replays, "try", "tries"),
        about_tokens(estimate.tokens),
        "cost unknown" if estimate.cost is None else f"about {dollars(estimate.cost)}",
    )
