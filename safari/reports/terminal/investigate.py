"""An investigation in the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from safari.investigation.causes import Causes
from safari.investigation.comparison import Divergence
from safari.investigation.result import Estimate, Investigation
from safari.llm.usage import Usage
from safari.ranking.faults import Fault
from safari.reports.terminal.console import View, count, heading, plain, print_trimmed, styled_line
from safari.results import RunInfo
from safari.toolbox.evidence import Evidence

EXAMPLE_MODEL = "anthropic/claude-sonnet-5-5"
_CAUSES_SHOWN = 10
_WORTH_TELLING = 0.03


def about(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"about {tokens / 1e6:.1f}M tokens"
    return f"about {round(tokens / 1000)}k tokens" if tokens >= 1000 else count(tokens, "token")


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def place(fault: Fault) -> str:
    return f"steps {fault.step}–{fault.last_step}" if fault.last_step else f"step {fault.step}"


class FaultsView(View[Investigation | Estimate]):
    command = "investigate"

    def __init__(self, max_cost: float | None = None) -> None:
        self._max_cost = max_cost
        self._statuses: Counter[str] = Counter()
        self._causes, self._usage = Causes(), Usage()
        self._least = Usage()  # for a dry run

    def add(self, console: Console, run: RunInfo, result: Investigation | Estimate) -> None:
        if self._statuses:
            console.print()
        self._statuses[result.status] += 1
        console.print(heading(run, about(result.run_tokens)), soft_wrap=True)
        console.print()
        if isinstance(result, Estimate):
            print_trimmed(console, _estimate(result))
            self._least.add(Usage(input_tokens=result.min_tokens, cost=result.min_cost))
            return
        self._usage.add(result.usage)
        if result.cause:
            self._causes.add(run, result.faults[0], bool(result.is_new))
        for part in _findings(result):
            print_trimmed(console, part)
        console.print()
        if result.engine == "llm":
            read = f"Read {result.coverage.steps_read:,} of {count(result.coverage.steps, 'step')}"
            searches = count(result.coverage.searches, "search", "searches")
            console.print(
                Text(f"{read} · {searches} · {self._spending(result.usage)}", "dim"), soft_wrap=True
            )
        if command := _next_command(run, result):
            console.print(Text.assemble(("Next: ", "dim"), plain(command)), soft_wrap=True)

    def finish(self, console: Console) -> None:
        if self._statuses and self._statuses.total() + self.errors > 1:
            console.print()
            for part in self._summary():
                print_trimmed(console, part)
        if self._statuses["suspects"]:
            hint = f"For the full investigation, add a model: --model {EXAMPLE_MODEL}"
            console.print(Text(hint, "dim"), soft_wrap=True)

    def _summary(self) -> Iterable[RenderableType]:
        runs = count(self._statuses.total(), "run")
        if self.errors:
            yield Text(f"{count(self.errors, 'error')}, reported above", "red")
        if least := self._least.input_tokens:
            cost = "" if self._least.cost is None else f" and {dollars(self._least.cost)}"
            yield Text(f"{runs}: from about {count(least, 'token')}{cost}", "bold")
            return
        if self._statuses["suspects"]:
            yield Text(f"Suspected causes in {runs}", "bold")
        else:
            tally = ", ".join(
                f"{n:,} {status.replace('_', ' ')}" for status, n in self._statuses.most_common()
            )
            yield Text.assemble(
                (f"Causes in {runs}", "bold"), (f" · {tally} · {self._spending(self._usage)}", "dim")
            )
        rows = []
        groups = self._causes.ranked()
        for group in groups[:_CAUSES_SHOWN]:
            title = styled_line(str(group.cause), style="cyan") + Text(
                "  new" if group.is_new else "", "bold red"
            )
            example = styled_line(
                f"{group.example_run.name}, {place(group.example)}: {group.example.summary}", 300
            )
            rows += [(f"{group.runs:,}", title), ("", example)]
        if rest := groups[_CAUSES_SHOWN:]:
            rows.append(
                (f"{sum(group.runs for group in rest):,}", Text(count(len(rest), "other cause"), "dim"))
            )
        yield _hanging(rows, right=True)

    def _spending(self, usage: Usage) -> str:
        cost = "cost unknown" if usage.cost is None else dollars(usage.cost)
        parts = [
            count(usage.calls, "call") + (f" and {usage.cached_calls} cached" if usage.cached_calls else ""),
            ("about " if usage.estimated else "") + count(usage.input_tokens + usage.output_tokens, "token"),
            cost if self._max_cost is None else f"{cost} of {dollars(self._max_cost)}",
        ]
        return " · ".join(parts)


def _findings(result: Investigation) -> Iterable[RenderableType]:
    if result.status == "suspects":
        yield Text("Suspects from a first pass with no model, assuming that the run failed:", "dim")
    elif result.status == "no_fault":
        yield Text("No fault found", "bold green")
        yield _quotes(result.evidence)
    elif result.status == "inconclusive":
        yield Text.assemble(("Inconclusive: ", "bold yellow"), plain(result.reason or ""))
        if result.faults:
            yield Text("Best lead, unverified:", "yellow")
    told = [f for rank, f in enumerate(result.faults) if not rank or f.confidence >= _WORTH_TELLING]
    for rank, fault in enumerate(told, 1):
        yield _fault(rank, fault, is_doubted=result.status == "attributed" and not fault.verified)
    if faint := result.faults[len(told) :]:
        yield _hanging(
            [("Unlikely ", Text(", ".join(f"{place(f)} ({f.confidence:.2f})" for f in faint), "dim"))]
        )
    if result.ruled_out:
        shown = [styled_line(f"step {step.step}: {step.reason}") for step in result.ruled_out[:3]]
        more = [Text(f"and {len(result.ruled_out) - 3} more", "dim")] if len(result.ruled_out) > 3 else []
        yield _hanging([("Ruled out", Text("\n").join(shown + more))])
    if result.against:
        yield _parting(result.against)


def _hanging(rows: Iterable[tuple[str, RenderableType]], *, right: bool = False) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", justify="right" if right else "left", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _fault(rank: int, fault: Fault, *, is_doubted: bool) -> Table:
    title = Text(" · ").join(
        [
            Text(place(fault), "bold red" if rank == 1 else "bold"),
            styled_line(fault.agent, 60, "cyan"),
            Text(fault.category.replace("_", " ")),
            Text(f"confidence {fault.confidence:.2f}", "dim"),
            *([Text("unverified", "yellow")] if is_doubted else []),
        ]
    )
    rows: list[tuple[str, RenderableType]] = [(str(rank), title), ("", styled_line(fault.summary, 1000))]
    if fault.evidence:
        rows.append(("", _quotes(fault.evidence if rank == 1 else fault.evidence[:2])))
    if rank == 1:
        led_to = [*fault.led_to[:5], "…", fault.led_to[-1]] if len(fault.led_to) > 7 else fault.led_to
        after = {"Led to": " → ".join(map(str, led_to)), "Fix": fault.fix}
        if filled := [(name, styled_line(text, 1000)) for name, text in after.items() if text]:
            rows.append(("", _hanging(filled)))
    return _hanging(rows)


def _quotes(evidence: Iterable[Evidence]) -> Table:
    ordered = sorted(evidence, key=lambda quote: (quote.step, quote.start))
    rows = [
        (f"  {e.step}", Text.assemble('"', styled_line(e.quote, 240), '"', style="green")) for e in ordered
    ]
    return _hanging(rows, right=True)


def _parting(parting: Divergence) -> Table:
    name = parting.path if parting.id in parting.path else f"{parting.path}, run {parting.id}"
    if parting.step is None:
        return _hanging([("Against", styled_line(f"{name}: the runs never part"))])
    there = "there" if parting.passing_step is None else f"there, step {parting.passing_step}"
    sides = _hanging(
        [("here", styled_line(parting.failed_did, 400)), (there, styled_line(parting.passing_did, 400))]
    )
    return _hanging([("Against", styled_line(f"{name}: the runs part at step {parting.step}")), ("", sides)])


def _next_command(run: RunInfo, result: Investigation) -> str | None:
    if not result.faults or run.path == "-":
        return None
    step = result.faults[0].step
    near = [step, *(quote.step for quote in result.faults[0].evidence if abs(quote.step - step) <= 4)]
    steps = f"{min(near)}:{max(near)}" if min(near) < max(near) else str(step)
    return shlex.join(
        ["safari", "show", run.path, steps, *(["--run", run.id] if run.shares_file and run.id else [])]
    )


def _estimate(estimate: Estimate) -> Table:
    cost = "unknown for this model"
    if estimate.min_cost is not None and estimate.max_cost is not None:
        cost = (
            f"from about {dollars(estimate.min_cost)}, to {dollars(estimate.max_cost)} if every turn is used"
        )
    reading = "handed over whole" if estimate.fits_window else "searched through tools"
    rows = {
        "Dry run": f"nothing was sent to {estimate.model}",
        "Window": f"{count(estimate.context_window, 'token')}; the run would be {reading}",
        "Tokens": f"from about {estimate.min_tokens:,}, to {estimate.max_tokens:,} if every turn is used",
        "Cost": cost,
    }
    if estimate.max_tokens < estimate.min_tokens:
        rows["Tokens"] = f"at least {estimate.min_tokens:,}, which the budget does not cover"
        rows["Cost"] = cost if estimate.min_cost is None else f"at least {dollars(estimate.min_cost)}"
    return _hanging((name, plain(text)) for name, text in rows.items())
