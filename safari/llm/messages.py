"""Requests and replies in a form that no provider owns."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from safari.errors import ProviderError


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolRequest:
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, which may be broken


@dataclass(frozen=True)
class ToolAnswer:
    call_id: str
    content: str
    is_error: bool = False


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # all of the prompt, the cached part included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolRequest, ...] = ()
    stop: Literal["end", "length", "refusal"] = "end"
    tokens: Tokens = Tokens()
    native: Any = None  # the provider's own reply items, as JSON, to be sent back untouched


@dataclass(frozen=True)
class CutReply(Reply):
    """A reply that the output cap left unusable, where the cap could not be raised any further."""

    reason: str = ""  # for the user: what happened, and which flag would help


@dataclass(frozen=True)
class UserTurn:
    """The answers to all calls of the reply before it, then any text."""

    text: str = ""
    answers: tuple[ToolAnswer, ...] = ()
    # The length of the opening that other requests have too. It changes the bill, and never the reply.
    shared: int = field(default=0, kw_only=True, compare=False)

    @classmethod
    def sharing(cls, opening: str, rest: str) -> "UserTurn":
        """A first turn whose `opening` the provider should cache, as other requests begin with it too."""
        has_two_parts = opening.strip() and rest.strip()  # providers reject a blank part
        return cls(opening + rest, shared=len(opening) if has_two_parts else 0)

    @property
    def opening(self) -> str:
        return self.text[: self.shared]

    @property
    def rest(self) -> str:
        return self.text[self.shared :]


@dataclass(frozen=True)
class ImageTurn(UserTurn):
    """A picture, then text. As a type of its own, it adds no field to other turns' cache keys."""

    png: str = field(default="", repr=False)  # in Base64

    @classmethod
    def showing(cls, png: bytes, text: str) -> "ImageTurn":
        return cls(text, png=base64.b64encode(png).decode())

    @property
    def url(self) -> str:
        return f"data:image/png;base64,{self.png}"

    @property
    def pixels(self) -> int:
        header = base64.b64decode(self.png[:32])  # a PNG's width and height are its bytes 16 to 24
        return int.from_bytes(header[16:20]) * int.from_bytes(header[20:24])


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[UserTurn | Reply, ...]
    tools: tuple[ToolSpec, ...] = ()
    max_output_tokens: int = 4096
    sample: int = 0  # keeps repeated votes apart in the cache; never sent

    @property
    def has_image(self) -> bool:
        return any(isinstance(message, ImageTurn) for message in self.messages)

    @property
    def opening(self) -> str:
        """What its first turn shares with other requests, if anything."""
        first = self.messages[0] if self.messages else None
        return first.opening if isinstance(first, UserTurn) else ""

    @property
    def is_worth_caching_whole(self) -> bool:
        """Writing to a provider's cache costs extra, which only a conversation that goes on earns back."""
        is_one_of_many = bool(self.opening) and len(self.messages) == 1
        return bool(self.tools) and not is_one_of_many


def made_up_call_id(request: Request, position: int) -> str:
    """For a call that came without an id. Mistral's templates accept exactly nine letters and digits."""
    return hashlib.sha256(f"{len(request.messages)} {position}".encode()).hexdigest()[:9]


def repaired(value: Any) -> Any:
    """JSON without lone surrogates, which crash the SDKs and RE2."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace"))


class Adapter(Protocol):
    def complete(self, request: Request) -> Reply: ...


class ContextOverflow(Exception):
    """The provider says that the request does not fit its window."""

    def __init__(self, message: str = "", limit: int | None = None, tokens: Tokens | None = None) -> None:
        super().__init__(message)
        self.limit = limit  # the window in the server's own tokens, if it named one
        self.tokens = tokens  # what the call was billed, if it overflowed while writing


class DroppedInput(ContextOverflow):
    """The server answered, but its count of tokens shows that it read only part of the request."""


class BudgetSpent(Exception):
    """The next call could pass `--max-tokens` or `--max-cost`. The message says which."""


class NoAccess(ProviderError):
    """No call can succeed: the key is missing or refused, the credit is spent, or there is no such model."""


class NoImages(NoAccess):
    """The request holds a picture, and the model takes only text."""


class Unavailable(ProviderError):
    """A call failed for a reason that may or may not hold for the next, such as a time-out."""
