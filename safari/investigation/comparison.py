"""Aligning a failed run with a passing run of the same task, to see where they diverge."""

import json
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from safari.results import Count
from safari.signals.actions import Action, Effect, actions_of
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import one_line, shared_start
from safari.toolbox.view import RunView

_DECISIVE = (Effect.WRITE, Effect.EDIT, Effect.HANDOFF)
_SHOWN, _LEAD = 400, 60  # characters: in all, and of the start and of what leads up to a difference


@dataclass(frozen=True)
class Divergence:
    path: str
    id: str
    step: Count | None  # None where the runs do and say the same throughout
    passing_step: Count | None
    failed_did: str
    passing_did: str
    shared: Count  # actions or messages that the runs have in common before they diverge


@dataclass(frozen=True)
class _Event:
    """A call or a message. Two with the same `key` count as the same."""

    step: int
    name: str
    key: str
    decisive: bool = False  # a write, an edit or a hand-off
    arguments: Any = None


def compare(failed: RunView, passing: RunView) -> Divergence:
    """Two runs rarely look things up in the same order, so changes to the world are compared first."""
    mine, theirs = _actions(failed), _actions(passing)
    difference = _first_difference([m for m in mine if m.decisive], [m for m in theirs if m.decisive])
    if difference is None:
        difference = _first_difference(mine, theirs)
    if difference is None:
        mine, theirs = _messages(failed), _messages(passing)
        difference = _first_difference(mine, theirs, in_order=True)
    if difference is None:
        return Divergence(passing.run.path, passing.run.id, None, None, "", "", len(mine))
    own, other = difference
    step = own.step if own else _after_last_shared(failed, mine, theirs)
    before = Counter(event.key for event in mine if event.step < step)
    failed_did = _describe(failed, step, own)
    passing_did = _describe(passing, other.step, other) if other else "nothing like it"
    same = shared_start(failed_did, passing_did)
    return Divergence(
        path=passing.run.path,
        id=passing.run.id,
        step=step,
        passing_step=other.step if other else None,
        failed_did=_around(failed_did, same),
        passing_did=_around(passing_did, same),
        shared=(before & Counter(event.key for event in theirs)).total(),
    )


def _actions(view: RunView) -> list[_Event]:
    return [
        _Event(step.index, act.name, _key(act), act.effect in _DECISIVE, act.call and act.call.arguments)
        for step in view.run.steps
        if step.tool_calls or voice_of(step) is Voice.AGENT
        for act in actions_of(step)
        if act.effect is not Effect.NOTE
    ]


def _key(action: Action) -> str:
    if action.effect is Effect.HANDOFF:
        return action.name  # its summary is free text, and never the same twice
    if action.call is None:
        return str(action.signature)
    arguments = json.dumps(action.call.arguments, sort_keys=True, ensure_ascii=False, default=str)
    return f"{action.name}({arguments})"


def _messages(view: RunView) -> list[_Event]:
    return [_Event(s.index, s.agent, " ".join(s.text.split())) for s in view.run.steps if s.role != "system"]


def _first_difference(
    mine: list[_Event], theirs: list[_Event], *, in_order: bool = False
) -> tuple[_Event | None, _Event | None] | None:
    if in_order:
        pairs = enumerate(zip(mine, theirs, strict=False))
        same = next((i for i, (a, b) in pairs if a.key != b.key), min(len(mine), len(theirs)))
        extra, lacking = mine[same:], theirs[same:]
    else:
        extra, lacking = _without_near_matches(_unmatched(mine, theirs), _unmatched(theirs, mine))
    if not extra:
        return (None, lacking[0]) if lacking else None
    namesakes = (event for event in lacking if event.name == extra[0].name)
    return extra[0], next(namesakes, lacking[0] if lacking else None)


def _unmatched(events: list[_Event], others: list[_Event]) -> list[_Event]:
    available = Counter(event.key for event in others)
    unmatched = []
    for event in events:
        available[event.key] -= 1
        if available[event.key] < 0:
            unmatched.append(event)
    return unmatched


def _without_near_matches(extra: list[_Event], lacking: list[_Event]) -> tuple[list[_Event], list[_Event]]:
    """Skip pairs like add(item={"id": 7}) and add(item={"id": 7, "size": 2}), if anything else differs."""
    mine, theirs = deque(extra), list(lacking)
    while mine and (twin := next((event for event in theirs if _is_near(mine[0], event)), None)):
        mine.popleft()
        theirs.remove(twin)
    return (list(mine), theirs) if mine or theirs else (extra, lacking)


def _is_near(one: _Event, other: _Event) -> bool:
    a, b = one.arguments, other.arguments
    have_same_keys = isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys()
    return one.name == other.name and have_same_keys and _agree(a, b)


def _agree(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        fewer, more = sorted((a, b), key=len)
        return bool(fewer) and all(key in more and _agree(item, more[key]) for key, item in fewer.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_agree, a, b))
    return bool(a == b)


def _after_last_shared(failed: RunView, mine: list[_Event], theirs: list[_Event]) -> int:
    """Where the failed run left something undone: its first turn after the last thing that both did."""
    keys, writes = {event.key for event in theirs}, [event for event in theirs if event.decisive]
    shared = (
        m for m in reversed(mine) if m.key in keys or (m.decisive and any(_is_near(m, w) for w in writes))
    )
    last = next((event.step for event in shared), -1)
    turns = [step.index for step in failed.run.steps[last + 1 :] if voice_of(step) is Voice.AGENT]
    # With nothing shared, both may open with a greeting: they diverge where the passing run first acts.
    due = theirs[0].step if last < 0 else 0
    return next((turn for turn in turns if turn >= due), turns[-1] if turns else failed.last)


def _describe(view: RunView, step: int, event: _Event | None) -> str:
    if event and event.key.startswith(f"{event.name}("):
        return " ".join(view.mask(event.key).split())
    return " ".join(view.text(step).split())


def _around(line: str, difference: int) -> str:
    """Shortened so that its start shows, and the place where it first differs from the other run's."""
    if len(line) > _SHOWN and difference > _SHOWN // 2:
        line = f"{line[:_LEAD]} … {line[difference - _LEAD :]}"
    return one_line(line, _SHOWN)
