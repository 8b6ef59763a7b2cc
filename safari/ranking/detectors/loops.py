"""Clues from a call that is repeated to no effect."""

import re
from collections.abc import Iterator

from safari.ranking.run_index import MOST_CLUES, Clue, RunIndex, tool_of
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals

_CLOCK = re.compile(r"\b\d[\d.]{0,12} ?(?:ms|s|sec|seconds)\b|\d\d:\d\d:\d\d[\d.]*")


def loop_clues(log: RunIndex) -> Iterator[Clue]:
    """The same call again and again, with the same result, and with no edit or other work in between."""
    rounds: dict[int, list[int]] = {}
    for turn in log.turns:
        if turn.repeats is None or not turn.actions:
            continue
        if _got_further(log, log.result_of.get(turn.repeats), log.result_of.get(turn.index)):
            continue
        between = [s for s in log.steps[turn.repeats + 1 : turn.index] if s.actions and s.repeats is None]
        if len(between) <= 2 and not any(s.actions[0].effect in (Effect.EDIT, Effect.WRITE) for s in between):
            rounds[turn.index] = rounds.pop(turn.repeats, [turn.repeats])
            rounds[turn.index].append(turn.index)
    for steps in sorted(rounds.values(), key=len)[-MOST_CLUES:]:
        result = log.result_of.get(steps[-1])
        if len(steps) >= 3 and not (result and any(e.repaired_at is not None for e in result.errors)):
            marks = (log.call_span(steps[0]), log.call_span(steps[-1]))
            tool, strength = tool_of(log.steps[steps[0]].actions[0]), min(1.0, len(steps) / 6)
            yield Clue("loop", steps[0], marks, (), tool, steps[-1], strength, len(steps))


def _got_further(log: RunIndex, earlier: StepSignals | None, now: StepSignals | None) -> bool:
    if not (earlier and now) or (earlier.errors and now.errors):
        return False
    before, after = (_CLOCK.sub("", log.text(result.index)[:2000]) for result in (earlier, now))
    return before != after
