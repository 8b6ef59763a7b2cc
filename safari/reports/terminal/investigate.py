"""An investigation in the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from safari.investigation.result import Estimate, Investigation
from safari.llm.usage import Usage
from safari.reports.summary.batch import BatchSummary, Group
from safari.reports.summary.investigation import (
    AGAINST,
    CAUSES,
    FINDINGS,
    GUESSES,
    LEAD,
    NO_FINDING,
    RULE,
    SUCCESS,
    either,
)
from safari.reports.summary.model import Item, RunSummary
from safari.reports.terminal.console import View, plain, print_trimmed, styled_line
from safari.reports.terminal.layout import hanging, inconclusive, joined, print_heading, print_next
from safari.reports.wording import about_tokens, count, dollars, dotted, usage_line
from safari.results import Outcome, RunInfo

EXAMPLE_MODEL = "anthropic/claude-sonnet-5-5"
_GROUPS_SHOWN, _FINDINGS_SHOWN, _NOTES_SHOWN = 10, 10, 3
_LIKELY = 0.03  # a fault of lower confidence is only named, on the "Unlikely" line


class FaultsView(View[Investigation | Estimate]):
    command, has_lines = "investigate", True

    def __init__(self, max_cost: float | None = None) -> None:
        self._max_cost, self._batch = max_cost, BatchSummary()
        self._statuses: Counter[str] = Counter()
        self._least = Usage()  # for a dry run

    def add(self, console: Console, run: RunInfo, result: Investigation | Estimate) -> None:
        if self._statuses:
            console.print()
        self._statuses[result.status] += 1
        print_heading(console, run, about_tokens(result.run_tokens))
        console.print()
        if isinstance(result, Estimate):
            print_trimmed(console, _estimate(result))
            self._least.add(Usage(input_tokens=result.min_tokens, cost=result.min_cost))
            return
        summary = self._batch.add(Outcome(run, result), run.name).summary
        print_trimmed(console, *_answer(result.status, summary))
        console.print()
        if read := summary.facts.get("Read"):
            spent = usage_line(summary.usage, self._max_cost)
            console.print(Text(f"Read {read} · {spent}", "dim"), soft_wrap=True)
        first = [*summary.ranked, *summary.sections.get(FINDINGS, []), *summary.sections.get(GUESSES, [])]
        if first and run.path != "-":
            print_next(console, _show_command(run, first[0]))

    def finish(self, console: Console) -> None:
        if self._statuses and self._statuses.total() + self.errors > 1:
            console.print()
            print_trimmed(console, *self._totals())
        self._print_hint(console)

    def summarise(self, result: Investigation | Estimate) -> RunSummary:
        self._statuses[result.status] += 1
        if not isinstance(result, Estimate):
            return super().summarise(result)
        self._least.add(Usage(input_tokens=result.min_tokens, cost=result.min_cost))
        return RunSummary("Dry run", "plain", _at_least(result.min_tokens, result.min_cost), is_dry_run=True)

    def footer(self, console: Console, batch: BatchSummary) -> None:
        if self._least.input_tokens:
            console.print(f"In all: {_at_least(self._least.input_tokens, self._least.cost)}")
        self._print_hint(console)

    def _print_hint(self, console: Console) -> None:
        if self._statuses["suspects"]:
            hint = f"For the full investigation, add a model: --model {EXAMPLE_MODEL}"
            console.print(Text(hint, "dim"), soft_wrap=True)

    def _totals(self) -> Iterator[RenderableType]:
        runs = count(self._statuses.total(), "run")
        if self.errors:
            yield Text(f"{count(self.errors, 'error')}, reported above", "red")
        if least := self._least.input_tokens:
            yield Text(f"{runs}: {_at_least(least, self._least.cost)}", "bold")
            return
        statuses = ", ".join(f"{n:,} {status.lower()}" for status, _, n in self._batch.statuses())
        spent = "" if self._statuses["suspects"] else usage_line(self._batch.usage, self._max_cost)
        yield Text.assemble((runs, "bold"), (f" · {dotted(statuses, spent)}", "dim"))
        tables = self._batch.tables()
        for title, noun in (CAUSES, "other cause"), (FINDINGS, "other kind"):
            if title in tables:
                yield Text(f"{title} in {runs}", "bold")
                yield _groups(tables[title], noun)


def _at_least(tokens: int, cost: float | None) -> str:
    return f"from about {count(tokens, 'token')}" + ("" if cost is None else f" and {dollars(cost)}")


def _groups(groups: list[Group], noun: str) -> Table:
    rows = []
    for group in groups[:_GROUPS_SHOWN]:
        key = group.key
        title = styled_line(key.name, style="cyan") + Text("  new" if key.is_new else "", "bold red")
        example = styled_line(f"{group.run_name}, {key.example.place}: {key.example.text}", 300)
        rows += [(f"{group.runs:,}", title), ("", example)]
    if rest := groups[_GROUPS_SHOWN:]:
        rows.append((f"{sum(group.runs for group in rest):,}", Text(count(len(rest), noun), "dim")))
    return hanging(rows, right=True)


def _answer(status: str, summary: RunSummary) -> Iterator[RenderableType]:
    sections = dict(summary.sections)
    findings, guesses, faults = sections.pop(FINDINGS, []), sections.pop(GUESSES, []), summary.ranked
    rule = "".join(item.text for item in sections.pop(RULE, []))
    rest = [_section(title, items) for title, items in sections.items() if not items[0].position]
    if findings:
        yield from _findings(findings)
        if status != "suspects" or guesses or rest:
            yield Text()
    if status == "suspects" and not findings:
        hint = f" If it failed, look first at {either(guesses)}, or add a model." if guesses else ""
        yield Text.assemble((NO_FINDING, "bold"), hint)
    elif guesses:
        yield hanging([("Guesses  ", Text(f"If that does not explain it, look at {either(guesses)}."))])
    elif status == "no_fault":
        yield Text(summary.caveat, "bold") if findings else Text(summary.headline, "bold green")
    elif status == "inconclusive":
        yield inconclusive(summary.headline)
        if faults:
            yield Text(f"{LEAD}:", "yellow")
    elif findings and faults:
        yield Text("The model's answer", "bold")
    likely = [fault for fault in faults if fault.position == 1 or fault.confidence >= _LIKELY]
    yield from (_fault(rank, fault, rule) for rank, fault in enumerate(likely, 1))
    if unlikely := [f"{fault.place} ({fault.confidence:.2f})" for fault in faults[len(likely) :]]:
        yield hanging([("Unlikely ", Text(", ".join(unlikely), "dim"))])
    yield from rest
    if votes := summary.facts.get("Votes"):
        yield hanging([("Votes    ", plain(votes))])


def _findings(findings: list[Item]) -> Iterator[RenderableType]:
    yield Text(count(len(findings), "finding"), "bold")
    fixes: set[str] = set()  # each is said once
    for number, finding in enumerate(findings[:_FINDINGS_SHOWN]):
        body: list[RenderableType] = [styled_line(finding.text, 1000)]
        if finding.quotes:
            body.append(_quotes(finding, 4))
        if finding.fix and finding.fix not in fixes:
            body.append(hanging([("Fix", styled_line(finding.fix, 1000))]))
        fixes.add(finding.fix)
        if number:
            yield Text()
        yield Text("  ") + joined(Text(finding.place, "bold red"), styled_line(finding.title, style="bold"))
        yield from (Padding(part, (0, 0, 0, 4)) for part in body)
    if rest := findings[_FINDINGS_SHOWN:]:
        kinds = ", ".join(f"{title} ({n:,})" for title, n in Counter(one.title for one in rest).most_common())
        yield plain(f"\n  and {len(rest):,} more, which --json lists: {kinds}", "dim")


def _fault(rank: int, fault: Item, rule: str) -> Table:
    title = joined(
        Text(fault.place, "bold red" if rank == 1 else "bold"),
        styled_line(fault.agent, 60, "cyan"),
        Text(fault.title),
        Text(fault.remark, "dim"),
        Text("evidence checked", "green") if fault.tone == "bad" else Text("unchecked", "yellow"),
    )
    rows: list[tuple[str, RenderableType]] = [(str(rank), title), ("", styled_line(fault.text, 1000))]
    if fault.quotes:
        rows.append(("", _quotes(fault, None if rank == 1 else 2)))
    after = {"Rule": rule, "Led to": " → ".join(fault.chain()), "Fix": fault.fix}
    if rank == 1 and any(after.values()):
        rows.append(("", hanging((name, styled_line(text, 1000)) for name, text in after.items() if text)))
    return hanging(rows)


def _quotes(item: Item, most: int | None = None) -> Table:
    rows = (
        (f"  {quote.step}", Text.assemble('"', styled_line(quote.quote, 240), '"', style="green"))
        for quote in item.quotes_in_order(most)
    )
    return hanging(rows, right=True)


def _section(title: str, items: list[Item]) -> Table:
    """A section other than the faults. By default it is a short list, as "Ruled out" is."""
    if title == SUCCESS:
        return _quotes(items[0])
    if title == AGAINST:
        sides = [(side.title, styled_line(side.text, 400)) for side in items[1:]]
        return hanging([(title, styled_line(items[0].text)), *([("", hanging(sides))] if sides else [])])
    lines = [styled_line(f"{item.heading}: {item.text}") for item in items[:_NOTES_SHOWN]]
    if rest := items[_NOTES_SHOWN:]:
        lines.append(Text(f"and {len(rest)} more", "dim"))
    return hanging([(title, Text("\n").join(lines))])


def _show_command(run: RunInfo, item: Item) -> str:
    step = item.step or 0
    near = [step, *(quote.step for quote in item.quotes if abs(quote.step - step) <= 4)]
    steps = f"{min(near)}:{max(near)}" if min(near) < max(near) else str(step)
    which = ["--run", run.id] if run.shares_file and run.id else []
    return shlex.join(["safari", "show", run.path, steps, *which])


def _estimate(estimate: Estimate) -> Table:
    least, most = estimate.min_cost, estimate.max_cost
    tokens = f"from about {estimate.min_tokens:,}, to {estimate.max_tokens:,} if every turn is used"
    cost = "unknown for this model"
    if estimate.max_tokens < estimate.min_tokens:
        tokens = f"at least {estimate.min_tokens:,}, which the budget does not cover"
        cost = cost if least is None else f"at least {dollars(least)}"
    elif least is not None and most is not None:
        cost = f"from about {dollars(least)}, to {dollars(most)} if every turn is used"
    reading = "handed over whole" if estimate.fits_window else "searched through tools"
    rows = {
        "Dry run": f"nothing was sent to {estimate.model}",
        "Window": f"{count(estimate.context_window, 'token')}; the run would be {reading}",
        "Tokens": tokens,
        "Cost": cost,
    }
    return hanging((name, plain(text)) for name, text in rows.items())
