"""Clues from calls that change the world, and from their arguments."""

import re
from collections import defaultdict
from collections.abc import Iterator

from safari.ranking.run_index import MOST_CLUES, Clue, Mark, RunIndex, tool_of
from safari.signals.actions import Action, Effect
from safari.signals.provenance import leaves
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice

_GIVING_BACK = re.compile(r"return|cancel|remove|delete|refund", re.IGNORECASE)
_UNAVAILABLE = re.compile(r"""["'](?:is_)?(?:available|in_stock|active|eligible|valid)["']?: ?[fF]alse""")


def write_clues(log: RunIndex) -> Iterator[Clue]:
    written: dict[str, list[int]] = defaultdict(list)
    writes = [t for t in log.turns if t.actions and any(a.effect is Effect.WRITE for a in t.actions)]
    central = [turn for turn in writes if turn.index in log.relevance]
    rarity, is_first = min(1.0, 5 / max(1, len(central))) ** 0.5, True
    for turn in sorted({t.index: t for t in central + writes[-MOST_CLUES:]}.values(), key=lambda t: t.index):
        action = next(action for action in turn.actions if action.effect is Effect.WRITE)
        step, tool, call = turn.index, tool_of(action), log.call_span(turn.index)
        result = log.result_of.get(step)
        if result and result.errors:
            error = result.errors[0]
            if written[action.target] and action.target and error.repaired_at is None and not error.transient:
                earlier = written[action.target][-1]
                marks = (log.call_span(earlier), (error.step, error.span))
                yield Clue(
                    "blocked_later_write", earlier, marks, (step,), tool_of(log.steps[earlier].actions[0])
                )
            continue
        if turn.voice is not Voice.AGENT:
            continue
        yield Clue("write", step, (call,), tool=tool, strength=rarity)
        if is_first and step in log.relevance:
            is_first = False
            yield Clue("first_write", step, (call,), tool=tool, strength=rarity)
        written[action.target].append(step)
        if turn.unconfirmed_write and log.is_conversation:
            yield Clue("unconfirmed_write", step, (call,), tool=tool)
        if marks_against := _read_against(log, step, action):
            yield Clue("contradicts_read", step, marks_against, tool=tool)


def argument_clues(log: RunIndex) -> Iterator[Clue]:
    """Identifiers from nowhere. Amounts are left to the audit of figures, which knows arithmetic."""
    blamed: set[str] = set()
    for turn in [turn for turn in log.turns if turn.unsupported_arguments][-MOST_CLUES:]:
        value, step = turn.unsupported_arguments[0], log.run.steps[turn.index]
        start = step.text.find(value, step.calls_start or 0)
        action = next((a for a in turn.actions if a.call and value in leaves(a.call.arguments)), None)
        if start < 0 or not action or value in blamed or value.lstrip("-").replace(".", "").isdigit():
            continue
        result = action.call and action.call.result_step
        errors = [e for e in log.steps[result].errors if e.action is action] if result else []
        # A guess that a look-up bore out, or that was corrected, did no harm.
        if errors[0].repaired_at is None if errors else action.effect is Effect.WRITE:
            blamed.add(value)
            mark = (turn.index, (start, start + len(value)))
            entered = _first_mention(log, value, turn.index) if len(blamed) <= 10 else None
            if entered:
                yield Clue("invented", entered[0], (entered, mark), (turn.index,), action.name)
                yield Clue("carried", entered[0], (entered, mark), (turn.index,))
            strength = 0.3 if entered else 1.0
            yield Clue("unsupported_argument", turn.index, (mark,), tool=action.name, strength=strength)


def _first_mention(log: RunIndex, value: str, before: int) -> Mark | None:
    """Where an agent came up with a value in its own words, ahead of the call that passes it."""
    for turn in log.turns:
        if turn.index >= before:
            break
        step = log.run.steps[turn.index]
        if (start := step.text.find(value)) >= 0:
            is_own = turn.voice is Voice.AGENT and start < len(step.prose)
            return (turn.index, (start, start + len(value))) if is_own and not log.is_conversation else None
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


def _read_against(log: RunIndex, step: int, action: Action) -> tuple[Mark, Mark] | None:
    """An argument whose record, when it was last read, said that it could not be used."""
    results = [s.index for s in log.steps[max(0, step - 30) : step] if s.answers is not None]
    values = [value for value in leaves(_chosen(action)) if len(value) > 4][:12]
    for source in reversed(results):
        text = log.text(source)[:20_000]
        for flag in _UNAVAILABLE.finditer(text) if "alse" in text else ():
            # The record's own fields, without the objects nested in it.
            record = re.sub(r"\{[^{}]*\}", "", text[max(0, flag.start() - 400) : flag.start()]).rpartition(
                "{"
            )[2]
            for value in values:
                at = log.text(step).rfind(value)
                if at >= 0 and f'"{value}"' in record and not _was_held(log, results, source, value):
                    return (step, (at, at + len(value))), (source, flag.span())
    return None


def _was_held(log: RunIndex, results: list[int], source: int, value: str) -> bool:
    """What another result lists as well is more likely being given up than chosen."""
    return any(value in log.text(other)[:20_000] for other in results if other != source)


def request_clues(log: RunIndex) -> Iterator[Clue]:
    """In a conversation, a write that the agent made as asked is only as right as the request."""
    requests: list[StepSignals] = []
    for turn in log.relevant_turns if log.is_conversation else ():
        if turn.voice is Voice.PERSON and not turn.actions:
            requests.append(turn)
        elif turn.voice is Voice.AGENT and log.took_effect(turn, Effect.WRITE):
            # The last turn is often a bare yes to what the one before it chose.
            if chosen := [r for r in requests[-2:] if not log.text(r.index).lower().startswith("yes")]:
                marks = (log.call_span(chosen[-1].index), log.call_span(turn.index))
                yield Clue("request_behind_write", chosen[-1].index, marks, (turn.index,))
            requests.clear()
