"""Reading what `safari record` writes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from typing import Any, Generic, TypeVar

import msgspec

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.formats.recording_lines import (
    MOST_ITEMS,
    NAME,
    VERSION,
    EndLine,
    Line,
    Origin,
    ReplyLine,
    RequestLine,
)
from safari.readers.messages.building import Message, failure, note_model
from safari.readers.messages.history import History
from safari.readers.messages.payloads import one_reply, read_reply, read_request, request_settings
from safari.readers.scalars import as_text
from safari.readers.values import Json, as_list, dig
from safari.trajectory import LabelledRun, Labels

T = TypeVar("T")

_COMPACTED = "(The provider compacted the conversation.)"
_BILLING_BLOCK = "x-anthropic-billing-header:"  # Claude Code's; it is no part of the prompt


@dataclass(frozen=True)
class RecordedCall:
    step: int  # of the reply
    request: RequestLine
    reply: ReplyLine


@dataclass
class Contents:
    """What a recording holds besides its steps."""

    version: int = 0  # until the header is read
    origin: Origin = field(default_factory=Origin)
    calls: list[RecordedCall] = field(default_factory=list)
    end: EndLine | None = None

    @property
    def was_checked(self) -> bool:
        """Version 1 shows a check only by an outcome that is at odds with the exit code."""
        end = self.end
        return self.origin.checked or bool(
            end and end.passed is not None and end.passed != (not end.exit_code)
        )


def recognises(record: Json) -> bool:
    return record.get("format") == NAME


def read(records: Iterator[Record], source: Source, kept: Contents | None = None) -> Iterator[LabelledRun]:
    history, contents = History(), kept or Contents()
    reader: RequestReader[Message] = RequestReader(list)
    bodies: dict[int, Json] = {}
    waiting: dict[int, RequestLine] = {}
    for line in _lines(records, source, contents):
        if isinstance(line, RequestLine):
            if not _put_back_repeats(line, bodies):
                source.lose("some requests repeat a line that is lost, and are read without that part")
            if contents.version > 1:
                bodies[line.call] = line.body
            waiting[line.call] = line
            _add_request(history, line, reader.read(line.body))
        elif isinstance(line, EndLine):
            contents.end = line
        elif request := waiting.pop(line.call, None):
            _add_reply(history, request, line)
            if kept:
                kept.calls.append(RecordedCall(len(history.steps) - 1, request, line))
    end = contents.end or EndLine(0, None, None)
    if end.exit_code is None:
        source.lose("the recording has no end: the agent was stopped, or is still running")
    for sign in end.unrecorded:
        source.warn(sign)
    grader_log = (end.check_output or "") if contents.was_checked else None
    labels = Labels(end.passed, task_key=contents.origin.task_id, grader_log=grader_log)
    yield history.finish(task=contents.origin.task or "", labels=labels)


def _lines(records: Iterator[Record], source: Source, contents: Contents) -> Iterator[Line]:
    for number, value in records:
        try:
            if isinstance(value, dict) and recognises(value):
                if contents.version:
                    raise source.error(
                        "a second recording starts here: keep each in a file of its own", number
                    )
                contents.version = _version(value, source)
                contents.origin = msgspec.convert(value, Origin)
            elif value is not DAMAGED:
                yield msgspec.convert(value, Line)
        except msgspec.ValidationError as error:
            source.lose_record(f"skipped a line that is no part of a recording ({error})", number)


def _version(header: Json, source: Source) -> int:
    version: Any = header.get("format_version")
    if version not in range(1, VERSION + 1):
        raise source.error(
            f"it has format version {version!r}, and this safari reads recordings "
            f"up to version {VERSION}: upgrade safari"
        )
    return int(version)


def _put_back_repeats(line: RequestLine, bodies: dict[int, Json]) -> bool:
    """Make the request's body whole, and say whether all that it repeats was there."""
    is_whole = True
    for repeat in line.repeats:
        earlier = dig(bodies.get(repeat.call), repeat.key)
        is_whole &= earlier is not None
        if repeat.count is None:
            line.body[repeat.key] = earlier
        elif len(items := as_list(line.body.get(repeat.key))) < MOST_ITEMS:
            repeated = as_list(earlier)[repeat.start : repeat.start + repeat.count]
            lost = [None] * (repeat.count - len(repeated))  # so that later items keep their places
            line.body[repeat.key] = [*items[: repeat.at], *repeated, *lost, *items[repeat.at :]]
    line.repeats = []
    return is_whole


def messages_in(body: Json) -> list[Message]:
    """What a request says, without the parts that only the provider reads."""
    said = dict(body)
    if isinstance(body.get("system"), list):
        said["system"] = list(filter(_is_said, body["system"]))
    if isinstance(body.get("input"), list):
        said["input"] = list(filter(_is_said, body["input"])) or [None]
    return read_request(said)


def _is_said(item: Any) -> bool:
    return dig(item, "type") != "compaction" and not as_text(dig(item, "text")).startswith(_BILLING_BLOCK)


class RequestReader(Generic[T]):
    """Reads a run's requests in turn, and of each only the messages that the one before it lacked."""

    def __init__(self, convert: Callable[[list[Message]], Iterable[T]]) -> None:
        self._convert = convert
        self._items: list[Any] = []
        self._read: list[list[T]] = []  # for each item

    def read(self, body: Json) -> list[T]:
        key = next((key for key in ("messages", "input", "contents") if as_list(body.get(key))), None)
        if key is None:
            return list(self._convert(messages_in(body)))
        items = body[key]
        same = takewhile(lambda pair: pair[0] == pair[1], zip(self._items, items, strict=False))
        known = len(list(same))
        self._items = items
        self._read[known:] = [list(self._convert(messages_in({key: [item]}))) for item in items[known:]]
        system_prompt = self._convert(messages_in(body | {key: [None]}))
        return [*system_prompt, *chain.from_iterable(self._read)]


def message_in(request: RequestLine, reply: ReplyLine) -> Message:
    """What the model answered."""
    message = one_reply(read_reply(reply.response))
    if request.api == "compact":  # the summary is ciphertext
        return Message("assistant", _COMPACTED, model_call=message.model_call)
    return message


def _add_request(history: History, line: RequestLine, messages: list[Message]) -> None:
    source_id = f"call {line.call}"
    note_model(history.run, request_settings(line.body))
    if line.omits_history:  # so all but the system prompt is new
        history.add_request([each for each in messages if each.role == "system"], None, source_id, line.time)
        for message in (each for each in messages if each.role != "system"):
            history.add(replace(message, source_id=source_id, time=line.time))
    else:
        history.add_request(messages, None, source_id, line.time)
    if line.advice:
        history.add(Message("user", line.advice, "advice", source_id=source_id, time=line.time))


def _add_reply(history: History, request: RequestLine, line: ReplyLine) -> None:
    error = line.error
    message = message_in(request, line) if error is None else failure(error)
    message.source_id, message.time = f"call {line.call}", line.time
    if error is None:
        history.add_reply(message)
    else:
        history.add(message)


FORMAT = EventFormat(NAME, recognises, read)
