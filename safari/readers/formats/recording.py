"""What `safari record` writes: a line for each request to a model, and one for each reply."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.messages.building import Message, failure, note_model
from safari.readers.messages.history import History
from safari.readers.messages.payloads import one_reply, read_reply, read_request, request_settings
from safari.readers.messages.streams import whole_response
from safari.readers.scalars import error_text
from safari.readers.values import Json, as_dict
from safari.trajectory import LabelledRun, Labels

NAME = "safari-recording"
VERSION = 1

Api = Literal["chat", "responses", "messages"]


class RequestLine(msgspec.Struct, tag="request", omit_defaults=True):
    call: int
    time: float
    api: Api
    body: Json
    advice: str | None = None  # what `replay --advice` added to the body before sending it


class ReplyLine(msgspec.Struct, tag="reply", omit_defaults=True, dict=True):
    call: int
    time: float
    status: int
    body: Any = None  # JSON, or the text of a body that is not JSON
    stream: str | None = None  # in place of the body: the server-sent events as they came
    abandoned: bool = False  # the agent had closed the connection, as after a time-out of its own

    @cached_property
    def response(self) -> Json:
        return as_dict(self.body) if self.stream is None else whole_response(self.stream)

    @property
    def error(self) -> str | None:
        """Why this is no answer from the model."""
        if self.abandoned:
            return "the agent stopped waiting for the reply"
        stated = self.response.get("error")
        if self.status >= 300:
            return f"HTTP {self.status}: {error_text(stated or self.body)}"
        if stated:
            return error_text(stated)
        is_answer = self.response.keys() & {"choices", "output", "content"}
        return None if is_answer else "the body is not a model's reply"


class EndLine(msgspec.Struct, tag="end"):
    time: float
    exit_code: int | None  # null if the command was interrupted
    passed: bool | None


Line = RequestLine | ReplyLine | EndLine


@dataclass(frozen=True)
class RecordedCall:
    step: int  # of the reply
    request: RequestLine
    reply: ReplyLine


def recognises(record: Json) -> bool:
    return record.get("format") == NAME


def read(
    records: Iterator[Record], source: Source, on_call: Callable[[RecordedCall], None] | None = None
) -> Iterator[LabelledRun]:
    history, labels = History(), Labels()
    waiting: dict[int, RequestLine] = {}
    has_end = False
    for line in _lines(records, source):
        if isinstance(line, RequestLine):
            waiting[line.call] = line
            _add_request(history, line)
        elif isinstance(line, EndLine):
            labels.passed, has_end = line.passed, line.exit_code is not None
        elif request := waiting.pop(line.call, None):
            _add_reply(history, line)
            if on_call:
                on_call(RecordedCall(len(history.steps) - 1, request, line))
    if not has_end:
        source.lose("the recording has no end: the agent was stopped, or is still running")
    yield history.finish(labels=labels)


def _lines(records: Iterator[Record], source: Source) -> Iterator[Line]:
    has_header = False
    for number, value in records:
        if isinstance(value, dict) and recognises(value):
            if has_header:
                raise source.error("a second recording starts here: keep each in a file of its own", number)
            if (version := value.get("format_version")) not in range(1, VERSION + 1):
                raise source.error(
                    f"it has format version {version!r}, and this safari reads recordings "
                    f"up to version {VERSION}: upgrade safari"
                )
            has_header = True
        elif value is not DAMAGED:
            try:
                yield msgspec.convert(value, Line)
            except msgspec.ValidationError as error:
                source.lose_record(f"skipped a line that is no part of a recording ({error})", number)


def _add_request(history: History, line: RequestLine) -> None:
    messages, source_id = read_request(line.body), f"call {line.call}"
    note_model(history.run, request_settings(line.body))
    if line.body.get("previous_response_id"):  # the server keeps the history, so the rest is all new
        history.add_request([each for each in messages if each.role == "system"], None, source_id, line.time)
        for message in (each for each in messages if each.role != "system"):
            message.source_id, message.time = source_id, line.time
            history.add(message)
    else:
        history.add_request(messages, None, source_id, line.time)
    if line.advice:
        history.add(Message("user", line.advice, "advice", source_id=source_id, time=line.time))


def _add_reply(history: History, line: ReplyLine) -> None:
    error = line.error
    message = one_reply(read_reply(line.response)) if error is None else failure(error)
    message.source_id, message.time = f"call {line.call}", line.time
    if error is None:
        history.add_reply(message)
    else:
        history.add(message)


FORMAT = EventFormat(NAME, recognises, read)
