"""What the endpoint asks and tells about each request that an agent makes."""

import re
from dataclasses import dataclass

from safari.readers.formats.recording_lines import ReplyLine, RequestLine
from safari.readers.values import Json

_FREE = re.compile(r"(?i)(?:count_?tokens|input_tokens|moderations)/?$")


@dataclass(frozen=True, eq=False)
class SideRequest:
    """One that is forwarded and not recorded, such as one for embeddings."""

    method: str
    path: str
    body: Json  # empty where it is no JSON
    digest: int  # of its bytes

    @property
    def identity(self) -> object:
        """The same for a retry."""
        return self.method, self.path, self.digest

    @property
    def is_paid(self) -> bool:
        return bool(self.body.get("model")) and not _FREE.search(self.path)


class Observer:
    """This one lets every request go to the upstream as it is."""

    def answer(self, request: RequestLine) -> ReplyLine | None:
        """A reply to give at its `time`, with no call upstream. With none, it may set `request.advice`."""
        return None

    def outgoing(self, request: RequestLine, body: Json) -> Json | ReplyLine:
        """The body to send to the upstream, or a refusal."""
        return body

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        """The upstream has answered a call to the model, or failed to."""

    def answer_side(self, side: SideRequest) -> ReplyLine | None:
        return None

    def side_forwarded(self, side: SideRequest, reply: ReplyLine) -> None:
        """The upstream has answered, or failed to."""

    def websocket_refused(self) -> None:
        """The agent has asked for a WebSocket."""
