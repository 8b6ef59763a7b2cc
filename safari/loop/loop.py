"""The tool loop: a model looks into a run, a window at a time, until its answer is accepted."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from safari.errors import UsageError
from safari.llm.client import Client
from safari.llm.fence import defuse, fence
from safari.llm.messages import (
    BudgetSpent,
    ContextOverflow,
    Reply,
    Request,
    Tokens,
    ToolAnswer,
    ToolRequest,
    ToolSpec,
    UserTurn,
)
from safari.llm.usage import Usage
from safari.loop.transcript import Transcript
from safari.loop.window import Window, affordable, largest_reply
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.arguments import conform, parse_arguments
from safari.toolbox.memory import Memory
from safari.toolbox.read_segment import numbered
from safari.toolbox.toolbox import TOOL_NAMES, Toolbox, tool_spec
from safari.toolbox.view import BadCall, RunView, widest_fit

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
progress = logging.getLogger("safari.progress")

_MOST_WASTED_TURNS = 3  # in a row
_SMALLEST_RESULT = 220
_FRAMING = 16
_FIRST_OUTLINE = 2500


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
        sample: int = 0,
    ) -> None:
        self.assignment, self.view, self.client, self.usage = assignment, view, client, usage
        self.max_turns, self.turns = max_turns, 0
        self.memory = memory or Memory()
        self.toolbox = Toolbox(view, self.memory, self.measure)
        self.handed_whole = False
        self._transcript, self._after_turn = transcript, after_turn
        tools = (*map(tool_spec, TOOL_NAMES), assignment.closing_tool)
        self._blank = Request(assignment.system, (), tools, sample=sample)
        self.window = Window(client.window, client.size(self._blank), largest_reply(client))
        if not self.window.is_usable:
            raise UsageError(
                f"a context window of {client.window:,} tokens is too small for the instructions and "
                f"tools: give --context-window {self.window.smallest_usable} or more"
            )
        self._messages: list[UserTurn | Reply] = []
        self._unseen: list[tuple[ToolRequest, ToolAnswer]] = []  # the last turn's calls and results
        self._last_words = ""
        self._wasted_turns = 0

    def measure(self, text: str) -> int:
        return self.client.count(text) + _FRAMING

    def first_request(self) -> Request:
        self._open()
        return self._request()

    def run(self) -> T | Unfinished:
        self._open()
        try:
            while self.turns < self.max_turns:
                ending = self._turn()
                self._after_turn()
                if ending is not None:
                    return ending
        except BudgetSpent as spent:
            return Unfinished(str(spent))
        return Unfinished(f"no answer was accepted within {self.max_turns} turns (--max-turns)")

    def ask(self, purpose: str, request: Request, keep: Callable[[Reply], bool]) -> Reply:
        reply = self.client.complete(request, self.usage, keep=keep)
        if self._transcript:
            self._transcript.record(purpose, request, reply)
        return reply

    def shrink(self, overflow: ContextOverflow, request: Request) -> bool:
        """Take the provider's word that `request` was too large. False if nothing useful is left."""
        tried = min(self.window.size, self.client.size(request) + request.max_output_tokens)
        limit = overflow.limit
        size = limit if limit and limit < tried else int(tried * 0.75)
        if size < self.window.smallest_usable < self.window.size and not limit:
            size = self.window.smallest_usable
        self.window = replace(self.window, size=size)
        return self.window.is_usable

    def _turn(self) -> T | Unfinished | None:
        request = self._request()
        try:
            if self.client.size(request) > self.window.prompt:
                return Unfinished("the context window is too small to hold a new conversation")
            reply = self.ask("investigate", request, self._is_well_formed)
        except ContextOverflow as overflow:
            if not self.shrink(overflow, request):
                return Unfinished("the provider's context window is too small for the instructions and tools")
            self._open()
            return None
        self.turns += 1
        self.toolbox.mark_delivered()
        if self.handed_whole:
            self.memory.record_read(self.view.between(None, None))
        if reply.stop == "refusal":
            return Unfinished("the model refused")
        self._last_words = reply.text
        ending = self._answer(reply.calls)
        if ending is None and self._wasted_turns >= _MOST_WASTED_TURNS:
            problem = "no valid tool call" if reply.calls else "prose instead of a tool call"
            return Unfinished(f"the model gave {problem}, {_MOST_WASTED_TURNS} turns in a row")
        if ending is None:
            self._continue(reply)
        return ending

    def _request(self) -> Request:
        return replace(self._blank, messages=tuple(self._messages), max_output_tokens=self.window.reply)

    def _is_well_formed(self, reply: Reply) -> bool:
        """Whether any of its calls can be run."""
        for call in reply.calls:
            with suppress(BadCall):
                self._arguments(call)
                return True
        return False

    def _arguments(self, call: ToolRequest) -> dict[str, Any]:
        schemas = {tool.name: tool.parameters for tool in self._blank.tools}
        if call.name not in schemas:
            raise BadCall(f"There is no such tool. The tools are: {', '.join(schemas)}.")
        arguments = parse_arguments(call.arguments)
        conformed: dict[str, Any] = conform(arguments, schemas[call.name])
        return arguments if call.name in TOOL_NAMES else conformed

    def _answer(self, calls: tuple[ToolRequest, ...]) -> T | Unfinished | None:
        """Run a turn's calls, sharing the room for results among them."""
        progress.info("turn %d of %d: %s", self.turns, self.max_turns, ", ".join(call.name for call in calls))
        answers: dict[int, ToolAnswer] = {}
        room, waiting = self.window.results, sum(call.name != "remember" for call in calls)
        # Notes first: they count even if an answer in the same turn ends the loop.
        for position, call in sorted(enumerate(calls), key=lambda item: item[1].name != "remember"):
            if call.name == "remember":
                answers[position] = self._use_tool(call, self.window.memory)
                continue
            share = min(max(room // waiting, _SMALLEST_RESULT), self.window.one_result)
            if call.name == self.assignment.closing_tool.name:
                closed = self._close(call, share)
                if not isinstance(closed, ToolAnswer):
                    return closed
                answers[position] = closed
            elif room < _SMALLEST_RESULT:
                answers[position] = ToolAnswer(call.id, prompt("loop_too_many_calls"), is_error=True)
            else:
                answers[position] = self._use_tool(call, share)
            room, waiting = room - self.measure(answers[position].content), waiting - 1
        self._unseen = [(call, answers[position]) for position, call in enumerate(calls)]
        self._wasted_turns = 0 if self._is_well_formed(Reply(calls=calls)) else self._wasted_turns + 1
        return None

    def _use_tool(self, call: ToolRequest, tokens: int) -> ToolAnswer:
        try:
            return ToolAnswer(call.id, self.toolbox.call(call.name, self._arguments(call), tokens))
        except BadCall as mistake:
            return ToolAnswer(call.id, self.view.mask(str(mistake)), is_error=True)

    def _close(self, call: ToolRequest, tokens: int) -> T | Unfinished | ToolAnswer:
        try:
            verdict = self.assignment.close(self._arguments(call), self)
        except BadCall as mistake:
            verdict = Rejection(str(mistake))
        if not isinstance(verdict, Rejection):
            return verdict
        return ToolAnswer(call.id, self._shorten(verdict.reason, tokens), is_error=True)

    def _shorten(self, text: str, tokens: int) -> str:
        def head(width: int) -> str:
            kept = text if len(text) <= width else text[:width] + "…"
            return kept + ("\n</log-data>" if kept.rfind("<log-data>") > kept.rfind("</log-data>") else "")

        return widest_fit(head, tokens, self.measure)[0]

    def _continue(self, reply: Reply) -> None:
        answers = tuple(answer for _, answer in self._unseen)
        self._messages += [reply, UserTurn(self._notices(), answers)]
        free = self.window.prompt - self.client.size(self._request())
        if free < 60:
            self._open()
        elif free < self.window.one_result:
            self._messages[-1] = UserTurn(f"{self._notices()}\n{prompt('loop_window_full')}".strip(), answers)

    def _notices(self) -> str:
        closing = self.assignment.closing_tool.name
        notices = [prompt("loop_use_tools", closing=closing)] if self.turns and not self._unseen else []
        left = min(self.max_turns - self.turns, self._turns_in_budget())
        if left <= 3:
            name = "loop_last_turn" if left <= 1 else "loop_few_turns"
            notices.append(prompt(name, closing=closing, left=left))
        return "\n".join(notices)

    def _turns_in_budget(self) -> int:
        """Cached replies count as paid here, so that a rerun is warned at the same turn and stays free."""
        settings, size = self.client.settings, min(self.client.size(self._request()), self.window.prompt)
        next_call = Tokens(input=size, output=self.window.reply)
        turns = [float(self.max_turns)]
        if settings.max_tokens is not None:
            turns.append((settings.max_tokens - self.usage.nominal_tokens) / (size + self.window.reply) - 1)
        if settings.max_cost is not None and (price := self.client.price(next_call)):
            turns.append((settings.max_cost - (self.usage.nominal_cost or 0)) / price - 1)
        return int(min(turns))

    def _open(self) -> None:
        """Start a new conversation from the memory and the results that the model has not seen."""
        whole, free = (None, 0) if self.turns else self._whole_run()
        self.handed_whole = whole is not None
        # What a whole run leaves free goes to its task and instructions, which belong to it.
        tokens = self.window.opening + free
        opening, _ = widest_fit(
            lambda width: self.assignment.opening(width, self.handed_whole), tokens, self.measure
        )
        parts = [opening, whole or ""]
        if self.turns or self.memory != Memory():
            parts.append(prompt("loop_memory", memory=self.toolbox.recall(self.window.memory)))
        room = self.window.room - self.measure("\n\n".join(parts))
        if self.turns:
            parts.append(self._carried(room))
            room -= self.measure(parts[-1])
        elif not whole and room > 4 * _SMALLEST_RESULT:
            outline = self.toolbox.outline(min(room // 2, _FIRST_OUTLINE))
            characters = round(self.window.results * 2.5, -2)
            parts.append(prompt("loop_outline", characters=f"{characters:,.0f}", outline=outline))
        if self.turns and room < self.window.one_result:
            parts.append(prompt("loop_window_full"))
        self._messages = [UserTurn("\n\n".join(part for part in parts if part))]
        if notices := self._notices():
            self._messages = [UserTurn(f"{self._messages[0].text}\n\n{notices}")]

    def _whole_run(self) -> tuple[str | None, int]:
        """The run's text if it fits, and the tokens that it leaves free."""
        # Every turn sends it again, so a small budget is better spent on searching.
        budget = affordable(self.client, Tokens(input=1_000_000)) / 3
        spare = self.window.memory if self.memory != Memory() else 0
        limit = min(self.window.room - self.window.opening - spare, max(budget, self.window.one_result))
        if sum(len(step.text) + 20 for step in self.view.run.steps) > limit * 8:
            return None, 0
        text = fence("\n\n".join(numbered(self.view, step) for step in self.view.between(None, None)))
        free = int(limit) - self.measure(text)
        if free < 0:
            return None, 0
        heading = self.client.count(prompt("loop_whole_run", steps=""))
        return prompt("loop_whole_run", steps=text), free - heading

    def _carried(self, room: int) -> str:
        unseen = [
            (call, answer) for call, answer in self._unseen if call.name != "remember" or answer.is_error
        ]
        parts = []
        if self._last_words and room > 1500:
            parts.append(prompt("loop_last_words", words=fence(one_line(self._last_words, 400))))
            room -= self.measure(parts[0])
        for position, (call, answer) in enumerate(unseen):
            title = prompt("loop_result_of", call=defuse(one_line(f"{call.name} {call.arguments}", 100)))
            room -= self.measure(title)
            if room < 60:
                break
            content = answer.content
            if self.measure(content) > room:
                share = max(room // (len(unseen) - position), min(room, _SMALLEST_RESULT))
                content = content if answer.is_error else self._use_tool(call, share).content
                content = self._shorten(content, room)
            parts.append(f"{title}\n{content}")
            room -= self.measure(content)
        return "\n\n".join(parts)
