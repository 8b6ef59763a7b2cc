"""Each turn's place in the work and what its words show: weak signs, which decide when no strong one does."""

import math
import re
from collections.abc import Iterator

from safari.investigation.ranker.model import Features
from safari.investigation.ranker.scene import Clue, Scene
from safari.investigation.ranker.topic import words
from safari.signals.actions import Effect
from safari.signals.ending import announced_answer
from safari.signals.errors import find_error
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice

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
_SALIENT = re.compile(
    r'\*\*[^*\n]{1,60}(?<!:)\*\*(?!:)|"[^"\n]{1,60}"|(?<=[a-z,] )[A-Z]\w+|(?<![\n\d])\d[\d,.]*'
)
_TERM = re.compile(r"[A-Za-z0-9]+")
_WHOLE_TERM = re.compile(r"\w+(?:[.,]\d+)*")
_FAREWELL = re.compile(r"thank|bye|###|that.s all|that is all", re.IGNORECASE)
_SIGN_OFF = re.compile(r"bye|all set|that.s all|that is all", re.IGNORECASE)
_TROUBLE = re.compile(r"\b(?:not|no|unable|error|issue|however|still|incorrect|failed|false)\b")
_LOOKING = (Effect.READ, Effect.NOTE, Effect.TEST)


def context(scene: Scene) -> dict[int, Features]:
    return dict(_in_conversation(scene) if scene.is_conversation else _in_autonomous_work(scene))


def _in_conversation(scene: Scene) -> Iterator[tuple[int, Features]]:
    for place, turn in enumerate(scene.thread):
        features = {"late_in_conversation": place / len(scene.thread)}
        if turn.voice is Voice.PERSON:
            features["persons_turn"] = 1.0
        elif turn.actions and all(action.effect in _LOOKING for action in turn.actions):
            features["only_looks"] = 1.0
        yield turn.index, features


def _in_autonomous_work(scene: Scene) -> Iterator[tuple[int, Features]]:
    pages = 0
    for place, turn in enumerate(scene.thread):
        step, text = turn.index, scene.own(turn.index)
        if turn.voice is Voice.PERSON:
            yield step, {"sets_the_task": 1.0}
            continue
        reply = scene.own(scene.thread[place + 1].index, 1500) if place + 1 < len(scene.thread) else ""
        features = {
            "lateness": math.log1p(place),
            "length": math.log1p(min(len(text), 3000) / 200),
            "trouble_follows": min(len(_TROUBLE.findall(reply.lower())), 8) / 8,
            "follows_a_result": float(step > 0 and scene.steps[step - 1].voice is Voice.TOOL),
        }
        if turn.actions:
            features["acts"] = 1.0
            features["only_looks"] = float(all(action.effect in _LOOKING for action in turn.actions))
            if _browses_files(turn):
                features["browses_files"] = 1.0
        elif step - 1 in scene.prompts:
            features["prompted_aside"] = 1.0
        elif scene.relays_a_page(turn):
            pages += 1
            features |= {"relays_a_page": 1.0, "later_page": math.log(pages)}
        elif text.rstrip().endswith("}"):
            features["bookkeeping"] = 1.0
        elif _restates_the_task(scene, turn):
            features["restates_the_task"] = 1.0
        yield step, features


def _browses_files(turn: StepSignals) -> bool:
    """Reading a workspace, or keeping a plan, settles nothing: the next look puts a poor one right."""
    return bool(turn.actions) and all(
        action.effect is Effect.NOTE or (action.effect is Effect.READ and action.is_code)
        for action in turn.actions
    )


def _restates_the_task(scene: Scene, turn: StepSignals) -> bool:
    if turn.actions or not any(turn is early for early in scene.thread[:2]) or len(scene.task_words) < 4:
        return False
    return len(scene.task_words & words(scene.own(turn.index))) > 0.9 * len(scene.task_words)


def wording_clues(scene: Scene) -> Iterator[Clue]:
    said = [t for t in scene.thread if t.voice is Voice.AGENT and not _restates_the_task(scene, t)]
    said = [turn for turn in said if not scene.relays_a_page(turn) and not _browses_files(turn)]
    has_made_up = bool(_PHRASES["made_up_data"].search(scene.run.task[:4000]))  # then it was asked for
    for turn in said:
        for name, phrase in _PHRASES.items():
            match = phrase.search(scene.run.steps[turn.index].prose, 0, 4000)
            is_at_work = name == "concluded" and any(
                action.call and action.is_code for action in turn.actions
            )
            if match and not is_at_work and not (name == "made_up_data" and has_made_up):
                has_made_up |= name == "made_up_data"
                yield Clue(name, turn.index, ((turn.index, match.span()),))


