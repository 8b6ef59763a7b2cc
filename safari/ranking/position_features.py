"""Each turn's place in the work and what its words show: weak signs, which decide when no strong one does."""

import math
import re
from collections.abc import Iterator

from safari.ranking.model import Features
from safari.ranking.run_index import RunIndex
from safari.ranking.topic import words
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice

_TROUBLE = re.compile(r"\b(?:not|no|unable|error|issue|however|still|incorrect|failed|false)\b")
_LOOKING = (Effect.READ, Effect.NOTE, Effect.TEST)


def position_features(log: RunIndex) -> dict[int, Features]:
    return dict(_in_conversation(log) if log.is_conversation else _in_autonomous_work(log))


def _in_conversation(log: RunIndex) -> Iterator[tuple[int, Features]]:
    for place, turn in enumerate(log.relevant_turns):
        features = {"late_in_conversation": place / len(log.relevant_turns)}
        if turn.voice is Voice.PERSON:
            features["persons_turn"] = 1.0
        elif turn.actions and all(action.effect in _LOOKING for action in turn.actions):
            features["only_looks"] = 1.0
        yield turn.index, features


def _in_autonomous_work(log: RunIndex) -> Iterator[tuple[int, Features]]:
    pages = 0
    for place, turn in enumerate(log.relevant_turns):
        step, text = turn.index, log.own_text(turn.index)
        if turn.voice is Voice.PERSON:
            yield step, {"sets_the_task": 1.0}
            continue
        reply = (
            log.own_text(log.relevant_turns[place + 1].index, 1500)
            if place + 1 < len(log.relevant_turns)
            else ""
        )
        features = {
            "lateness": math.log1p(place),
            "length": math.log1p(min(len(text), 3000) / 200),
            "trouble_follows": min(len(_TROUBLE.findall(reply.lower())), 8) / 8,
            "follows_a_result": float(step > 0 and log.steps[step - 1].voice is Voice.TOOL),
        }
        if turn.actions:
            features["acts"] = 1.0
            features["only_looks"] = float(all(action.effect in _LOOKING for action in turn.actions))
            if browses_files(turn):
                features["browses_files"] = 1.0
        elif step - 1 in log.prompts:
            features["prompted_aside"] = 1.0
        elif log.relays_a_page(turn):
            pages += 1
            features |= {"relays_a_page": 1.0, "later_page": math.log(pages)}
        elif text.rstrip().endswith("}"):
            features["bookkeeping"] = 1.0
        elif restates_the_task(log, turn):
            features["restates_the_task"] = 1.0
        yield step, features


def browses_files(turn: StepSignals) -> bool:
    """Reading a workspace, or keeping a plan, settles nothing: the next look puts a poor one right."""
    return bool(turn.actions) and all(
        action.effect is Effect.NOTE or (action.effect is Effect.READ and action.is_code)
        for action in turn.actions
    )


def restates_the_task(log: RunIndex, turn: StepSignals) -> bool:
    if turn.actions or not any(turn is early for early in log.relevant_turns[:2]) or len(log.task_words) < 4:
        return False
    return len(log.task_words & words(log.own_text(turn.index))) > 0.9 * len(log.task_words)
