"""An investigation in the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from safari.investigation.result import Estimate, Investigation
from safari.llm import agents
from safari.llm.usage import Usage
from safari.reports.summary.batch import BatchSummary, Group
from safari.reports.summary.investigation import (
    CAUSES,
    FINDINGS,
    GUESSES,
)
from safari.reports.summary.model import Item, RunSummary
from safari.reports.terminal.console import View, print_trimmed, styled_line
from safari.reports.terminal.investigation_answer import answer_of
from safari.reports.terminal.investigation_estimate import estimate_table
from safari.reports.terminal.layout import hanging, print_heading, print_next
from safari.reports.wording import about_tokens, count, dollars, dotted, usage_line
from safari.results import Outcome, RunInfo

EXAMPLE_MODEL = "anthropic/claude-sonnet-5-5"
_GROUPS_SHOWN = 10


class FaultsView(View[Investigation | Estimate]):
    command, has_lines = "investigate", True

    def __init__(self, max_cost: float | None = None) -> None:
        self._max_cost, self._batch = max_cost, BatchSummary()
        self._statuses: Counter[str] = Counter()
        self._usual = Usage()  # for a dry run

    def add(self, console: Console, run: RunInfo, result: Investigation | Estimate) -> None:
        if self._statuses:
            console.print()
        self._statuses[result.status] += 1
        print_heading(console, run, about_tokens(result.run_tokens))
        console.print()
        if isinstance(result, Estimate):
            print_trimmed(console, estimate_table(result))
            self._usual.add(Usage(input_tokens=result.usual_tokens, cost=result.usual_cost))
            return
        summary = self._batch.add(Outcome(run, result), run.name).summary
        print_trimmed(console, *answer_of(result.status, summary))
        console.print()
        if read := summary.facts.get("Read"):
            spent = usage_line(summary.usage, self._max_cost)
            console.print(Text(f"Read {read} · {spent}", "dim"), soft_wrap=True)
        first = [*summary.ranked, *summary.sections.get(FINDINGS, []), *summary.sections.get(GUESSES, [])]
        has_steps_to_read = result.engine != "offline" or result.status != "inconclusive"
        if first and has_steps_to_read and run.path != "-":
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
        self._usual.add(Usage(input_tokens=result.usual_tokens, cost=result.usual_cost))
        return RunSummary(
            "Dry run", "plain", _usually(result.usual_tokens, result.usual_cost), is_dry_run=True
        )

    def footer(self, console: Console, batch: BatchSummary) -> None:
        if self._usual.input_tokens:
            console.print(f"In all: {_usually(self._usual.input_tokens, self._usual.cost)}")
        self._print_hint(console)

    def _print_hint(self, console: Console) -> None:
        if self._statuses["suspects"]:
            agent = agents.installed()
            choice = f"{agent} (your own sign-in, with no key)" if agent else EXAMPLE_MODEL
            hint = f"For the full investigation, add a model: --model {choice}"
            console.print(Text(hint, "dim"), soft_wrap=True)

    def _totals(self) -> Iterator[RenderableType]:
        runs = count(self._statuses.total(), "run")
        if self.errors:
            yield Text(f"{count(self.errors, 'error')}, reported above", "red")
        if usual := self._usual.input_tokens:
            yield Text(f"{runs}: {_usually(usual, self._usual.cost)}", "bold")
            return
        statuses = ", ".join(f"{n:,} {status.lower()}" for status, _, n in self._batch.statuses())
        spent = "" if self._statuses["suspects"] else usage_line(self._batch.usage, self._max_cost)
        yield Text.assemble((runs, "bold"), (f" · {dotted(statuses, spent)}", "dim"))
        tables = self._batch.tables()
        for title, noun in (CAUSES, "other cause"), (FINDINGS, "other kind"):
            if title in tables:
                yield Text(f"{title} in {runs}", "bold")
                yield _groups(tables[title], noun)


def _usually(tokens: int, cost: float | None) -> str:
    return f"usually about {count(tokens, 'token')}" + ("" if cost is None else f" and {dollars(cost)}")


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


def _show_command(run: RunInfo, item: Item) -> str:
    step = item.step or 0
    near = [step, *(quote.step for quote in item.quotes if abs(quote.step - step) <= 4)]
    steps = f"{min(near)}:{max(near)}" if min(near) < max(near) else str(step)
    which = ["--run", run.id] if run.shares_file and run.id else []
    return shlex.join(["safari", "show", run.path, steps, *which])
