"""`--examples`: other runs' labels, which show the model how a team places blame."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from safari.datasets.attribution_sets import read_sets
from safari.datasets.labels import LabelTable
from safari.errors import InputError
from safari.llm.fence import fence, log_prompt
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.text.words import jaccard, word_set
from safari.toolbox.abridging import Abridger
from safari.toolbox.outline import outline_lines
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun, Labels, Run


@dataclass(frozen=True)
class Example:
    """All that is kept of a labelled run, so that a batch's workers can each have a copy."""

    text: str  # masked
    identities: frozenset[str]
    cast: frozenset[str]
    task_words: frozenset[str]


def read_examples(
    path: str, options: ReadOptions, table: LabelTable | None, mask: Mask
) -> tuple[Example, ...]:
    """The runs under `path` whose file, or row of `table`, names the step at fault."""
    runs = [each for found in read_sets(path, options, table).sets.values() for each in found]
    for run in (each.run for each in runs if not each.labels.fault_steps):
        message = "--examples: %s: run %s is left out, as its label names none of its %d steps"
        logging.getLogger("safari").warning(message, run.path, run.id, len(run.steps))
    examples = tuple(_example(each, mask) for each in runs if each.labels.fault_steps)
    if not examples:
        raise InputError(f"{path}: no run has a label that names one of its steps")
    return examples


def choose_examples(
    examples: Iterable[Example], run: Run, labels: Labels, tokens: int, measure: Callable[[str], int]
) -> tuple[str, int]:
    """The fenced text of those that fit, the most alike first, and their number. None shares the task."""
    own, cast, task_words = _identities(run, labels), _cast(run), word_set(run.task)
    examples = list(examples)
    # If the run is itself among them, that tells its task's id, and so its other trials.
    own = own.union(*(example.identities for example in examples if _content(run) in example.identities))
    others = [example for example in examples if own.isdisjoint(example.identities)]
    others.sort(key=lambda example: -jaccard(cast, example.cast) - jaccard(task_words, example.task_words))
    chosen = []
    for example in others[:200]:
        if (size := measure(example.text) + 2) <= tokens:
            chosen.append(example.text)
            tokens -= size
    return (fence("\n\n".join(chosen)), len(chosen)) if chosen else ("", 0)


def _example(labelled: LabelledRun, mask: Mask) -> Example:
    """It may go to a cluster's workers, so its text is masked or hashed."""
    run, view = labelled.run, RunView(labelled.run, mask)
    identities = _identities(run, labelled.labels)
    return Example(_told(labelled, view), identities, _cast(run), word_set(view.mask(run.task)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _content(run: Run) -> str:
    return _digest("\0".join(step.text for step in run.steps))


def _identities(run: Run, labels: Labels) -> frozenset[str]:
    """Two runs that share one of these are the same run, or attempts at one task."""
    names = (" ".join(name.lower().split()) for name in (labels.task_key or "", run.task))
    return frozenset({_content(run), *(_digest(name) for name in names if name)})


def _cast(run: Run) -> frozenset[str]:
    """Runs of one system share their format, agents and tools."""
    tools = (call.name for step in run.steps for call in step.tool_calls)
    return frozenset({run.format, *(step.agent for step in run.steps), *tools})


def _told(labelled: LabelledRun, view: RunView) -> str:
    step, steps = labelled.labels.fault_steps[0], view.run.steps

    def outlined(start: int, stop: int) -> str:
        span = range(max(start, 0), min(stop, len(steps)))
        return outline_lines(view, span, 110 * len(span))[0] if span else ""

    return log_prompt(
        "investigate/example",
        view=view,
        step=step,
        task=view.mask(view.run.task),
        turn=sum(one.agent == steps[step].agent for one in steps[: step + 1]),
        before=outlined(step - 2, step),
        text=Abridger(view).abridge_text(view.text(step), 300),
        after=outlined(step + 1, step + 3),
    )
