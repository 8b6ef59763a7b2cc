"""`safari learn train` in a terminal."""

from collections.abc import Iterator
from statistics import fmean

from rich.console import Console

from safari.learning.training.result import Training
from safari.reports.terminal.console import plain
from safari.reports.wording import count, dotted

_LISTED = 5


def print_training(console: Console, result: Training) -> None:
    verb = "Already trained" if result.resumed_from == result.steps else "Trained"
    title = f"{verb}: {result.settings.student} with {result.method}, in {result.adapter}"
    console.print(plain(title, "bold"), soft_wrap=True)
    for line in _details(result):
        console.print(plain(line), soft_wrap=True)


def _details(result: Training) -> Iterator[str]:
    tenth = max(result.steps // 10, 1)
    yield dotted(
        count(result.rows, "row"),
        f"{count(result.steps, 'step')} on {result.device}",
        result.resumed_from not in (None, result.steps) and f"resumed after step {result.resumed_from}",
        f"loss from {fmean(result.losses[:tenth]):.3f} to {fmean(result.losses[-tenth:]):.3f}",
    )
    if zones := result.zones:
        yield f"Zones: {zones.skipped:.0%} skipped, {zones.reverse:.0%} reverse, {zones.forward:.0%} forward"
    yield from _listed("Shortened the prompt of", result.shortened)
    yield from _listed("Left out", [f"{row.where}: {row.reason}" for row in result.left_out])
    if result.method == "cgd":
        yield "Prompt it without a flawed answer or a critique."
    if result.tools_as_text:
        yield "The student's chat template drops tools. Prompt it with the tokenizer in the adapter's folder,"
        yield 'which lists them; it calls one as <tool_call>{"name": ..., "arguments": ...}</tool_call>.'


def _listed(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"{title} {count(len(lines), 'row')}:"
        yield from (f"  {line}" for line in lines[:_LISTED])
    if len(lines) > _LISTED:
        yield f"  and {len(lines) - _LISTED} more, which --json lists"
