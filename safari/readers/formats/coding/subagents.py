"""Putting the steps of subagents, which clients log apart, where their work was asked for."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from safari.readers.messages.building import Message
from safari.readers.scalars import as_name, as_text
from safari.readers.values import as_dict, first
from safari.trajectory import ToolCall

_KIND_KEYS = ("subagent_type", "agent_type", "agent_name", "task_name")
_STARTING_TOOLS = ("task", "agent", "workflow", "skill", "sendmessage", "send_message", "send_input")


@dataclass
class Subagent:
    """One subagent's messages, as its own log has them."""

    messages: list[Message]
    call_id: str | None = None  # of the call that started it, where a log says so


class Placement:
    """Each of a subagent's jobs stands before the result that reports it, or after the news of its launch.

    A job is found by its call's id, or else by its prompt among the calls' arguments, or else by its time.
    """

    def __init__(
        self, main: Sequence[Message], subagents: Iterable[Subagent], is_launch: Callable[[str], bool]
    ) -> None:
        """`is_launch` says by a call's id whether it returned at once, and left its subagent at work."""
        self._main, self._is_launch = main, is_launch
        self._calls: dict[str | None, tuple[ToolCall, Message]] = {}
        self._results: dict[str | None, Message] = {}
        self._unclaimed: list[ToolCall] = []  # those that may have given a subagent a job
        self._before: dict[int, list[Message]] = {}  # by the identity of the message that they stand beside
        self._after: dict[int, list[Message]] = {}
        # A subagent starts later than the subagent that asked for it.
        ordered = sorted((each for each in subagents if each.messages), key=_start_time)
        self._index(main if ordered else ())
        for number, subagent in enumerate(ordered if main else (), 1):
            self._place(subagent, number)

    def around(self, message: Message) -> list[Message]:
        """A message of the main agent's, among the subagents' messages that stand beside it."""
        if not (self._before or self._after):
            return [message]
        found, pending = [], [message]
        while pending:
            last = pending.pop()
            before, after = self._before.pop(id(last), []), self._after.pop(id(last), [])
            if before or after:
                pending += reversed([*before, last, *after])
            else:
                found.append(last)
        return found

    def _index(self, messages: Iterable[Message]) -> None:
        for message in messages:
            for made in message.calls:
                self._calls.setdefault(made.id, (made, message))
                if made.name.lower().endswith(_STARTING_TOOLS):
                    self._unclaimed.append(made)
            for output in message.outputs:
                self._results.setdefault(output.call_id, message)

    def _place(self, subagent: Subagent, number: int) -> None:
        first_job, *later_jobs = _jobs(subagent.messages)
        call_id = self._claim(subagent.call_id or self._call_with_prompt(first_job[0]))
        beside = self._beside_call(call_id)
        if beside is None:
            beside = self._beside_time(first_job[0].time)
        beside += first_job
        for job in later_jobs:
            asked_at = self._beside_call(self._claim(self._call_with_prompt(job[0])))
            if asked_at is None and job[0].time and call_id and self._is_launch(call_id):
                asked_at = self._beside_time(job[0].time)
            beside = beside if asked_at is None else asked_at
            beside += job
        arguments = as_dict(self._calls[call_id][0].arguments) if call_id in self._calls else {}
        _name(subagent.messages, f"{as_name(first(arguments, *_KIND_KEYS)) or 'subagent'}-{number}")
        self._index(subagent.messages)

    def _claim(self, call_id: str | None) -> str | None:
        """A call starts one job, unless it runs a workflow."""
        self._unclaimed = [made for made in self._unclaimed if made.id != call_id or made.name == "Workflow"]
        return call_id

    def _call_with_prompt(self, prompt: Message) -> str | None:
        if not (_is_prompt(prompt) and (words := prompt.text.strip())):
            return None
        given = [(made.id, [*map(as_text, as_dict(made.arguments).values())]) for made in self._unclaimed]
        exact = (call_id for call_id, values in given if words in map(str.strip, values))
        within = (call_id for call_id, values in given if any(words in value for value in values))
        return next(exact, None) or next(within, None)

    def _beside_call(self, call_id: str | None) -> list[Message] | None:
        if call_id is None:
            return None
        if result := self._results.get(call_id):
            side = self._after if self._is_launch(call_id) else self._before
            return side.setdefault(id(result), [])
        if call_id in self._calls:  # the session was cut short
            return self._after.setdefault(id(self._calls[call_id][1]), [])
        return None

    def _beside_time(self, time: float | None) -> list[Message]:
        earlier = (each for each in reversed(self._main) if time is None or (each.time or math.inf) <= time)
        return self._after.setdefault(id(next(earlier, self._main[-1])), [])


def _start_time(subagent: Subagent) -> float:
    return subagent.messages[0].time or math.inf


def _is_prompt(message: Message) -> bool:
    return message.role == "user" and not message.outputs


def _jobs(messages: list[Message]) -> Iterator[list[Message]]:
    """From each prompt that follows a reply, as when a subagent is resumed."""
    start, has_replied = 0, False
    for position, message in enumerate(messages):
        if has_replied and _is_prompt(message):
            yield messages[start:position]
            start, has_replied = position, False
        has_replied |= message.role == "assistant"
    yield messages[start:]


def _name(messages: list[Message], name: str) -> None:
    for message in messages:
        if message.role == "assistant":
            message.agent = name
        elif _is_prompt(message):
            message.agent = "assistant"  # a subagent's prompt is written by the main agent
