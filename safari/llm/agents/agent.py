"""What safari must know about one client: how to start it with nothing but its model, and its output."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from safari.llm.agents.transcript import Transcript
from safari.llm.messages import Reply
from safari.llm.providers.wire import Json


@dataclass(frozen=True)
class Call:
    transcript: Transcript
    model: str | None  # None leaves the choice to the client
    folder: Path  # private, and deleted after the call

    @property
    def workspace(self) -> Path:
        """The empty folder that the client starts in."""
        return self.folder / "workspace"


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    variables: Mapping[str, str | None]  # None unsets one
    input: str


@dataclass(frozen=True)
class Agent:
    title: str
    package: str  # on npm
    sign_in: str  # what the user does about a lapsed login
    prepare: Callable[[Call], Launch]
    read: Callable[[list[Json]], Reply]  # from the events that it printed; raises Failed or UsedTool


class Failed(Exception):
    """The client gave no reply. The message is its own, and is empty if its events name no cause."""


class UsedTool(Exception):
    """The client had a tool of its own, though it was started with none."""


def events_in(output: str) -> list[Json]:
    """The lines that are JSON objects. Clients print notices among them."""
    events = []
    for line in output.split("\n"):
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict):
                events.append(event)
    return events


def of_type(kind: str, events: list[Json]) -> list[Json]:
    return [event for event in events if event.get("type") == kind]