def result_clues(scene: Scene) -> Iterator[Clue]:
    """Turns that follow a failed or empty result with words alone, and do not own up to it."""
    for turn in () if scene.is_conversation else scene.thread:
        result = scene.steps[max(0, turn.index - 1)]
        if turn.voice is not Voice.AGENT or turn.gives_up or result.check or result is turn:
            continue
        is_lost = result.empty_result or any(error.repaired_at is None for error in result.errors)
        if is_lost and all(action.effect is Effect.FINISH for action in turn.actions):
            shown = (result.index, result.errors[0].span) if result.errors else scene.call(result.index)
            yield Clue("went_on_without", turn.index, (shown, scene.call(turn.index)))


def _answer_terms(scene: Scene, answer: int) -> set[bytes]:
    """The names and figures of the final answer that the task did not hold."""
    start = announced_answer(scene.run.steps[answer])
    if start is None:
        salient = " ".join(_SALIENT.findall(scene.own(answer)))
    else:
        salient = scene.text(answer)[start : start + 300].lstrip().partition("\n")[0]
    return {word for word in words(salient) if len(word) > 2 or word.isdigit()} - words(scene.run.task[:6000])


def answer_clues(scene: Scene) -> Iterator[Clue]:
    """The turns that were first to use the final answer's terms, before any tool result held them."""
    answer = scene.answer
    if answer is None or scene.is_conversation:
        return
    waiting = _answer_terms(scene, answer)
    total = len(waiting)
    for turn in scene.thread:
        for given in scene.steps[max(0, turn.index - 6) : turn.index]:
            if given.index in scene.prompts or given.answers in scene.author_of:
                waiting -= words(scene.text(given.index)[:6000])
        text = scene.own(turn.index)
        entered = waiting & words(text)
        waiting -= entered
        if turn.index in scene.result_of:
            waiting -= words(scene.text(scene.result_of[turn.index].index)[:6000])
        spans = (
            [m.span() for m in _TERM.finditer(text) if m[0].lower().encode() in entered] if entered else []
        )
        if (
            spans
            and turn.voice is Voice.AGENT
            and turn.index <= answer
            and not _restates_the_task(scene, turn)
            and not any(action.effect is Effect.EDIT for action in turn.actions)  # an answer describes edits
        ):
            start, end = max(spans, key=lambda span: span[1] - span[0])
            whole = (m.span() for m in _WHOLE_TERM.finditer(text) if m.start() <= start < m.end())
            mark = (turn.index, next(whole, (start, end)))
            led_to = (answer,) if turn.index < answer else ()
            yield Clue("answer_entered", turn.index, (mark,), led_to, strength=len(entered) / total)


def blind_answer_clues(scene: Scene) -> Iterator[Clue]:
    """The turn that finishes before any tool has returned anything. Others may only repeat its answer."""
    finish = next((t.index for t in scene.turns if any(a.effect is Effect.FINISH for a in t.actions)), None)
    if finish is None or scene.is_conversation:
        return
    for asked, result in scene.result_of.items():
        is_own_work = (
            scene.author_of.get(asked) == finish and scene.steps[asked].actions[0].effect is not Effect.FINISH
        )
        if (asked < finish or is_own_work) and not result.errors:
            return
    yield Clue("answered_blind", finish, (scene.call(finish),))


def ending_clues(scene: Scene) -> Iterator[Clue]:
    if not scene.turns or scene.turns[-1].index != len(scene.steps) - 1:
        return
    last = scene.turns[-1]
    text = scene.text(last.index)
    if last.voice is Voice.PERSON:
        _, asks, rest = text[:2000].rpartition("?")
        if len(scene.turns) > 1 and not (_SIGN_OFF if asks else _FAREWELL).search(rest):
            yield Clue("left_unanswered", last.index, (scene.call(last.index),))
    elif (crash := text.find("Traceback (most recent call last)")) >= 0:
        found = find_error(text, crash, len(text), flagged=True, exit_code=None, shows_file=False)
        has_answer = announced_answer(scene.run.steps[last.index]) is not None
        detail = "a crash, and an answer given in spite of it" if has_answer else "a crash"
        yield Clue(
            "stopped_here", last.index, ((last.index, found[0] if found else (crash, crash)),), detail=detail
        )
    elif scene.relays_a_page(last) and announced_answer(scene.run.steps[last.index]) is None:
        yield Clue("stopped_here", last.index, (scene.call(last.index),), detail="no answer")


def request_clues(scene: Scene) -> Iterator[Clue]:
    """In a conversation, a write that the agent made as asked is only as right as the request."""
    requests: list[StepSignals] = []
    for turn in scene.thread if scene.is_conversation else ():
        if turn.voice is Voice.PERSON and not turn.actions:
            requests.append(turn)
        elif turn.voice is Voice.AGENT and scene.took_effect(turn, Effect.WRITE):
            # The last turn is often a bare yes to what the one before it chose.
            if chosen := [r for r in requests[-2:] if not scene.text(r.index).lower().startswith("yes")]:
                marks = (scene.call(chosen[-1].index), scene.call(turn.index))
                yield Clue("request_behind_write", chosen[-1].index, marks, (turn.index,))
            requests.clear()
