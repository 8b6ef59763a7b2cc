"""Clues from what was done: errors, claims, loops and writes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from safari.investigation.ranker.scene import Clue, Mark, Scene, tool_of
from safari.signals.actions import Action, Effect
from safari.signals.ending import Ending
from safari.signals.errors import ToolError
from safari.signals.provenance import leaves
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice

_MOST = 200  # clues of one kind, the latest
_CLOCK = re.compile(r"\b\d[\d.]{0,12} ?(?:ms|s|sec|seconds)\b|\d\d:\d\d:\d\d[\d.]*")
_BAD_NEWS = re.compile(
    r"fail|error|unable|n.t\b|\b(?:not|cannot|no|still|but|however|broken?|denied|missing)\b", re.IGNORECASE
)
_CHORES = ("ls", "rm", "find", "grep", "which", "mkdir", "kill")
_GIVING_BACK = re.compile(r"return|cancel|remove|delete|refund", re.IGNORECASE)
_UNAVAILABLE = re.compile(r"""["'](?:is_)?(?:available|in_stock|active|eligible|valid)["']?: ?[fF]alse""")


def _next_agent_turn(scene: Scene, step: int) -> int | None:
    return next((s.index for s in scene.steps[step + 1 : step + 20] if s.voice is Voice.AGENT), None)


def error_clues(scene: Scene) -> Iterator[Clue]:
    errors = [error for error in scene.errors if not scene.steps[error.step].check]
    unrepaired = [error for error in errors if error.repaired_at is None]
    # One error among hundreds that were let pass says little.
    rarity, failed_before = min(1.0, (3 / max(1, len(unrepaired))) ** 0.3), set()
    for error in unrepaired[-_MOST:]:
        clue = _unrepaired(scene, error)
        if clue:
            weight = 0.1 if _is_chore(error) else 0.5 if clue.tool in failed_before else 1.0
            yield replace(clue, strength=rarity * weight)
            failed_before.add(clue.tool)
    yield from _after_errors(scene, scene.tracker.ledger.errors[-_MOST:])


def _is_chore(error: ToolError) -> bool:
    """A shell command that looks for a file or removes one fails whenever the file is not there."""
    action = error.action
    return bool(action and action.is_code and not error.transient and action.target in _CHORES)


def _unrepaired(scene: Scene, error: ToolError) -> Clue | None:
    mark, tool, after = (error.step, error.span), tool_of(error.action), _next_agent_turn(scene, error.step)
    if error.call_step is None:  # a tool that complains of nothing that was asked of it is of less note
        return Clue("tool_failed", error.step, (mark,)) if error.transient or after is None else None
    if scene.steps[error.call_step].voice is not Voice.AGENT:
        return None
    if not error.transient or not tool:
        is_write = error.action is not None and error.action.effect is Effect.WRITE
        name = "write_refused" if is_write else "call_failed" if tool else "code_failed"
        if error.action is None:
            name = "reply_refused"
        return Clue(name, error.call_step, (mark, scene.call(error.call_step)), tool=tool)
    if after is None:
        return Clue("tool_failed", error.step, (mark,), tool=tool)
    if _is_retry(scene, after, error):
        return None
    return Clue("error_passed_over", after, (mark, scene.call(after)), tool=tool)


def _after_errors(scene: Scene, errors: list[ToolError]) -> Iterator[Clue]:
    alike: dict[str, list[ToolError]] = defaultdict(list)
    for error in errors:
        if error.call_step is not None and not error.transient and not scene.steps[error.step].check:
            alike[scene.text(error.step)[error.span[0] : error.span[1]]].append(error)
    stubborn = set()
    for same in alike.values():
        first, steps = same[0], tuple(dict.fromkeys(error.call_step or 0 for error in same))
        if len(steps) >= 3 and steps[2] - steps[0] <= 30:
            stubborn.add(steps[0])
            marks = ((first.step, first.span), scene.call(steps[0]))
            strength = 1.0 if first.repaired_at is None else 0.7
            yield Clue("kept_failing", steps[0], marks, (), tool_of(first.action), None, strength, len(steps))
    for error in errors:
        # Other code that runs may have dropped what the failed code was for, so it clears nothing.
        is_cleared = error.repaired_at is not None and (error.transient or tool_of(error.action))
        if is_cleared and error.call_step is not None and error.call_step not in stubborn:
            yield Clue("recovered", error.call_step)


def _is_retry(scene: Scene, step: int, error: ToolError) -> bool:
    failed = error.action
    return bool(failed and any(action.signature == failed.signature for action in scene.steps[step].actions))


def claim_clues(scene: Scene) -> Iterator[Clue]:
    claimed = {id(turn.contradicts): turn for turn in scene.turns if turn.contradicts}  # the last of each
    for turn in list(claimed.values())[-_MOST:]:
        error = turn.contradicts
        if error and turn.claims_success and error.repaired_at is None:
            marks = ((turn.index, turn.claims_success), (error.step, error.span))
            is_admitted = turn.gives_up or scene.admits_failure(turn.index)
            # Long after a refused write, a claim is about something else.
            if scene.steps[error.step].check or not (is_admitted or turn.index - error.step > 10):
                strength = 0.5 if is_admitted else 1.0
                yield Clue("false_success", turn.index, marks, tool=tool_of(error.action), strength=strength)
    for turn in scene.thread:
        is_working = any(action.effect not in (Effect.FINISH, Effect.HANDOFF) for action in turn.actions)
        if turn.gives_up and not is_working:
            yield Clue("gave_up", turn.index, ((turn.index, turn.gives_up),))
    if scene.ending is Ending.HANDED_OFF:
        for turn in scene.turns[-4:]:
            for action in turn.actions:
                if action.effect is Effect.HANDOFF:
                    yield Clue("handed_off", turn.index, (scene.call(turn.index),), tool=tool_of(action))


def silence_clues(scene: Scene) -> Iterator[Clue]:
    """A final answer that keeps quiet about failing tests, or about the failure of the last call."""
    answer = scene.answer
    if answer is None or scene.is_conversation or not scene.errors:
        return
    error, check = scene.errors[-1], scene.tracker.last_check
    if check and not check.passed:
        error = scene.steps[check.step].errors[-1]
    elif (
        not tool_of(error.action)
        or _is_chore(error)
        or any(s.actions for s in scene.steps[error.step + 1 : answer])
    ):
        return
    turn = scene.steps[answer]
    if error.repaired_at is not None or error.step > answer or turn.contradicts:
        return
    if not _BAD_NEWS.search(scene.own(answer)):
        claim = turn.claims_success
        marks = ((answer, claim) if claim else scene.call(answer), (error.step, error.span))
        yield Clue("false_success" if claim else "kept_quiet", answer, marks, tool=tool_of(error.action))


def loop_clues(scene: Scene) -> Iterator[Clue]:
    """The same call again and again, with the same result, and with no edit or other work in between."""
    rounds: dict[int, list[int]] = {}
    for turn in scene.turns:
        if turn.repeats is None or not turn.actions:
            continue
        if _got_further(scene, scene.result_of.get(turn.repeats), scene.result_of.get(turn.index)):
            continue
        between = [s for s in scene.steps[turn.repeats + 1 : turn.index] if s.actions and s.repeats is None]
        if len(between) <= 2 and not any(s.actions[0].effect in (Effect.EDIT, Effect.WRITE) for s in between):
            rounds[turn.index] = rounds.pop(turn.repeats, [turn.repeats])
            rounds[turn.index].append(turn.index)
    for steps in sorted(rounds.values(), key=len)[-_MOST:]:
        result = scene.result_of.get(steps[-1])
        if len(steps) >= 3 and not (result and any(e.repaired_at is not None for e in result.errors)):
            marks = (scene.call(steps[0]), scene.call(steps[-1]))
            tool, strength = tool_of(scene.steps[steps[0]].actions[0]), min(1.0, len(steps) / 6)
            yield Clue("loop", steps[0], marks, (), tool, steps[-1], strength, len(steps))


def _got_further(scene: Scene, earlier: StepSignals | None, now: StepSignals | None) -> bool:
    if not (earlier and now) or (earlier.errors and now.errors):
        return False
    before, after = (_CLOCK.sub("", scene.text(result.index)[:2000]) for result in (earlier, now))
    return before != after


def write_clues(scene: Scene) -> Iterator[Clue]:
    written: dict[str, list[int]] = defaultdict(list)
    writes = [t for t in scene.turns if t.actions and any(a.effect is Effect.WRITE for a in t.actions)]
    central = [turn for turn in writes if turn.index in scene.on_thread]
    rarity, is_first = min(1.0, 5 / max(1, len(central))) ** 0.5, True
    for turn in sorted({t.index: t for t in central + writes[-_MOST:]}.values(), key=lambda t: t.index):
        action = next(action for action in turn.actions if action.effect is Effect.WRITE)
        step, tool, call = turn.index, tool_of(action), scene.call(turn.index)
        result = scene.result_of.get(step)
        if result and result.errors:
            error = result.errors[0]
            if written[action.target] and action.target and error.repaired_at is None and not error.transient:
                earlier = written[action.target][-1]
                marks = (scene.call(earlier), (error.step, error.span))
                yield Clue(
                    "blocked_later_write", earlier, marks, (step,), tool_of(scene.steps[earlier].actions[0])
                )
            continue
        if turn.voice is not Voice.AGENT:
            continue
        yield Clue("write", step, (call,), tool=tool, strength=rarity)
        if is_first and step in scene.on_thread:
            is_first = False
            yield Clue("first_write", step, (call,), tool=tool, strength=rarity)
        written[action.target].append(step)
        if turn.unconfirmed_write and scene.is_conversation:
            yield Clue("unconfirmed_write", step, (call,), tool=tool)
        if marks_against := _read_against(scene, step, action):
            yield Clue("contradicts_read", step, marks_against, tool=tool)


def argument_clues(scene: Scene) -> Iterator[Clue]:
    """Identifiers from nowhere. Amounts are left to the audit of figures, which knows arithmetic."""
    blamed: set[str] = set()
    for turn in [turn for turn in scene.turns if turn.unsupported_arguments][-_MOST:]:
        value, step = turn.unsupported_arguments[0], scene.run.steps[turn.index]
        start = step.text.find(value, step.calls_start or 0)
        action = next((a for a in turn.actions if a.call and value in leaves(a.call.arguments)), None)
        if start < 0 or not action or value in blamed or value.lstrip("-").replace(".", "").isdigit():
            continue
        result = action.call and action.call.result_step
        errors = [e for e in scene.steps[result].errors if e.action is action] if result else []
        # A guess that a look-up bore out, or that was corrected, did no harm.
        if errors[0].repaired_at is None if errors else action.effect is Effect.WRITE:
            blamed.add(value)
            mark = (turn.index, (start, start + len(value)))
            entered = _first_mention(scene, value, turn.index) if len(blamed) <= 10 else None
            if entered:
                yield Clue("invented", entered[0], (entered, mark), (turn.index,), action.name)
                yield Clue("carried", entered[0], (entered, mark), (turn.index,))
            strength = 0.3 if entered else 1.0
            yield Clue("unsupported_argument", turn.index, (mark,), tool=action.name, strength=strength)


def _first_mention(scene: Scene, value: str, before: int) -> Mark | None:
    """Where an agent came up with a value in its own words, ahead of the call that passes it."""
    for turn in scene.turns:
        if turn.index >= before:
            break
        step = scene.run.steps[turn.index]
        if (start := step.text.find(value)) >= 0:
            is_own = turn.voice is Voice.AGENT and start < len(step.prose)
            return (turn.index, (start, start + len(value))) if is_own and not scene.is_conversation else None
    return None


def _chosen(action: Action) -> object:
    """The arguments that name what is wanted, as against what is being replaced or given back."""
    if not action.call or _GIVING_BACK.match(action.name):
        return ()
    arguments = action.call.arguments
    if not isinstance(arguments, dict):
        return arguments
    new = [value for key, value in arguments.items() if key.startswith("new")]
    return new or [value for key, value in arguments.items() if not key.startswith(("old", "current"))]


def _read_against(scene: Scene, step: int, action: Action) -> tuple[Mark, Mark] | None:
    """An argument whose record, when it was last read, said that it could not be used."""
    results = [s.index for s in scene.steps[max(0, step - 30) : step] if s.answers is not None]
    values = [value for value in leaves(_chosen(action)) if len(value) > 4][:12]
    for source in reversed(results):
        text = scene.text(source)[:20_000]
        for flag in _UNAVAILABLE.finditer(text) if "alse" in text else ():
            # The record's own fields, without the objects nested in it.
            record = re.sub(r"\{[^{}]*\}", "", text[max(0, flag.start() - 400) : flag.start()]).rpartition(
                "{"
            )[2]
            for value in values:
                at = scene.text(step).rfind(value)
                if at >= 0 and f'"{value}"' in record and not _was_held(scene, results, source, value):
                    return (step, (at, at + len(value))), (source, flag.span())
    return None


def _was_held(scene: Scene, results: list[int], source: int, value: str) -> bool:
    """What another result lists as well is more likely being given up than chosen."""
    return any(value in scene.text(other)[:20_000] for other in results if other != source)
