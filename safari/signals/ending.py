"""The final answer of a run."""

import re

from safari.signals.actions import Effect, effect_of_name
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

_REACH = 30  # an answer further from the end than this many steps did not end the run
_STOP_WORD = re.compile(r"[\W_]*(?:[A-Z_]{4,20}[\W_]*)?")  # nothing, or a bare marker such as ###STOP###
_ANNOUNCED = re.compile(r"final[ _]answer\W{0,3}[:(]", re.IGNORECASE)


def _finishes(step: Step) -> bool:
    return any(effect_of_name(call.name) is Effect.FINISH for call in step.tool_calls)


def announced_answer(step: Step) -> int | None:
    """Where the answer begins, in a step that says "final answer:"."""
    matches = list(_ANNOUNCED.finditer(step.text, max(0, len(step.text) - 3000)))
    return matches[-1].end() if matches else None


def final_answer_step(run: Run) -> int | None:
    """The agents' last word on the task, or None where the run stops in the middle of the work."""
    for index in reversed(run.scope[-_REACH:]):
        step = run.steps[index]
        if voice_of(step) is not Voice.AGENT:
            continue
        if _finishes(step):
            return index
        if step.tool_calls:
            if all(effect_of_name(call.name) in (Effect.NOTE, Effect.HANDOFF) for call in step.tool_calls):
                continue
            return None
        if len(step.text) > 40 or not _STOP_WORD.fullmatch(step.text):
            return index
    return None
