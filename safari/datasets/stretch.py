"""Burying a labelled run in real steps from other tasks, with its labels moved to match."""

import random
from collections.abc import Sequence
from dataclasses import replace

from safari.errors import UsageError
from safari.signals.ending import final_answer_step
from safari.signals.voices import Voice, voice_of
from safari.trajectory import LabelledRun, Run, Step

CHARACTERS_PER_TOKEN = 4
DEFAULT_WINDOW = 32_000

_Piece = tuple[Run, range]


def task_of(labelled: LabelledRun) -> str:
    return labelled.labels.task_key or labelled.run.task or f"{labelled.run.path} {labelled.run.id}"


def _opening(run: Run) -> int:
    """How many steps set the task: system prompts and the first request."""
    voices = [voice_of(step) for step in run.steps[:10]]
    count = next((index for index, voice in enumerate(voices) if voice is not Voice.SYSTEM), len(voices))
    return count + (voices[count : count + 1] == [Voice.PERSON])


def _seams(run: Run) -> list[int]:
    """The steps before which others can go without parting a call from its result."""
    seams, awaited = [], -1
    for index, step in enumerate(run.steps):
        if index > awaited and voice_of(step) is not Voice.TOOL:
            seams.append(index)
        awaited = max([awaited, *(call.result_step or -1 for call in step.tool_calls)])
    return seams


def _filler(others: Sequence[Run], characters: float, generator: random.Random) -> list[_Piece]:
    """Other runs without their openings, each used once before any is used again."""
    pieces: list[_Piece] = []
    waiting: list[Run] = []
    while characters > 0:
        waiting = waiting or generator.sample(others, len(others))
        run = waiting.pop()
        start = end = _opening(run)
        for seam in [*(seam for seam in _seams(run) if seam > start), len(run.steps)]:
            characters -= sum(len(step.text) + 1 for step in run.steps[end:seam])
            end = seam
            if characters <= 0:
                break
        pieces.append((run, range(start, end)))
    return pieces


def _moved(step: Step, index: int, shift: int) -> Step:
    def moved(link: int | None) -> int | None:
        return None if link is None else link + shift

    return replace(
        step,
        index=index,
        tool_calls=tuple(replace(call, result_step=moved(call.result_step)) for call in step.tool_calls),
        results=tuple(replace(result, call_step=moved(result.call_step)) for result in step.results),
    )


def stretch(labelled: LabelledRun, pool: Sequence[LabelledRun], windows: int, window: int) -> LabelledRun:
    """The run with at least `windows` × `window` tokens before its first fault.

    Half as much or more goes between the fault and the final answer, where they are different steps,
    so that counting from either end finds nothing. The same input always gives the same run.
    """
    run, task, fault = labelled.run, task_of(labelled), min(labelled.labels.fault_steps)
    others = [o.run for o in pool if task_of(o) != task and len(o.run.steps) > _opening(o.run)]
    if not others:
        raise UsageError(
            "--stretch takes its filler from the other runs, so it needs runs of two tasks or more"
        )
    generator = random.Random(f"{task} {run.id} {windows}")
    depth, seams = windows * window * CHARACTERS_PER_TOKEN, _seams(run)
    first = max((seam for seam in seams if seam <= min(_opening(run), fault)), default=0)
    answer = final_answer_step(run)
    later = [seam for seam in seams if fault < seam and (answer is None or seam <= answer)]
    second = generator.choice(later) if later else len(run.steps)
    pieces = [
        (run, range(first)),
        *_filler(others, depth * generator.uniform(1, 1.1), generator),
        (run, range(first, second)),
        *_filler(others, depth * generator.uniform(0.5, 1) if later else 0, generator),
        (run, range(second, len(run.steps))),
    ]
    steps: list[Step] = []
    faults = []
    for source, indexes in pieces:
        shift = len(steps) - indexes.start
        steps += [_moved(source.steps[index], index + shift, shift) for index in indexes]
        if source is run:
            faults += [index + shift for index in labelled.labels.fault_steps if index in indexes]
    return LabelledRun(replace(run, steps=steps), replace(labelled.labels, fault_steps=tuple(faults)))
