"""Clues from the final answer: where its terms entered the run, and whether anything was looked up."""

import re
from collections.abc import Iterator

from safari.ranking.position_features import restates_the_task
from safari.ranking.run_index import Clue, RunIndex
from safari.ranking.topic import words
from safari.signals.actions import Effect
from safari.signals.ending import announced_answer
from safari.signals.voices import Voice

_SALIENT = re.compile(
    r'\*\*[^*\n]{1,60}(?<!:)\*\*(?!:)|"[^"\n]{1,60}"|(?<=[a-z,] )[A-Z]\w+|(?<![\n\d])\d[\d,.]*'
)
_TERM = re.compile(r"[A-Za-z0-9]+")
_WHOLE_TERM = re.compile(r"\w+(?:[.,]\d+)*")


def _answer_terms(log: RunIndex, answer: int) -> set[bytes]:
    """The names and figures of the final answer that the task did not hold."""
    start = announced_answer(log.run.steps[answer])
    if start is None:
        salient = " ".join(_SALIENT.findall(log.own_text(answer)))
    else:
        salient = log.text(answer)[start : start + 300].lstrip().partition("\n")[0]
    return {word for word in words(salient) if len(word) > 2 or word.isdigit()} - words(log.run.task[:6000])


def answer_clues(log: RunIndex) -> Iterator[Clue]:
    """The turns that were first to use the final answer's terms, before any tool result held them."""
    answer = log.answer
    if answer is None or log.is_conversation:
        return
    waiting = _answer_terms(log, answer)
    total = len(waiting)
    for turn in log.relevant_turns:
        for given in log.steps[max(0, turn.index - 6) : turn.index]:
            if given.index in log.prompts or given.answers in log.author_of:
                waiting -= words(log.text(given.index)[:6000])
        text = log.own_text(turn.index)
        entered = waiting & words(text)
        waiting -= entered
        if turn.index in log.result_of:
            waiting -= words(log.text(log.result_of[turn.index].index)[:6000])
        spans = (
            [m.span() for m in _TERM.finditer(text) if m[0].lower().encode() in entered] if entered else []
        )
        if (
            spans
            and turn.voice is Voice.AGENT
            and turn.index <= answer
            and not restates_the_task(log, turn)
            and not any(action.effect is Effect.EDIT for action in turn.actions)  # an answer describes edits
        ):
            start, end = max(spans, key=lambda span: span[1] - span[0])
            whole = (m.span() for m in _WHOLE_TERM.finditer(text) if m.start() <= start < m.end())
            mark = (turn.index, next(whole, (start, end)))
            led_to = (answer,) if turn.index < answer else ()
            yield Clue("answer_entered", turn.index, (mark,), led_to, strength=len(entered) / total)


def blind_answer_clues(log: RunIndex) -> Iterator[Clue]:
    """The turn that finishes before any tool has returned anything. Others may only repeat its answer."""
    finish = next((t.index for t in log.turns if any(a.effect is Effect.FINISH for a in t.actions)), None)
    if finish is None or log.is_conversation:
        return
    for asked, result in log.result_of.items():
        is_own_work = (
            log.author_of.get(asked) == finish and log.steps[asked].actions[0].effect is not Effect.FINISH
        )
        if (asked < finish or is_own_work) and not result.errors:
            return
    yield Clue("answered_blind", finish, (log.call_span(finish),))
