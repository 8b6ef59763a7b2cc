"""Where the user of a session interrupted the agent, turned down a call, or corrected its work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from safari.signals import follow_ups
from safari.signals.harness import slash_command
from safari.signals.requests import PLAN_ACCEPTED, is_prompt, is_work
from safari.trajectory import Run, Step

ObjectionKind = Literal["interrupted", "rejected", "corrected"]

# As each client tells of it. Codex also aborts a turn that it replaces itself.
_INTERRUPTION = re.compile(
    r"\[Request interrupted by user|The turn was (?:aborted|interrupted)(?!: (?:replaced|review))"
    r"|Request cancelled|.{0,40}(?:MessageAbortedError|operation was aborted)"
)
_PLAN_TOOL = "ExitPlanMode"


@dataclass(frozen=True)
class Objection:
    kind: ObjectionKind
    after: int  # the last step of the work that the user objects to
    step: int
    words: int | None  # the step in which the user says why, or else whatever they said next

    @property
    def last_step(self) -> int:
        return self.step if self.words is None else max(self.step, self.words)


def objections_in(run: Run) -> list[Objection]:
    """At most one for each pause in the agent's work."""
    found = (_objection(worked, pause, run.steps) for worked, pause in _pauses(run.steps))
    return [objection for objection in found if objection]


def _pauses(steps: Sequence[Step]) -> Iterator[tuple[Step, list[Step]]]:
    """Each stretch in which the agent does nothing, with the step of its work that comes before."""
    worked, pause = None, list[Step]()
    for step in steps:
        if _is_rejection(step) or not is_work(step):
            pause.append(step)
            continue
        if worked and pause:
            yield worked, pause
        worked, pause = step, []
    if worked and pause:
        yield worked, pause


def _objection(worked: Step, pause: list[Step], steps: Sequence[Step]) -> Objection | None:
    cleared = next((n for n, step in enumerate(pause) if slash_command(step) == "/clear"), len(pause))
    pause = pause[:cleared]
    said = [step for step in pause if is_prompt(step, steps) or (_is_rejection(step) and step.prose.strip())]
    words = said[0].index if said else None
    if said and follow_ups.waves_on(said[0].prose):
        pause = []  # the user only paused the work, so just a later message can be an objection
    if rejection := next(filter(_is_rejection, pause), None):
        is_plan = any(result.name == _PLAN_TOOL for result in rejection.results)
        if is_plan and (not said or PLAN_ACCEPTED.match(said[0].prose)):
            return None  # Claude Code logs so a plan that is accepted, and carried out in a fresh context
        return Objection("rejected", worked.index, rejection.index, words)
    if notice := next(filter(is_interruption, pause), None):
        stops_next_request = words is not None and words < notice.index and not worked.results
        if not stops_next_request:
            return Objection("interrupted", worked.index, notice.index, words)
    was_asked = bool(follow_ups.closing_question(worked.prose[worked.reasoning_end :]))
    for step in said:
        if not PLAN_ACCEPTED.match(step.prose) and follow_ups.corrects(step.prose, was_asked):
            return Objection("corrected", worked.index, step.index, step.index)
    return None


def is_interruption(step: Step) -> bool:
    return step.role == "system" and _INTERRUPTION.match(step.text) is not None


def _is_rejection(step: Step) -> bool:
    return any(result.is_declined for result in step.results)
