"""A run as the calls that its agent made: from a recording, or rebuilt from an ordinary chat log."""

import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from safari.errors import InputError
from safari.readers.bytes.records import read_records
from safari.readers.bytes.source import STDIN, ReadOptions
from safari.readers.bytes.unpacking import open_text
from safari.readers.formats import recording
from safari.readers.formats.recording import Contents, RequestReader
from safari.readers.formats.recording_lines import NAME, Api, ReplyLine, RequestLine
from safari.readers.messages.building import Message
from safari.readers.messages.dialects import read_message
from safari.readers.messages.export import chat_messages, turns
from safari.replaying.matching import Part, Parts, parts_of, request_parts
from safari.replaying.rebuilding import rebuilt
from safari.trajectory import Run

_REFUSALS = (400, 413, 422)  # the same request gets these again, and the agent may have acted on them


@dataclass(frozen=True, eq=False)
class LoggedCall:
    step: int  # of the reply
    request: Parts
    message: Message | None  # None where the provider refused the request
    model: str | None = None
    original: tuple[Api, ReplyLine] | None = None  # only a recording has these three
    asked_at: float | None = None
    seconds: float = 0.0  # that the reply took

    @cached_property
    def said(self) -> Parts:
        return tuple(parts_of([self.message] if self.message else []))

    def reply_to(self, request: RequestLine) -> ReplyLine:
        if self.original:
            api, reply = self.original
            is_same_form = (api, reply.stream is not None) == (request.api, bool(request.body.get("stream")))
            if is_same_form or self.message is None:
                return replace(reply, call=request.call, time=time.time())
        assert self.message is not None
        return rebuilt(request, self.message, self.step)


@dataclass(frozen=True)
class LoggedRun:
    run: Run
    calls: list[LoggedCall]  # in the order of their steps
    contents: Contents = field(default_factory=Contents)  # empty for a chat log

    @classmethod
    def of(cls, run: Run) -> "LoggedRun":
        if run.format == NAME:
            contents = read_contents(run)
            logged = cls(run, _recorded(contents), contents)
        else:
            logged = cls(run, _rebuilt(run))
        if not logged.turns:
            raise InputError(f"{run.path}: the run holds no reply of a model, so there is nothing to replay")
        return logged

    @property
    def is_rebuilt(self) -> bool:
        return self.run.format != NAME

    @cached_property
    def turns(self) -> list[int]:
        """The steps at which the model replied."""
        return [call.step for call in self.calls if call.message is not None]

    @property
    def signs(self) -> list[str]:
        """Of calls that the recording lacks."""
        return self.contents.end.unrecorded if self.contents.end else []

    @property
    def ends_with_a_call(self) -> bool:
        return any(part.tool for part in self.calls[-1].said)

    def turns_behind(self, steps: Iterable[int]) -> list[int]:
        """The reply that led to each step, such as a tool's result. In the same order, and each once."""
        places = (max(0, bisect_right(self.turns, step) - 1) for step in steps)
        return list(dict.fromkeys(self.turns[place] for place in places))

    def replies_from(self, call: LoggedCall) -> Iterator[str]:
        return (part.text for later in self.calls if later.step >= call.step for part in later.said)

    def comparable(self, parts: Parts) -> Parts:
        """What of a request can be held against the log. Many chat logs leave out the system prompt."""
        if self.is_rebuilt and all(part.role != "system" for part in self.calls[-1].request):
            return tuple(part for part in parts if part.role != "system")
        return parts


def read_contents(run: Run) -> Contents:
    """A recording's requests and replies, which its steps do not keep whole."""
    if run.path == STDIN or run.path.startswith("<"):
        raise InputError("a recording is replayed from its file: give its path")
    with open_text(run.path, ReadOptions()) as source:
        next(recording.read(read_records(source), source, contents := Contents()))
    return contents


def _recorded(contents: Contents) -> list[LoggedCall]:
    calls: list[LoggedCall] = []
    reader = RequestReader(parts_of)
    for call in contents.calls:
        request, reply = call.request, call.reply
        if reply.error is None or reply.status in _REFUSALS:
            logged = LoggedCall(
                call.step,
                request_parts(request.body, reader),
                message=None if reply.error else recording.message_in(request, reply),
                model=request.body.get("model"),
                original=(request.api, reply),
                asked_at=request.time,
                seconds=max(0.0, reply.time - request.time),
            )
            calls.append(logged)
    return calls


def _rebuilt(run: Run) -> list[LoggedCall]:
    """Each of the agent's messages, as the reply to all that comes before it."""
    steps = (turn[0].index for turn in turns(run.steps) if turn[0].role == "assistant")
    calls: list[LoggedCall] = []
    said: list[Part] = []
    for message in map(read_message, chat_messages(run)):
        if message.role == "assistant":
            calls.append(LoggedCall(next(steps), tuple(said), message))
        said += parts_of([message])
    return calls
