"""Clues from what was done: errors, claims, loops and writes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from safari.ranking.run_index import MOST_CLUES, Clue, RunIndex, tool_of
from safari.signals.actions import Effect
from safari.signals.errors import ToolError
from safari.signals.voices import Voice

_CHORES = ("ls", "rm", "find", "grep", "which", "mkdir", "kill")


def _next_agent_turn(log: RunIndex, step: int) -> int | None:
    return next((s.index for s in log.steps[step + 1 : step + 20] if s.voice is Voice.AGENT), None)


def error_clues(log: RunIndex) -> Iterator[Clue]:
    errors = [error for error in log.errors if not log.steps[error.step].check]
    unrepaired = [error for error in errors if error.repaired_at is None]
    # One error among hundreds that were let pass says little.
    rarity, failed_before = min(1.0, (3 / max(1, len(unrepaired))) ** 0.3), set()
    for error in unrepaired[-MOST_CLUES:]:
        clue = _unrepaired(log, error)
        if clue:
            weight = 0.1 if is_file_housekeeping(error) else 0.5 if clue.tool in failed_before else 1.0
            yield replace(clue, strength=rarity * weight)
            failed_before.add(clue.tool)
    yield from _after_errors(log, log.tracker.ledger.errors[-MOST_CLUES:])


def is_file_housekeeping(error: ToolError) -> bool:
    """A shell command that looks for a file or removes one fails whenever the file is not there."""
    action = error.action
    return bool(action and action.is_code and not error.transient and action.target in _CHORES)


def _unrepaired(log: RunIndex, error: ToolError) -> Clue | None:
    mark, tool, after = (error.step, error.span), tool_of(error.action), _next_agent_turn(log, error.step)
    if error.call_step is None:  # a tool that complains of nothing that was asked of it is of less note
        return Clue("tool_failed", error.step, (mark,)) if error.transient or after is None else None
    if log.steps[error.call_step].voice is not Voice.AGENT:
        return None
    if not error.transient or not tool:
        is_write = error.action is not None and error.action.effect is Effect.WRITE
        name = "write_refused" if is_write else "call_failed" if tool else "code_failed"
        if error.action is None:
            name = "reply_refused"
        return Clue(name, error.call_step, (mark, log.call_span(error.call_step)), tool=tool)
    if after is None:
        return Clue("tool_failed", error.step, (mark,), tool=tool)
    if _is_retry(log, after, error):
        return None
    return Clue("error_passed_over", after, (mark, log.call_span(after)), tool=tool)


def _after_errors(log: RunIndex, errors: list[ToolError]) -> Iterator[Clue]:
    alike: dict[str, list[ToolError]] = defaultdict(list)
    for error in errors:
        if error.call_step is not None and not error.transient and not log.steps[error.step].check:
            alike[log.text(error.step)[error.span[0] : error.span[1]]].append(error)
    stubborn = set()
    for same in alike.values():
        first, steps = same[0], tuple(dict.fromkeys(error.call_step or 0 for error in same))
        if len(steps) >= 3 and steps[2] - steps[0] <= 30:
            stubborn.add(steps[0])
            marks = ((first.step, first.span), log.call_span(steps[0]))
            strength = 1.0 if first.repaired_at is None else 0.7
            yield Clue("kept_failing", steps[0], marks, (), tool_of(first.action), None, strength, len(steps))
    for error in errors:
        # Other code that runs may have dropped what the failed code was for, so it clears nothing.
        is_cleared = error.repaired_at is not None and (error.transient or tool_of(error.action))
        if is_cleared and error.call_step is not None and error.call_step not in stubborn:
            yield Clue("recovered", error.call_step)


def _is_retry(log: RunIndex, step: int, error: ToolError) -> bool:
    failed = error.action
    return bool(failed and any(action.signature == failed.signature for action in log.steps[step].actions))
