"""A run as the ranker sees it: its turns, its final answer, and which turns bear on its task."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from safari.ranking.topic import content_words, on_topic
from safari.signals.actions import Effect
from safari.signals.ending import final_answer_step
from safari.signals.tracker import StepSignals, Tracker
from safari.signals.voices import Voice, own_end
from safari.trajectory import Run

_SHORT_RUN = 50  # turns; in a longer run, many may have nothing to do with the task


def _calls_made_by_code(run: Run, speaking: list[StepSignals]) -> Iterator[tuple[int, int]]:
    """In a trace, each span of a tool that running code called, with the turn that wrote the code."""
    writer = None
    for turn in speaking:
        step = run.steps[turn.index]
        if not turn.actions or turn.voice is not Voice.AGENT:
            continue
        if not step.tool_calls:
            writer = turn.index
        elif writer is not None and step.source_id and not step.calls_start:
            call, before = step.tool_calls[0], run.steps[turn.index - 1]
            answered_by = run.steps[call.result_step] if call.result_step else None
            is_own_span = answered_by and answered_by is not step and answered_by.source_id == step.source_id
            # A span may record no output. A model's call would share its span with its latest input.
            is_in_code = before.source_id != step.source_id and f"{call.name}(" in run.steps[writer].text
            if is_own_span or (
                is_in_code and (before.index == writer or before.role == "tool" or before.tool_calls)
            ):
                yield turn.index, writer


def _is_prompt(run: Run, turn: StepSignals) -> bool:
    """Whether a message in the user's role was recorded as the input of a model's span."""
    span = run.steps[turn.index].source_id
    if not span or turn.voice is not Voice.PERSON or turn.actions:
        return False
    following = run.steps[turn.index + 1 : turn.index + 6]
    return any(step.source_id == span and step.role == "assistant" for step in following)


class RunIndex:
    def __init__(self, run: Run, tracker: Tracker) -> None:
        self.run, self.tracker = run, tracker
        self.steps = self.tracker.steps
        self.result_of = {s.answers: s for s in reversed(self.steps) if s.answers is not None}
        self.in_scope = self.steps[run.scope.start : run.scope.stop]
        speaking = [s for s in self.in_scope if s.voice is Voice.AGENT or s.voice is Voice.PERSON]
        self.author_of = dict(_calls_made_by_code(run, speaking))
        # The steps where someone decides something.
        self.turns = [s for s in speaking if s.index not in self.author_of] if self.author_of else speaking
        self.is_conversation = self._has_dialogue()
        # With no person taking part, what a framework puts to its model decides nothing.
        self.prompts = set() if self.is_conversation else {s.index for s in speaking if _is_prompt(run, s)}
        if self.prompts:
            self.turns = [s for s in self.turns if s.index not in self.prompts]
        answer = final_answer_step(run)
        self.answer = None if answer is None else self.author_of.get(answer, answer)
        self.task_words = content_words(run.task[:4000])

    def text(self, step: int) -> str:
        return self.run.steps[step].text

    def own_text(self, step: int, most: int = 6000) -> str:
        """The start of what the step's speaker wrote, calls included."""
        return self.text(step)[: min(most, own_end(self.run.steps[step]))]

    def took_effect(self, signals: StepSignals, effect: Effect) -> bool:
        if not any(action.effect is effect for action in signals.actions):
            return False
        result = self.result_of.get(signals.index)
        return not (result and result.errors)

    def _has_dialogue(self) -> bool:
        """Whether a person keeps taking part, as against setting a task and leaving."""
        needed, replies = max(2, len(self.turns) / 25), 0
        # Frameworks send prompts in the user's role too, but those answer no question, and are long.
        for asked, turn in pairwise(self.turns if self.tracker.person_turns >= needed else ()):
            is_reply = turn.voice is Voice.PERSON and self.steps[turn.index - 1].voice is not Voice.SYSTEM
            if is_reply and asked.voice is Voice.AGENT and not asked.actions:
                closing = self.text(asked.index)[-300:]
                replies += len(self.text(turn.index)) < 1500 and ("?" in closing or " you" in closing)
        return replies >= needed

    @cached_property
    def relevance(self) -> dict[int, float]:
        """The turns that bear on the task, each with how closely, up to 1. In a short run all do."""
        if len(self.turns) <= _SHORT_RUN:
            return {turn.index: 1.0 for turn in self.turns}
        found = on_topic([self.text(turn.index) for turn in self.turns], self.task_words)
        return {self.turns[place].index: closeness for place, closeness in found.items()}

    @cached_property
    def relevant_turns(self) -> list[StepSignals]:
        return [self.steps[step] for step in self.relevance]
