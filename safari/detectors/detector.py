"""What every detector is given, and the events that it can listen to."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.detectors.sources import Sources
from safari.signals.actions import Action, Effect
from safari.signals.errors import ToolError
from safari.signals.requests import is_saved_session
from safari.signals.tracker import StepSignals
from safari.signals.voices import own_end
from safari.text.excerpts import whole_words
from safari.trajectory import Run, Step

_MOST_DETECTIONS = 20  # of one detector; a longer list would tell a reader nothing more
_OWN_AFFAIRS = re.compile(
    r"Task(?:Create|Update)|Team(?:Create|Delete)|SendMessage|[Ww]rite(?:_file)?|write_todos"
    r"|send_input|(?:close|resume)_agent"
)

L = TypeVar("L", bound="Listener")


@dataclass(slots=True)
class CallResult:
    """One tool result, `step.text[start:end]`, with the action that it answers."""

    step: Step
    start: int
    end: int
    call_step: int | None
    action: Action | None
    error: ToolError | None

    def head(self, most: int) -> str:
        return self.step.text[self.start : min(self.end, self.start + most)]


@dataclass
class RunSoFar:
    """The steps up to the current one. A detector must not look at `run.steps`, which may hold later ones."""

    run: Run
    steps: list[Step] = field(default_factory=list)
    requests: list[int] = field(default_factory=list)  # the steps in which a person speaks
    turns: list[StepSignals] = field(default_factory=list)  # the agents' turns
    request_start: int = 0  # the first step of the request that the agent is at work on
    has_results: bool = False
    listeners: dict[type, Any] = field(default_factory=dict)  # those that `shared` has made

    @property
    def has_tools(self) -> bool:
        """Whether the log records tool calls at all. A bare transcript may leave them out."""
        return self.has_results or bool(self.run.tools)

    @cached_property
    def is_session(self) -> bool:
        """Whether a person may be at the keyboard, who reads the replies and may leave at any step."""
        return is_saved_session(self.run)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.run, self.steps)

    def shared(self, listener: type[L]) -> L:
        """The run's one instance of a listener that several detectors consult. Ask for it in `__init__`.

        It is given each event after the detectors, so it shows them the run as it was before that event.
        """
        if listener not in self.listeners:
            self.listeners[listener] = listener(self)
        instance: L = self.listeners[listener]
        return instance


class Listener:
    """It is given each step once, in order, so that `score --follow` can use it on a log that is growing.

    Its work for a step must not grow with the run, and should be next to nothing for most steps.
    """

    def __init__(self, log: RunSoFar) -> None:
        self.log = log

    def on_request(self, step: Step, signals: StepSignals) -> None:
        """A person speaks."""

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        """An agent speaks or acts."""

    def on_result(self, result: CallResult) -> None:
        """A tool answers."""


class Detector(Listener):
    """A listener that reports faults. One is made for each run. safari's own and a plugin's are alike."""

    kinds: ClassVar[tuple[FindingKind, ...]] = ()  # all that it may report

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        # What the steps so far show. Remove an entry when a later step makes up for it.
        self.standing: dict[Hashable, Detection] = {}

    @property
    def is_full(self) -> bool:
        return len(self.standing) >= _MOST_DETECTIONS

    def report(self, key: Hashable, detection: Detection) -> None:
        """Keep the first detection for each key."""
        if not self.is_full:
            self.standing.setdefault(key, detection)

    def at_end(self) -> Iterable[Detection]:
        """What holds only if the run stops here. It must change nothing."""
        return ()


def message_of(step: Step, signals: StepSignals) -> tuple[int, str]:
    """What an agent tells its reader, and where that starts: no reasoning, and no call but a final answer."""
    finishes = any(action.effect is Effect.FINISH for action in signals.actions)
    return step.reasoning_end, step.text[step.reasoning_end : own_end(step) if finishes else len(step.prose)]


def writes_outside(action: Action) -> bool:
    """Whether it changes a record in the world, and not a file or the agent's own list of tasks."""
    return action.effect is Effect.WRITE and not _OWN_AFFAIRS.fullmatch(action.name)


def quotes_a_page(step: Step, signals: StepSignals) -> bool:
    """An agent that browses may report pages in its own turns, with no tool result in the log."""
    return not signals.actions and len(step.text) > 400 and "://" in step.text[:500]


def call_mark(step: Step, action: Action | None = None, width: int = 160) -> Mark:
    """The start of an action's call or block of code; for a step with neither, its opening."""
    text, start = step.text, step.calls_start or 0
    if action and action.call and (found := text.find(f"{action.name}(", start)) >= 0:
        start = found
    elif action and (fence := text.find("```", start)) >= 0:
        start = text.find("\n", fence) + 1 or start
    closing = "\n" if action and action.call else "\n```"
    end = text.find(closing, start + 1, start + width)
    if end < 0:
        _, end = whole_words(text, start, min(len(text), start + width))
    return step.index, (start, end)
