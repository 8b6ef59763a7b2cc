"""The lines of a recording: a header, each request to a model and its reply, and how the run ended."""

from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec

from safari.readers.messages.streams import whole_response
from safari.readers.scalars import error_text
from safari.readers.values import Json, as_dict

NAME = "safari-recording"
VERSION = 2

Api = Literal["chat", "responses", "compact", "messages", "gemini"]
MOST_ITEMS = 1_000_000  # in one list of a request
_Place = Annotated[int, msgspec.Meta(ge=0, le=MOST_ITEMS)]


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the header says about how the recording was made."""

    task_id: str | None = None  # the same for every attempt at one task
    task: str | None = None
    checked: bool = False  # a check was to decide the outcome, and not the agent's exit code


class Repeat(msgspec.Struct, omit_defaults=True):
    """What a request's body has in common with that of an earlier `call`, under one `key`."""

    key: str
    call: int
    count: _Place | None = None  # items of a list; without it, the whole value
    start: _Place = 0  # where they stand in the earlier list
    at: _Place = 0  # and where in this one


class RequestLine(msgspec.Struct, tag="request", omit_defaults=True):
    call: int
    time: float
    api: Api
    body: Json  # in the file, without what `repeats` names
    advice: str | None = None  # what `replay --advice` added to the body before sending it
    repeats: list[Repeat] = []

    @property
    def omits_history(self) -> bool:
        """Whether the provider keeps the conversation so far."""
        return bool(self.body.get("previous_response_id") or self.body.get("conversation"))


class ReplyLine(msgspec.Struct, tag="reply", omit_defaults=True, dict=True):
    call: int
    time: float
    status: int
    body: Any = None  # JSON, or the text of a body that is not JSON
    stream: str | None = None  # in place of the body: the server-sent events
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
        is_answer = self.response.keys() & {"choices", "output", "content", "candidates"}
        return None if is_answer else "the body is not a model's reply"


class EndLine(msgspec.Struct, tag="end", omit_defaults=True):
    time: float
    exit_code: int | None  # null if the command was interrupted
    passed: bool | None
    error: str | None = None  # the uncaught error that the agent died of
    check_exit_code: int | None = None
    check_output: str | None = None
    unrecorded: list[str] = []  # signs of calls to a model that the recording lacks


Line = RequestLine | ReplyLine | EndLine
