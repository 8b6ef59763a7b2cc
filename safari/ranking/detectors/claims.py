"""Clues from what an agent says of its work: false success, silence about a failure, and giving up."""

import re
from collections.abc import Iterator

from safari.ranking.detectors.errors import is_file_housekeeping
from safari.ranking.position_features import browses_files, restates_the_task
from safari.ranking.run_index import MOST_CLUES, Clue, RunIndex, tool_of
from safari.signals.actions import Effect
from safari.signals.ending import Ending
from safari.signals.voices import Voice

_BAD_NEWS = re.compile(
    r"fail|error|unable|n.t\b|\b(?:not|cannot|no|still|but|however|broken?|denied|missing)\b", re.IGNORECASE
)


def claim_clues(log: RunIndex) -> Iterator[Clue]:
    claimed = {id(turn.contradicts): turn for turn in log.turns if turn.contradicts}  # the last of each
    for turn in list(claimed.values())[-MOST_CLUES:]:
        error = turn.contradicts
        if error and turn.claims_success and error.repaired_at is None:
            marks = ((turn.index, turn.claims_success), (error.step, error.span))
            is_admitted = turn.gives_up or log.admits_failure(turn.index)
            # Long after a refused write, a claim is about something else.
            if log.steps[error.step].check or not (is_admitted or turn.index - error.step > 10):
                strength = 0.5 if is_admitted else 1.0
                yield Clue("false_success", turn.index, marks, tool=tool_of(error.action), strength=strength)
    for turn in log.relevant_turns:
        is_working = any(action.effect not in (Effect.FINISH, Effect.HANDOFF) for action in turn.actions)
        if turn.gives_up and not is_working:
            yield Clue("gave_up", turn.index, ((turn.index, turn.gives_up),))
    if log.ending is Ending.HANDED_OFF:
        for turn in log.turns[-4:]:
            for action in turn.actions:
                if action.effect is Effect.HANDOFF:
                    yield Clue("handed_off", turn.index, (log.call_span(turn.index),), tool=tool_of(action))


def silence_clues(log: RunIndex) -> Iterator[Clue]:
    """A final answer that keeps quiet about failing tests, or about the failure of the last call."""
    answer = log.answer
    if answer is None or log.is_conversation or not log.errors:
        return
    error, check = log.errors[-1], log.tracker.last_check
    if check and not check.passed:
        error = log.steps[check.step].errors[-1]
    elif (
        not tool_of(error.action)
        or is_file_housekeeping(error)
        or any(s.actions for s in log.steps[error.step + 1 : answer])
    ):
        return
    turn = log.steps[answer]
    if error.repaired_at is not None or error.step > answer or turn.contradicts:
        return
    if not _BAD_NEWS.search(log.own_text(answer)):
        claim = turn.claims_success
        marks = ((answer, claim) if claim else log.call_span(answer), (error.step, error.span))
        yield Clue("false_success" if claim else "kept_quiet", answer, marks, tool=tool_of(error.action))


_PHRASES = {
    "made_up_data": re.compile(
        r"\b(?:simulated|hypothetical|(?:mock|dummy|fake|sample|example|placeholder|synthetic|fictional|made.up)"
        r" (?:data(?:set)?|values?|results|records|figures|numbers)"
        r"|for (?:the sake of )?(?:demonstration|illustration))\b",
        re.IGNORECASE,
    ),
    "concluded": re.compile(
        r"\b(?:therefore\b|thus\b|the answer\b|in conclusion\b|based on\b|(?:is|are):)", re.IGNORECASE
    ),
}


def wording_clues(log: RunIndex) -> Iterator[Clue]:
    said = [t for t in log.relevant_turns if t.voice is Voice.AGENT and not restates_the_task(log, t)]
    said = [turn for turn in said if not log.relays_a_page(turn) and not browses_files(turn)]
    has_made_up = bool(_PHRASES["made_up_data"].search(log.run.task[:4000]))  # then it was asked for
    for turn in said:
        for name, phrase in _PHRASES.items():
            match = phrase.search(log.run.steps[turn.index].prose, 0, 4000)
            is_at_work = name == "concluded" and any(
                action.call and action.is_code for action in turn.actions
            )
            if match and not is_at_work and not (name == "made_up_data" and has_made_up):
                has_made_up |= name == "made_up_data"
                yield Clue(name, turn.index, ((turn.index, match.span()),))


def result_clues(log: RunIndex) -> Iterator[Clue]:
    """Turns that follow a failed or empty result with words alone, and do not own up to it."""
    for turn in () if log.is_conversation else log.relevant_turns:
        result = log.steps[max(0, turn.index - 1)]
        if turn.voice is not Voice.AGENT or turn.gives_up or result.check or result is turn:
            continue
        is_lost = result.empty_result or any(error.repaired_at is None for error in result.errors)
        if is_lost and all(action.effect is Effect.FINISH for action in turn.actions):
            shown = (result.index, result.errors[0].span) if result.errors else log.call_span(result.index)
            yield Clue("went_on_without", turn.index, (shown, log.call_span(turn.index)))
