"""Aligning a failed run with a passing run of the same task, to see where they part."""

import json
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from safari.signals.actions import Action, Effect, actions_of
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import one_line
from safari.toolbox.view import RunView

_DECISIVE = (Effect.WRITE, Effect.EDIT, Effect.HANDOFF)
_SHOWN = 400


@dataclass(frozen=True)
class Divergence:
    path: str
    id: str
    step: int | None  # None where the runs do and say the same throughout
    passing_step: int | None
    failed_did: str
    passing_did: str
    shared: int  # actions or messages that the runs have in common before they part


@dataclass(frozen=True)
class _Move:
    step: int
    name: str
    key: str
    decisive: bool = False
    arguments: Any = None


def compare(failed: RunView, passing: RunView) -> Divergence:
    """Two runs rarely look things up in the same order, so changes to the world are compared first."""
    mine, theirs = _actions(failed), _actions(passing)
    parted = _first_difference([m for m in mine if m.decisive], [m for m in theirs if m.decisive])
    if parted is None:
        parted = _first_difference(mine, theirs)
    if parted is None:
        mine, theirs = _messages(failed), _messages(passing)
        parted = _first_difference(mine, theirs, in_order=True)
    if parted is None:
        return Divergence(passing.run.path, passing.run.id, None, None, "", "", len(mine))
    own, other = parted
    step = own.step if own else _after_last_shared(failed, mine, theirs)
    before = Counter(move.key for move in mine if move.step < step)
    return Divergence(
        path=passing.run.path,
        id=passing.run.id,
        step=step,
        passing_step=other.step if other else None,
        failed_did=_describe(failed, step, own),
        passing_did=_describe(passing, other.step, other) if other else "nothing like it",
        shared=(before & Counter(move.key for move in theirs)).total(),
    )


def _actions(view: RunView) -> list[_Move]:
    return [
        _Move(
            step.index,
            action.name,
            _key(action),
            action.effect in _DECISIVE,
            action.call and action.call.arguments,
        )
        for step in view.run.steps
        if step.tool_calls or voice_of(step) is Voice.AGENT
        for action in actions_of(step)
        if action.effect is not Effect.NOTE
    ]


def _key(action: Action) -> str:
    if action.effect is Effect.HANDOFF:
        return action.name  # its summary is free text, and never the same twice
    if action.call is None:
        return str(action.signature)
    return f"{action.name}({_canonical(action.call.arguments)})"


def _canonical(arguments: Any) -> str:
    return json.dumps(arguments, sort_keys=True, ensure_ascii=False, default=str)


def _messages(view: RunView) -> list[_Move]:
    return [_Move(s.index, s.agent, " ".join(s.text.split())) for s in view.run.steps if s.role != "system"]


def _first_difference(
    mine: list[_Move], theirs: list[_Move], *, in_order: bool = False
) -> tuple[_Move | None, _Move | None] | None:
    if in_order:
        pairs = enumerate(zip(mine, theirs, strict=False))
        same = next((i for i, (a, b) in pairs if a.key != b.key), min(len(mine), len(theirs)))
        extra, lacking = mine[same:], theirs[same:]
    else:
        extra, lacking = _without_near_matches(_unmatched(mine, theirs), _unmatched(theirs, mine))
    if not extra:
        return (None, lacking[0]) if lacking else None
    namesakes = (move for move in lacking if move.name == extra[0].name)
    return extra[0], next(namesakes, lacking[0] if lacking else None)


def _unmatched(moves: list[_Move], others: list[_Move]) -> list[_Move]:
    available = Counter(move.key for move in others)
    unmatched = []
    for move in moves:
        available[move.key] -= 1
        if available[move.key] < 0:
            unmatched.append(move)
    return unmatched


def _without_near_matches(extra: list[_Move], lacking: list[_Move]) -> tuple[list[_Move], list[_Move]]:
    """Calls that differ only in how fully they describe an item count where nothing else differs."""
    mine, theirs = deque(extra), list(lacking)
    while mine and (twin := next((move for move in theirs if _is_near(mine[0], move)), None)):
        mine.popleft()
        theirs.remove(twin)
    return (list(mine), theirs) if mine or theirs else (extra, lacking)


def _is_near(one: _Move, other: _Move) -> bool:
    a, b = one.arguments, other.arguments
    are_alike = (
        one.name == other.name and isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys()
    )
    return are_alike and _agree(a, b)


def _agree(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        fewer, more = sorted((a, b), key=len)
        return bool(fewer) and all(key in more and _agree(item, more[key]) for key, item in fewer.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_agree, a, b))
    return bool(a == b)


def _after_last_shared(failed: RunView, mine: list[_Move], theirs: list[_Move]) -> int:
    """Where the failed run left something undone: its first turn after the last thing that both did."""
    keys, writes = {move.key for move in theirs}, [move for move in theirs if move.decisive]
    shared = (
        m for m in reversed(mine) if m.key in keys or (m.decisive and any(_is_near(m, w) for w in writes))
    )
    last = next((move.step for move in shared), -1)
    turns = [step.index for step in failed.run.steps[last + 1 :] if voice_of(step) is Voice.AGENT]
    # With nothing shared, both may open with a greeting: they part where the passing run first acts.
    due = theirs[0].step if last < 0 else 0
    return next((turn for turn in turns if turn >= due), turns[-1] if turns else failed.last)


def _describe(view: RunView, step: int, move: _Move | None) -> str:
    if move and move.key.startswith(f"{move.name}("):
        return one_line(view.mask(move.key), _SHOWN)
    return one_line(view.text(step), _SHOWN)


Parting = Divergence  # its name in release 0.1
