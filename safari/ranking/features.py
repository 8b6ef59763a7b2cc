"""What the ranker measures of each step. No feature names a framework, a tool or a data set."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from safari.detectors.finding import Detection
from safari.ranking.edits import edits_of, final_change, without_scaffolding
from safari.ranking.run_index import RunIndex
from safari.ranking.topic import words
from safari.signals.actions import Effect
from safari.signals.ending import announced_answer
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice
from safari.text.hints import has_hint
from safari.text.words import jaccard

Features = dict[str, float]

_READ = 4000  # characters of a step
_SAMPLED = 150  # of a long run's turns that do not bear on its task
_LOOKING = (Effect.READ, Effect.NOTE, Effect.TEST)
_CONCLUDES = re.compile(
    r"\b(?:therefore|thus|the answer|in conclusion|based on)\b|\b(?:is|are):", re.IGNORECASE
)
_CONCLUDES_HINTS = ("therefore", "thus", "the answer", "in conclusion", "based on", "is:", "are:")
_TROUBLE = re.compile(r"\b(?:not|no|unable|error|issue|however|still|incorrect|failed|false)\b")
# Bold text, quoted text, names and figures.
_SALIENT = re.compile(
    r'\*\*[^*\n]{1,60}(?<!:)\*\*(?!:)|"[^"\n]{1,60}"|(?<=[a-z,] )[A-Z]\w+|(?<![\n\d])\d[\d,.]*'
)
_FIGURE = re.compile(r"\d+")

_Measured = Iterator[tuple[int, Features]]


def features_of(
    log: RunIndex, detections: Sequence[Detection], diverged_at: int | None
) -> dict[int, Features]:
    """The steps worth ranking, each with those of its features that are not 0."""
    turns = [turn for turn in log.relevant_turns if log.text(turn.index).strip()]
    found: dict[int, Features] = defaultdict(dict)
    for measure in (_place, _conduct, _wording, _changes):
        for step, features in measure(log, turns):
            found[step] |= features
    for step, features in _findings(log, detections):
        found[step] |= features
    if diverged_at is not None and 0 <= diverged_at < len(log.steps):
        found[diverged_at]["diverges"] = 1
    # A sample of the other turns keeps a long run's confidences from resting on the few that were measured.
    for turn in log.turns[:: 1 + len(log.turns) // _SAMPLED]:
        found.setdefault(turn.index, {"unrelated": 1})
    first = min((each.step for each in detections if not each.kind.is_ending), default=math.inf)
    for step, features in found.items():
        features["after_a_finding"] = step > first and len(log.relevant_turns) == len(log.turns)
    if not any(log.text(step).strip() for step in found):
        found = {signals.index: {} for signals in log.in_scope[-100:]}
    return {
        step: {name: float(value) for name, value in features.items() if value}
        for step, features in sorted(found.items())
        if step in log.run.scope and log.text(step).strip()
    }


def _place(log: RunIndex, turns: list[StepSignals]) -> _Measured:
    lengths = [math.log1p(len(log.own_text(turn.index, 3000)) / 100) for turn in turns]
    mean = sum(lengths) / max(len(lengths), 1)
    spoken: Counter[str] = Counter()
    for place, (turn, length) in enumerate(zip(turns, lengths, strict=True)):
        speaker = log.run.steps[turn.index].agent
        spoken[speaker] += 1
        share = place / max(len(turns) - 1, 1)
        features: Features = {
            "by_a_person": turn.voice is Voice.PERSON,
            "opens_the_run": turn is log.turns[0] and len(turns) > 1,
            "length": length - mean,
            "lateness": math.log1p(place),
            "speakers_turns": math.log(spoken[speaker]),
            "last_turn": place == len(turns) - 1,
            "speakers_first": spoken[speaker] == 1,
            "middle": 4 * share * (1 - share),
            "off_topic": -math.log(min(log.relevance[turn.index] + 0.1, 1)),
        }
        yield turn.index, features


def _conduct(log: RunIndex, turns: list[StepSignals]) -> _Measured:
    failed = {
        log.author_of.get(error.call_step or 0, error.call_step)
        for error in log.tracker.ledger.errors
        if not error.transient
    }
    first_action = next((turn for turn in turns if turn.actions and turn.voice is Voice.AGENT), None)
    for turn in (turn for turn in turns if turn.voice is Voice.AGENT):
        before = log.steps[max(turn.index - 1, 0)]
        features: Features = {
            "only_looks": bool(turn.actions) and all(action.effect in _LOOKING for action in turn.actions),
            "first_action": turn is first_action,
            "hands_off": any(action.effect is Effect.HANDOFF for action in turn.actions),
            "call_failed": turn.index in failed,
            "acts": bool(turn.actions),
            "follows_a_result": before.voice is Voice.TOOL,
            "talks_past_a_failure": not turn.actions and bool(before.errors or before.empty_result),
        }
        yield turn.index, features


def _wording(log: RunIndex, turns: list[StepSignals]) -> _Measured:
    seen, previous = words(log.run.task[:6000]), -1
    earlier: dict[str, list[set[bytes]]] = defaultdict(list)
    answer = _answer_terms(log) - seen
    answer_size = max(len(answer), 1)
    for place, turn in enumerate(turns):
        step, own = log.run.steps[turn.index], words(log.own_text(turn.index, _READ))
        for between in range(max(previous + 1, turn.index - 6), turn.index):
            seen |= words(log.text(between)[:6000])
        of_the_task = len(log.task_words & own) / (len(log.task_words) + 2)
        features: Features = {
            "new_words": math.log1p(len(own - seen)) / 3,
            "task_words": of_the_task,
            "restates_the_task": of_the_task > 0.8 and place < 2,
            "like_own_turns": max((jaccard(own, old) for old in earlier[step.agent][-4:]), default=0),
            "figures": min(len(_FIGURE.findall(step.prose, 0, 3000)), 10) / 10,
        }
        if turn.voice is Voice.AGENT:
            reply = log.own_text(turns[place + 1].index, 1500) if place + 1 < len(turns) else ""
            features |= {
                "enters_the_answer": len(answer & own) / answer_size,
                "answers_unaided": len((answer & own) - seen) / answer_size,
                "asks": "?" in step.prose[-200:],
                "concludes": _concludes(step.prose[:3000]),
                "trouble_follows": min(len(_TROUBLE.findall(reply.lower())), 8) / 8,
            }
            answer -= own
        seen |= own
        earlier[step.agent].append(own)
        previous = turn.index
        yield turn.index, features


def _concludes(prose: str) -> bool:
    return has_hint(prose, _CONCLUDES_HINTS) and _CONCLUDES.search(prose) is not None


def _answer_terms(log: RunIndex) -> set[bytes]:
    """The names and figures of the final answer."""
    if log.answer is None:
        return set()
    start = announced_answer(log.run.steps[log.answer])
    if start is None:
        salient = " ".join(_SALIENT.findall(log.own_text(log.answer)))
    else:
        salient = log.text(log.answer)[start : start + 300].lstrip().partition("\n")[0]
    return {word for word in words(salient) if len(word) > 2 or word.isdigit()}


def _changes(log: RunIndex, turns: list[StepSignals]) -> _Measured:
    """A change is a write, a hand-off, or an edit to something other than a test or a scratch file."""
    edits = edits_of(log)
    sources = without_scaffolding(log, edits) if edits else []
    edited, agents = {edit.step for edit in sources}, [turn for turn in turns if turn.voice is Voice.AGENT]
    changes = [
        turn.index
        for turn in agents
        if turn.index in edited
        or log.took_effect(turn, Effect.WRITE)
        or log.took_effect(turn, Effect.HANDOFF)
    ]
    for turn in agents if changes else ():
        features: Features = {
            "changes": turn.index in changes,
            "first_change": turn.index == changes[0],
            "after_a_change": turn.index > changes[0],
            "proposes_the_change": not turn.actions and 0 < changes[0] - turn.index <= 2,
        }
        yield turn.index, features
    written, total = final_change(log, edits, sources[-1].step) if sources else ({}, 0)
    for edit, files in written.items():
        yield edit.step, {"changes": 1, "in_the_final_diff": 1, "enters_the_answer": files.total() / total}


def _findings(log: RunIndex, detections: Sequence[Detection]) -> _Measured:
    for detection in detections:
        step = log.author_of.get(detection.step, detection.step)
        features: Features = {
            "ending" if detection.kind.is_ending else "finding": 1,
            f"finding:{detection.kind.name}": 1,
        }
        yield step, features | {"off_topic": 0}  # it is proved, whatever words the turn shares with the task


def setting_of(log: RunIndex) -> str:
    """The kind of run, for which the model may have adjusted its weights."""
    agents = [turn for turn in log.relevant_turns if turn.voice is Voice.AGENT]
    if log.is_conversation:
        return "conversation"
    if any(action.effect is Effect.EDIT for turn in agents for action in turn.actions):
        return "coding"
    return "team" if len({log.run.steps[turn.index].agent for turn in agents}) > 1 else "single"
