"""`safari learn credit` in a terminal."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.table import Column

from safari.commands.learn.credit import CreditOptions
from safari.learning.credit.result import Credits, RunCredit
from safari.reports.terminal.console import (
    complain,
    new_console,
    note,
    plain,
    print_trimmed,
    styled_line,
    warn,
)
from safari.reports.terminal.layout import hanging, table
from safari.reports.wording import count, dotted

_MOST_LISTED, _MOST_NAMED = 10, 3
_SOURCES = {"replay": "replay", "model": "a model", "finding": "a finding"}


def print_problems(result: Credits, quiet: bool) -> None:
    """On standard error, whatever the output."""
    for outcome in result.outcomes:
        if failure := outcome.failure:
            is_named = outcome.run.path in failure.message or outcome.run.id is None
            complain(failure.message if is_named else f"{outcome.run.name}: {failure.message}")
    if quiet:
        return
    warnings = [*dict.fromkeys(each for outcome in result.outcomes for each in outcome.warnings)]
    for warning in (*warnings[:_MOST_LISTED], *result.warnings):
        warn(warning)
    if len(warnings) > _MOST_LISTED:
        warn(f"{len(warnings) - _MOST_LISTED:,} more are on the runs' lines in --json")
    for lack, column in ("outcome", "passed or reward"), ("task id", "task"):
        if names := [each.run.name for each in result.runs if not each.group and lack in str(each.reason)]:
            advice = f"--labels takes a CSV with the columns id and {column}"
            warn(f"no {lack}, and so no advantage, for {count(len(names), 'run')}: {_some(names)}. {advice}")
    if files := [skip.run.path for skip in result.skipped]:
        note(f"Passed over {count(len(files), 'file')} with no run to read: {_some(files)}")


def print_credits(result: Credits, options: CreditOptions, full: bool) -> None:
    console, counts = new_console(), result.counts
    grouped = count(sum(group.runs for group in result.groups), "run")
    headline = f"{grouped} in {count(counts.total, 'group')}, of which {counts.no_gradient:,} "
    headline += f"{'gives' if counts.no_gradient == 1 else 'give'} no gradient."
    figures = hanging((name, plain(text)) for name, text in _figures(result, options) if text)
    print_trimmed(console, plain(headline if counts.total else "No run is in a group.", "bold"), figures)
    blamed = [each for each in result.runs if each.label and each.advantage]
    for each in result.runs if full else blamed[:_MOST_LISTED]:
        _print_run(console, each)
    if not full and len(blamed) > _MOST_LISTED:
        console.print(plain(f"\nAnd {len(blamed) - _MOST_LISTED:,} more: see --full or --json.", "dim"))
    if options.local_model:
        _print_ranks(console, result)


def _figures(result: Credits, options: CreditOptions) -> Iterator[tuple[str, str]]:
    counts = result.counts
    kinds = {
        "where all passed": counts.all_passed,
        "where none passed": counts.none_passed,
        "with equal rewards": counts.equal_rewards,
        "with only one run": counts.single_run,
    }
    yield "No gradient", dotted(*(n and f"{n:,} {kind}" for kind, n in kinds.items()))
    moving = [each for each in result.runs if each.advantage]
    sources = Counter(each.label.source for each in moving if each.label)
    told = ", ".join(f"{runs:,} by {_SOURCES[source]}" for source, runs in sources.most_common())
    yield "Blamed", f"a step in {count(sources.total(), 'run')}: {told}" if told else ""
    flat = Counter(each.reason for each in result.runs if each.group and each.reason)
    yield "Flat", "\n".join(f"{runs:,} × {reason}" for reason, runs in flat.most_common())
    lost = Counter(each.reason for each in result.runs if not each.group)
    lost["it could not be read"] = len(result.errors)
    yield "Left out", "\n".join(f"{n:,} × {reason}" for reason, n in lost.items() if n)
    yield "Wrote", "" if result.rows is None else f"{count(result.rows, 'row')} to {options.output}"
    if moving and not options.report:
        yield "Next", "confirm a failed run's step with `safari replay --find --json`, and add --report FILE"


def _print_run(console: Console, credit: RunCredit) -> None:
    console.print()
    console.print(styled_line(credit.run.name, 500, "bold"), soft_wrap=True)
    value = "no advantage" if credit.advantage is None else f"{credit.advantage:+.2f}"
    task = credit.group and f"task {credit.group.task}"
    turns = credit.group and count(len(credit.steps), "turn")
    rows = [("  run", styled_line(dotted(value, task, turns, credit.reason)))]
    if (label := credit.label) and credit.advantage:
        values = [turn.advantage for turn in credit.steps]
        others = len(values) > 1 and f"each other turn {max(values):+.2f}"
        rows.append((f"  step {label.step}", plain(dotted(f"{min(values):+.2f}", others))))
        rows.append((f"  {label.source}", styled_line(label.explanation, 300)))
    print_trimmed(console, hanging(rows))


def _print_ranks(console: Console, result: Credits) -> None:
    ranks = {group.task: group.effective_rank for group in result.groups if group.effective_rank}
    rows = [
        (task, r.runs, f"{r.flat:.2f}", f"{r.per_step:.2f}", r.turns, r.turns_left_out, r.turns_cut)
        for task, r in ranks.items()
    ]
    if not rows:
        print_trimmed(console, "", plain("No group has a gradient, so there is no rank to measure."))
        return
    moving = count(result.counts.total - result.counts.no_gradient, "group")
    print_trimmed(console, "", plain(f"Effective rank, in {len(rows):,} of {moving} with a gradient", "bold"))
    names = "runs", "flat", "per-step", "turns measured", "left out", "cut short"
    columns = Column("task"), *(Column(name, justify="right") for name in names)
    print_trimmed(console, table(columns, ([styled_line(str(c), 40) for c in row] for row in rows)))


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")
