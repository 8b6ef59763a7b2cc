"""The final answer, and how the run ended."""

import re
from enum import StrEnum

from safari.signals.actions import Effect, effect_of_name
from safari.signals.tracker import Tracker
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

_REACH = 30  # an answer further from the end than this many steps did not end the run
_STOP_WORD = re.compile(r"[\W_]*(?:[A-Z_]{4,20}[\W_]*)?")  # nothing, or a bare marker such as ###STOP###
_ANNOUNCED = re.compile(r"final[ _]answer\W{0,3}[:(]", re.IGNORECASE)


class Ending(StrEnum):
    ANSWERED = "answered"
    GAVE_UP = "gave_up"
    HANDED_OFF = "handed_off"
    ERROR = "error"  # the last thing that happened failed
    CUT_OFF = "cut_off"  # it stops in the middle of the work


def _finishes(step: Step) -> bool:
    return any(effect_of_name(call.name) is Effect.FINISH for call in step.tool_calls)


def announced_answer(step: Step) -> int | None:
    """Where the answer begins, in a step that says "final answer:"."""
    matches = list(_ANNOUNCED.finditer(step.text, max(0, len(step.text) - 3000)))
    return matches[-1].end() if matches else None


def final_answer_step(run: Run) -> int | None:
    """The agents' last word on the task, or None where the run stops in the middle of the work."""
    for index in range(len(run.steps) - 1, max(-1, len(run.steps) - 1 - _REACH), -1):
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


def ending_of(tracker: Tracker) -> Ending:
    """How the run would have ended, had it stopped at the last step that the tracker was given."""
    recent = tracker.steps[-_REACH:]
    spoken = [signals for signals in recent if signals.voice is Voice.AGENT]
    if any(action.effect is Effect.HANDOFF for signals in spoken[-2:] for action in signals.actions):
        return Ending.HANDED_OFF
    if not spoken:
        return Ending.CUT_OFF
    last = spoken[-1]
    if any(signals.errors for signals in recent if signals.index >= last.index):
        return Ending.ERROR
    if last.actions and not last.claims_success and last.actions[-1].effect is not Effect.FINISH:
        return Ending.CUT_OFF
    return Ending.GAVE_UP if last.gives_up else Ending.ANSWERED
