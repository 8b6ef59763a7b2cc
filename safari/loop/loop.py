"""The tool loop: a model looks into a run, a window at a time, until its answer is accepted."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from safari.llm.client import Client
from safari.llm.messages import (
    BudgetSpent,
    ContextOverflow,
    CutReply,
    Reply,
    Request,
    ToolAnswer,
    ToolRequest,
    ToolSpec,
    UserTurn,
)
from safari.llm.usage import Usage
from safari.loop.conversation import Conversation, cut_off
from safari.loop.transcript import Transcript
from safari.loop.window import SMALLEST_RESULT, Window
from safari.resources import prompt
from safari.toolbox.arguments import conform, parse_arguments
from safari.toolbox.memory import Memory
from safari.toolbox.toolbox import TOOL_NAMES, Toolbox, tool_spec
from safari.toolbox.view import BadCall, RunView

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
progress = logging.getLogger("safari.progress")

_MOST_WASTED_TURNS = 3  # in a row
_FRAMING = 16  # tokens around a message or a result


@dataclass(frozen=True)
class Rejection:
    """An answer that goes back to the model, with the reason."""

    reason: str


@dataclass(frozen=True)
class Unfinished:
    """Why the loop ended without an answer."""

    reason: str


class Assignment(Protocol[T_co]):
    """What the model is asked to do, and how its answer is checked."""

    @property
    def system(self) -> str: ...

    @property
    def closing_tool(self) -> ToolSpec: ...

    def opening(self, width: int, whole: bool) -> str:
        """The first message, in about `width` characters. If `whole`, the entire run follows it."""

    def close(self, arguments: dict[str, Any], loop: "Loop[Any]") -> T_co | Rejection | Unfinished:
        """Check a call of the closing tool, whose arguments already conform to its schema."""


def blank_request(assignment: Assignment[Any], sample: int = 0) -> Request:
    """What every request holds: the system prompt and the tools."""
    return Request(
        assignment.system, (), (*map(tool_spec, TOOL_NAMES), assignment.closing_tool), sample=sample
    )


class Loop(Generic[T]):
    def __init__(
        self,
        assignment: Assignment[T],
        view: RunView,
        client: Client,
        usage: Usage,
        *,
        max_turns: int = 30,
        memory: Memory | None = None,
        transcript: Transcript | None = None,
        after_turn: Callable[[], None] = lambda: None,
        survey: Callable[["Loop[T]"], None] | None = None,
        sample: int = 0,
    ) -> None:
        """`survey` fills the memory before the first turn, where the run cannot be shown at once."""
        self.assignment, self.view, self.client, self.usage = assignment, view, client, usage
        self.memory = memory or Memory()
        self.toolbox = Toolbox(view, self.memory, lambda text: client.count(text) + _FRAMING)
        blank = blank_request(assignment, sample)
        self.conversation = Conversation(blank, assignment.opening, self.toolbox, client, usage, max_turns)
        self._schemas = {tool.name: tool.parameters for tool in blank.tools}
        self.transcript, self._after_turn, self._wasted_turns = transcript, after_turn, 0
        self._survey = survey

    @property
    def window(self) -> Window:
        return self.conversation.window

    def first_request(self) -> Request:
        return self.conversation.request()

    def run(self) -> T | Unfinished:
        try:
            while self.conversation.turns < self.conversation.max_turns:
                ending = self._turn(self.conversation)
                self._after_turn()
                if ending is not None:
                    return ending
        except BudgetSpent as spent:
            return Unfinished(str(spent))
        return Unfinished(f"no answer was accepted within {self.conversation.max_turns} turns (--max-turns)")

    def _turn(self, conversation: Conversation) -> T | Unfinished | None:
        if self._survey and not conversation.turns and conversation.shows == "part":
            survey, self._survey = self._survey, None
            survey(self)
            self._after_turn()
            conversation.restart()
        request = conversation.request()
        if self.client.size(request) > self.window.prompt:
            return Unfinished("the context window is too small to hold a new conversation")
        try:
            reply = self.ask("investigate", request, self._has_valid_call)
        except ContextOverflow as overflow:
            if not conversation.shrink(overflow, request):
                return Unfinished(
                    f"the provider's context window is too small for the instructions and tools ({overflow})"
                )
            conversation.restart()
            return None
        conversation.count_turn()
        if reply.stop == "refusal":
            return Unfinished("the model refused")
        if isinstance(reply, CutReply):
            return Unfinished(reply.reason)
        answered = self._run_calls(reply.calls)
        if not isinstance(answered, UserTurn):
            return answered
        self._wasted_turns = 0 if self._has_valid_call(reply) else self._wasted_turns + 1
        if self._wasted_turns >= _MOST_WASTED_TURNS:
            problem = "no valid tool call" if reply.calls else "prose instead of a tool call"
            return Unfinished(f"the model gave {problem}, {_MOST_WASTED_TURNS} turns in a row")
        conversation.add(reply, answered.answers)
        return None

    def ask(self, purpose: str, request: Request, keep: Callable[[Reply], bool]) -> Reply:
        reply = self.client.complete(request, self.usage, keep=keep)
        if self.transcript:
            self.transcript.record(purpose, request, reply)
        return reply

    def _has_valid_call(self, reply: Reply) -> bool:
        for call in reply.calls:
            with suppress(BadCall):
                conform(self._arguments(call), self._schemas[call.name])
                return True
        return False

    def _arguments(self, call: ToolRequest) -> dict[str, Any]:
        if call.name not in self._schemas:
            raise BadCall(f"There is no such tool. The tools are: {', '.join(self._schemas)}.")
        return parse_arguments(call.arguments)

    def _run_calls(self, calls: tuple[ToolRequest, ...]) -> T | Unfinished | UserTurn:
        """The loop's ending, or else the calls' results, which share the room of one turn."""
        names = [call.name for call in calls]
        progress.info(
            "turn %d of %d: %s", self.conversation.turns, self.conversation.max_turns, ", ".join(names)
        )
        # Notes first: they count even if an answer in the same turn ends the loop.
        answers = {
            n: self._use_tool(c, self.window.memory) for n, c in enumerate(calls) if c.name == "remember"
        }
        room = self.window.results
        for position in [n for n in range(len(calls)) if n not in answers]:
            call = calls[position]
            share = min(max(room // (len(calls) - len(answers)), SMALLEST_RESULT), self.window.one_result)
            if call.name == self.assignment.closing_tool.name:
                verdict = self._close(call)
                if not isinstance(verdict, Rejection):
                    return verdict
                reason = self.toolbox.fit(partial(cut_off, verdict.reason), share)
                answers[position] = ToolAnswer(call.id, reason, is_error=True)
            elif room < SMALLEST_RESULT:
                answers[position] = ToolAnswer(call.id, prompt("loop/too_many_calls"), is_error=True)
            else:
                answers[position] = self._use_tool(call, share)
            room -= self.toolbox.measure(answers[position].content)
        return UserTurn(answers=tuple(answers[position] for position in sorted(answers)))

    def _use_tool(self, call: ToolRequest, tokens: int) -> ToolAnswer:
        try:
            return ToolAnswer(call.id, self.toolbox.call(call.name, self._arguments(call), tokens))
        except BadCall as mistake:
            return ToolAnswer(call.id, self.view.mask(str(mistake)), is_error=True)

    def _close(self, call: ToolRequest) -> T | Rejection | Unfinished:
        try:
            return self.assignment.close(conform(self._arguments(call), self._schemas[call.name]), self)
        except BadCall as mistake:
            return Rejection(str(mistake))
