"""A new rubric, and an optimised prompt, in the terminal."""

import shlex
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from safari.masking import Mask
from safari.optimizing.generation import Generated
from safari.optimizing.optimization import Optimization
from safari.reports.terminal.console import plain, print_trimmed, styled_line
from safari.reports.terminal.layout import inconclusive, print_next
from safari.reports.wording import count, dotted, spending

_OUTCOMES = {
    "kept": ("kept", "green"),
    "no_gain": ("no gain, dropped", "dim"),
    "unchanged": ("the edit changed nothing", "dim"),
    "inconclusive": ("too many unknown verdicts, dropped", "yellow"),
    "no_usable_edit": ("the edit was too long or lost a placeholder, dropped", "yellow"),
}


def print_rubric(console: Console, made: Generated, path: Path) -> None:
    rubric = made.rubric
    for dimension, questions in groupby(rubric.questions, lambda question: question.dimension):
        console.print(styled_line(dimension, style="cyan"))
        for question in questions:
            print_trimmed(console, Padding.indent(styled_line(question.question, 1000), 2))
    totals = dotted(
        count(len(rubric.requirements), "requirement"),
        count(len(rubric.questions), "question"),
        made.duplicates and f"dropped {count(made.duplicates, 'near-duplicate')}",
        spending(made.usage),
    )
    console.print(Text("\n" + totals, "dim"))
    print_next(console, f"read and edit {path}, then: safari judge PATH --rubric {shlex.quote(str(path))}")


def print_optimization(console: Console, result: Optimization, output: Path, diff: Path, mask: Mask) -> None:
    measure = "agreement with the reference" if result.mode == "cross_model" else "share of yes"
    sizes = f"{result.training_examples} to learn from, {result.validation_examples} to check on"
    console.print(Text(f"Examples: {sizes} · scored by {measure}\n", "dim"))
    if result.before is not None:
        console.print(f"Original  {result.before:.3f}")
    for one in result.rounds:
        score = "    –" if one.validation is None else f"{one.validation:.3f}"
        console.print(Text.assemble(f"Round {one.number:<3} {score}  ", _OUTCOMES[one.outcome]))
        if one.outcome == "kept":
            for lesson in one.lessons:
                print_trimmed(console, Padding.indent(styled_line(lesson, 500, "dim"), 10))
    console.print()
    for line in mask(result.diff()).splitlines()[2:]:
        console.print(plain(line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1], "")), soft_wrap=True)
    if result.reason:
        console.print(inconclusive(result.reason))
    ending = (
        f"\nImproved from {result.before:.3f} to {result.after:.3f}. Wrote {output} and {diff}"
        if result.improved
        else f"Nothing improved on the original, so {output} holds it unchanged."
    )
    console.print(plain(ending, "bold"), soft_wrap=True)
    console.print(Text(spending(result.usage), "dim"))
