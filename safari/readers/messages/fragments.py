"""The pieces of a streamed reply as one message."""

from dataclasses import replace
from itertools import pairwise

from safari.readers.messages.message import Message


class Fragments:
    """Holds each agent's pieces until its reply is over. Agents that run in parallel stream in turns."""

    def __init__(self) -> None:
        self.held: dict[tuple[str, str | None], list[Message]] = {}

    def take(self, message: Message) -> list[Message]:
        """The messages that are complete once this one has come."""
        speaker = message.role, message.agent
        if message.is_fragment:
            self.held.setdefault(speaker, []).append(message)
            return []
        if speaker not in self.held:
            return [message] if message.role == "assistant" else [*self.rest(), message]
        streamed = _joined(self.held.pop(speaker))
        if message.text and not message.text.strip().startswith(streamed.text.strip()):
            return [streamed, message]
        # Many writers end a stream with the whole reply, and some with only its calls or its usage.
        whole = replace(message, text=message.text or streamed.text, calls=message.calls or streamed.calls)
        whole.reasoning = message.reasoning or streamed.reasoning
        whole.model_call |= streamed.model_call
        return [whole]

    def rest(self) -> list[Message]:
        """The replies that no whole message has ended."""
        held, self.held = self.held, {}
        return [whole for pieces in held.values() if (whole := _joined(pieces))]


def _joined(pieces: list[Message]) -> Message:
    whole = replace(pieces[0], is_fragment=False)
    whole.text = _text([piece.text for piece in pieces if piece.text])
    whole.reasoning = _text([piece.reasoning for piece in pieces if piece.reasoning])
    calls = [made for piece in pieces for made in piece.calls]
    whole.calls = list({made.id or id(made): made for made in calls}.values())
    whole.outputs = [output for piece in pieces for output in piece.outputs]
    whole.logprobs = tuple(pair for piece in pieces for pair in piece.logprobs or ()) or None
    for piece in pieces:
        whole.model_call = piece.model_call | whole.model_call  # a later piece has the usage so far
    return whole


def _text(pieces: list[str]) -> str:
    """Each piece is what was added, or else all that has been said so far."""
    grows = len(pieces) > 1 and all(later.startswith(earlier) for earlier, later in pairwise(pieces))
    return pieces[-1] if grows and pieces[-1] != pieces[0] else "".join(pieces)
