"""A request as one message, since a client takes neither our tools nor earlier turns.

The model writes its calls in tags, which `text_calls` reads as it does for a local server.
"""

import json
import secrets
from dataclasses import dataclass

from safari.llm.messages import ImageTurn, Reply, Request, UserTurn
from safari.resources import prompt

# In every heading, so that no log can forge one. It stays the same, so that a provider may cache turns.
_SEAL = secrets.token_hex(4)


@dataclass(frozen=True)
class Transcript:
    text: str
    pictures: tuple[str, ...]  # PNGs in Base64

    @classmethod
    def of(cls, request: Request) -> "Transcript":
        tools = [json.dumps(vars(tool), ensure_ascii=False) for tool in request.tools]
        parts = [prompt("agents/opening", seal=_SEAL, system=request.system, tools=tools)]
        for message in request.messages:
            parts += _user_parts(message) if isinstance(message, UserTurn) else [_reply_part(message)]
        pictures = (message.png for message in request.messages if isinstance(message, ImageTurn))
        return cls("\n\n".join(parts), tuple(pictures))


def standing_instructions() -> str:
    """In place of the client's own, which tell the model to work on code with tools that it now lacks."""
    return prompt("agents/system")


def _part(heading: str, text: str) -> str:
    return f"=== {_SEAL} {heading} ===\n{text}"


def _user_parts(turn: UserTurn) -> list[str]:
    parts = [
        _part(f"{'error from' if answer.is_error else 'result of'} call {answer.call_id}", answer.content)
        for answer in turn.answers
    ]
    return [*parts, _part("user", turn.text)] if turn.text or not parts else parts


def _reply_part(reply: Reply) -> str:
    calls = (
        f'<tool_call id="{call.id}">'
        f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}</tool_call>'
        for call in reply.calls
    )
    return _part("you", "\n".join([reply.text, *calls]).strip())
