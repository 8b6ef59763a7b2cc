"""A message and a tool's output, as every format hands them to a RunBuilder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from safari.readers.bytes.parsing import embedded, with_long_integers_as_text
from safari.readers.messages.model_calls import UNKNOWN, ModelCall
from safari.readers.scalars import as_name
from safari.trajectory import Role, ToolCall


@dataclass(slots=True)
class Output:
    """What a tool returned."""

    text: str
    call_id: str | None = None
    name: str | None = None
    is_error: bool = False
    exit_code: int | None = None
    is_declined: bool = False


@dataclass(slots=True)
class Message:
    """A step as a dialect sees it, before it has a place in a run."""

    role: Role
    text: str = ""
    agent: str | None = None
    calls: Sequence[ToolCall] = ()
    outputs: Sequence[Output] = ()
    reasoning: str = ""
    is_error: bool = False
    source_id: str | None = None
    time: float | None = None
    logprobs: tuple[tuple[str, float], ...] | None = None
    calls_at: int | None = None  # where `text` itself spells out the calls, so that they are not repeated
    model_call: ModelCall = UNKNOWN
    is_fragment: bool = False  # a piece of a streamed reply, which the builder joins to the others
    footer: str = ""  # what a harness appended to the outputs, such as Cline's `<environment_details>`
    is_raw: bool = False  # some of `text` is JSON that no dialect understood
    unknown_role: str | None = None  # a `role` that no provider uses, which was taken for an agent's name
    unread_field: str | None = None  # a key that seems to hold calls, and was not read

    def __bool__(self) -> bool:
        return bool(self.text or self.calls or self.outputs or self.reasoning or self.is_error)


def call(name: Any, arguments: Any, call_id: Any = None) -> ToolCall:
    arguments = {} if arguments is None or arguments == "" else embedded(arguments)
    return ToolCall(as_name(name) or "unnamed", with_long_integers_as_text(arguments), as_name(call_id))
