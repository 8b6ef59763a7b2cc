"""How much of a window a request takes, on the safe side."""

import json
from functools import lru_cache
from typing import Any

from safari.llm.messages import ImageTurn, Reply, Request, Tokens, UserTurn
from safari.llm.tokens import count_cautiously

_PER_MESSAGE = 8  # role markers and separators
_PER_CALL = 16
_LARGEST_CORRECTION = 2  # no tokenizer is known to need twice our count
_TOOL_INSTRUCTIONS = 150  # servers explain tool calls to the model in a hidden prompt
_CLAUDE_TOOL_INSTRUCTIONS = 550
# Providers charge for an image by its area, or a flat amount of up to about 1,600 tokens.
_PIXELS_A_TOKEN, _SMALLEST_IMAGE = 200, 1600
_OPAQUE_FIELDS = frozenset({"signature", "encrypted_content", "data", "thought_signature"})
_REASONING_FIELDS = frozenset({"thinking", "reasoning", "reasoning_content"})

# A conversation is sized before every turn, and only its end is new.
_remembered_count = lru_cache(maxsize=2048)(count_cautiously)


class Sizer:
    def __init__(self, model: str, *, believes_server: bool = True) -> None:
        self._believes_server = believes_server
        is_claude = "claude" in model.lower()
        self._margin = 1.5 if is_claude else 1.25
        self._tool_instructions = _CLAUDE_TOOL_INSTRUCTIONS if is_claude else _TOOL_INSTRUCTIONS
        self._image_factor = 16 if "gpt-4o-mini" in model else 1  # it counts over 5,000 tokens a tile

    def text(self, text: str) -> int:
        return count_cautiously(text, self._margin)

    def picture(self, pixels: int) -> int:
        return max(_SMALLEST_IMAGE, pixels // _PIXELS_A_TOKEN) * self._image_factor

    def request(self, request: Request) -> int:
        size = 2 * _PER_MESSAGE + self._part(request.system)
        if request.tools:
            size += self._tool_instructions
            size += sum(_PER_CALL + self._part(json.dumps(vars(tool))) for tool in request.tools)
        for message in request.messages:
            if isinstance(message, UserTurn):
                size += self._turn(message)
            else:
                size = _corrected(size, message.tokens) if self._believes_server else size
                size += self._reply(message)
        return size

    def _part(self, text: str) -> int:
        return _remembered_count(text, self._margin)

    def _turn(self, turn: UserTurn) -> int:
        answers = sum(_PER_CALL + self._part(answer.content) for answer in turn.answers)
        image = self.picture(turn.pixels) if isinstance(turn, ImageTurn) else 0
        return _PER_MESSAGE + self._part(turn.text) + answers + image

    def _reply(self, reply: Reply) -> int:
        size = self._part(reply.text)
        size += sum(_PER_CALL + self._part(call.name + call.arguments) for call in reply.calls)
        size += sum(map(self._part, _strings_under(_REASONING_FIELDS, reply.native)))
        if sealed := _strings_under(_OPAQUE_FIELDS, reply.native):
            # The server unseals this reasoning, and it takes the room that it was billed for.
            billed = 0 if reply.tokens.estimated else reply.tokens.output
            size = max(size, billed) if billed else size + sum(map(len, sealed)) // 4
        return _PER_MESSAGE + size


def _corrected(size: int, reported: Tokens) -> int:
    """The server's count of a prompt, where it is above ours: a small vocabulary needs more for Korean."""
    is_believable = not reported.estimated and size < reported.input <= size * _LARGEST_CORRECTION
    return reported.input if is_believable else size


def _strings_under(fields: frozenset[str], native: Any) -> list[str]:
    found, pending = [], [native]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            found += [item for key, item in value.items() if key in fields and isinstance(item, str)]
            pending += value.values()
    return found
