"""The calls that come before the loop, which are paid for and recorded with it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from safari.llm.client import Client
from safari.llm.messages import Reply, Request
from safari.llm.usage import Usage
from safari.loop.transcript import Transcript


@dataclass
class SideCalls:
    usage: Usage = field(default_factory=Usage)
    keeps_calls: bool = False  # for a transcript
    _made: list[tuple[str, Request, Reply, str]] = field(default_factory=list)

    def ask(
        self,
        client: Client,
        purpose: str,
        request: Request,
        keep: Callable[[Reply], bool] = lambda reply: True,
    ) -> Reply:
        reply = client.complete(request, self.usage, keep=keep)
        if self.keeps_calls:
            self._made.append((purpose, request, reply, client.settings.model))
        return reply

    def write_to(self, transcript: Transcript | None) -> None:
        while transcript and self._made:
            transcript.record(*self._made.pop(0))
