"""The turns of a Gemini CLI session, whose log rewrites them when it masks old output or compresses."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

from safari.readers.messages.building import Message

_MASKED = "<tool_output_masked>"
_SUMMARY_ACKNOWLEDGED = "Got it. Thanks for the additional context!"  # written by the client, as the model


@dataclass
class Turn:
    messages: list[Message]  # what was said, and the results of its calls
    is_reply: bool = False  # logged as the model gave it, and not from the client's history

    @property
    def gist(self) -> tuple[object, ...]:
        """What a copy has in common with it. A copy's results may be masked."""
        said = self.messages[0]
        calls = tuple(made.id or made.name for made in said.calls)
        results = tuple(output.call_id or output.name for output in said.outputs)
        return said.role, calls, results, "" if calls or results else said.text.strip()


class History:
    """Keeps each turn once, as it first stood."""

    def __init__(self) -> None:
        self.turns: dict[object, Turn] = {}  # by their ids
        self.rewound: list[Turn] = []  # the latest first
        self._dropped: set[object] = set()  # the turns that the client no longer sends to the model
        self._originals: dict[object, object] = {}  # by the id of a copy

    def add(self, name: object, turn: Turn) -> None:
        """A turn is logged again whenever one of its calls has moved on."""
        is_masked = any(_MASKED in output.text[:100] for each in turn.messages for output in each.outputs)
        is_restated = name in self.turns and (is_masked or (self.turns[name].is_reply and not turn.is_reply))
        if not is_restated and name not in self._originals:
            self.turns[name] = turn

    def rewind(self, name: object) -> None:
        name = self._originals.get(name, name)
        while name in self.turns:
            self.rewound.append(self.turns.popitem()[1])

    def rewritten(self, dropped: Collection[object]) -> None:
        """The client has dropped these turns. What it keeps of them, it has just logged under new ids."""
        self._dropped.update(dropped)
        since_reply = takewhile(lambda name: not self.turns[name].is_reply, reversed(self.turns))
        new = [name for name in since_reply if name not in self._dropped]  # the latest first
        if not (new and self._dropped):
            return
        originals: dict[tuple[object, ...], list[object]] = {}
        for name, turn in self.turns.items():
            if name in self._dropped:
                originals.setdefault(turn.gist, []).append(name)
        is_summary = False
        for name in new:
            turn = self.turns[name]
            if is_summary and turn.messages[0].role == "user":
                turn.messages[0].role = "system"
            is_summary = turn.messages[0].text == _SUMMARY_ACKNOWLEDGED
            if is_summary or originals.get(turn.gist):
                self._originals[name] = None if is_summary else originals[turn.gist].pop()
                del self.turns[name]
