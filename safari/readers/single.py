"""The one run that a caller means."""

from dataclasses import replace
from typing import Any

from safari.errors import UsageError
from safari.readers.reading import load
from safari.text.decoding import without_surrogates
from safari.trajectory import Run


def only_run(given: Any) -> Run:
    """From a run, a list of one as `load` returns it, or a path or a list of messages that holds one."""
    match given:
        case (Run() as run) | [Run() as run]:
            return _repaired(run)
        case [Run(), *_]:
            runs: list[Run] = given
        case _:
            runs = load(given)
    if len(runs) > 1:
        raise UsageError(f"expected one run and got {len(runs)}: pass each of them in turn")
    return runs[0]


def _repaired(run: Run) -> Run:
    """A run that a program built itself may hold lone surrogates, which no reader lets through."""
    steps = [
        step if (text := without_surrogates(step.text)) is step.text else replace(step, text=text)
        for step in run.steps
    ]
    task, instructions = without_surrogates(run.task), without_surrogates(run.instructions)
    return replace(run, steps=steps, task=task, instructions=instructions)
