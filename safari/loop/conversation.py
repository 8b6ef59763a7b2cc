"""The messages that the model sees. When they fill the window, they start again from the memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from safari.llm.client import Client
from safari.llm.fence import defuse, fence
from safari.llm.messages import ContextOverflow, DroppedInput, Reply, Request, Tokens, ToolAnswer, UserTurn
from safari.llm.usage import Usage
from safari.loop.overview import folded_run, steps_in_focus, whole_run
from safari.loop.window import SMALLEST_RESULT, Window, affordable, turns_in_budget
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.arguments import parse_arguments
from safari.toolbox.memory import Memory
from safari.toolbox.toolbox import Toolbox

Showing = Literal["whole", "folded", "part"]  # how much of the run a conversation opens with

_OUTLINE, _WARNING = 2500, 80  # tokens
_first_message = partial(prompt, "loop/first_message")


@dataclass
class Conversation:
    blank: Request  # the system prompt and the tools, with the closing tool last
    opening: Callable[[int, bool], str]
    toolbox: Toolbox
    client: Client
    usage: Usage
    max_turns: int
    turns: int = 0  # counted across restarts

    def __post_init__(self) -> None:
        self.window, self._measure = Window.of(self.client, self.blank), self.toolbox.measure
        self._reply = Reply()  # the latest
        self._answers: tuple[ToolAnswer, ...] = ()  # to its calls; the model has not seen them yet
        self.overflow_warning: str | None = None  # why the window is smaller than the model's
        self.restart()

    def request(self) -> Request:
        return replace(self.blank, messages=tuple(self._messages), max_output_tokens=self.window.reply)

    def shrink(self, overflow: ContextOverflow, request: Request) -> bool:
        """Take the provider's word that `request` was too large. False if too small a window is left."""
        tried = self.client.size(request) + request.max_output_tokens
        self.window = self.window.after_overflow(tried, overflow.limit)
        cause = "the provider refused a request as too long"
        if isinstance(overflow, DroppedInput):
            cause = "the server silently dropped part of a request, so its reply was not used"
        self.overflow_warning = f"{cause}: went on at {self.window.size:,} tokens"
        return self.window.is_usable

    def count_turn(self) -> None:
        """The model has replied, so the steps in the request count as read."""
        self.turns += 1
        self.toolbox.mark_delivered()
        scope = self.toolbox.view.run.scope
        if self.shows == "whole":
            self.toolbox.memory.record_read(scope)
        elif self.shows == "folded":
            self.toolbox.memory.record_read((), scope)

    def add(self, reply: Reply, answers: tuple[ToolAnswer, ...]) -> None:
        self._reply, self._answers = reply, answers
        self._messages += [reply, UserTurn(self._notices(), answers)]
        free = self.window.prompt - self.client.size(self.request())
        if free < _WARNING:
            self.restart()
        elif self._could_overflow(free):
            self._messages[-1] = UserTurn(self._notices(is_full=True), answers)

    def restart(self) -> None:
        """Begin with the opening, the memory, the results that the model has not seen, and the run."""
        window, toolbox = self.window, self.toolbox
        has_memory = bool(self.turns) or toolbox.memory != Memory()
        # Every turn sends the run again, so a small budget is better spent on searching.
        most = int(
            min(max(affordable(self.client, Tokens(input=1_000_000)) / 3, window.one_result), window.room)
        )
        limit = min(window.room - window.opening - (window.first_memory if has_memory else 0), most)
        steps = "" if self.turns else whole_run(toolbox, limit)
        # What a whole run leaves free goes to its task and instructions, which belong to it.
        free = limit - self._measure(_first_message(steps=steps)) if steps else 0
        opening = toolbox.fit(lambda width: self.opening(width, bool(steps)), window.opening + free)
        sections: dict[str, Any] = {"opening": opening}
        if has_memory:
            sections["memory"] = toolbox.recall(window.memory if self.turns else window.first_memory)
        if self.turns:
            sections |= self._carried(self._room_beside(sections) * 3 // 4)
        sections |= {"steps": steps} if steps else self._overview(min(self._room_beside(sections), most))
        self.shows: Showing = "whole" if steps else "folded" if "folded" in sections else "part"
        text = _first_message(**sections)
        self._messages: list[UserTurn | Reply] = [UserTurn(text)]
        is_full = self._could_overflow(window.prompt - self.client.size(self.request()))
        if notices := self._notices(is_full):  # they depend on the size of the message before them
            self._messages = [UserTurn(f"{text}\n\n{notices}")]

    def _room_beside(self, sections: dict[str, Any]) -> int:
        return self.window.room - self._measure(_first_message(**sections)) - _WARNING

    def _could_overflow(self, free: int) -> bool:
        """Whether the next turn's results may start a new conversation."""
        return free < min(self.window.results, 2 * self.window.one_result)

    def _overview(self, room: int) -> dict[str, Any]:
        """The folded run, or else the steps that the model suspects or read last, and an outline."""
        toolbox = self.toolbox
        if folded := folded_run(toolbox, room):
            return {"folded": folded}
        overview: dict[str, Any] = {"characters": round(self.window.results * 2.5, -2)}
        suspects = [note.step for note in toolbox.memory.hypotheses if note.step is not None]
        in_focus = [*suspects[:3], *self._read_last(), *suspects]
        if focus := steps_in_focus(toolbox, in_focus, min(room - _WARNING, self.window.one_result)):
            overview["focus"] = focus
        room -= self._measure(_first_message(**overview))
        if room > 3 * SMALLEST_RESULT:
            overview["outline"] = toolbox.outline(min(room * 2 // 3, _OUTLINE))
        return overview

    def _read_last(self) -> list[int]:
        """What the model had before it when the window filled, which it may be about to quote."""
        return self.toolbox.last_delivered[-2:]

    def _notices(self, is_full: bool = False) -> str:
        next_call = Tokens(min(self.client.size(self.request()), self.window.prompt), self.window.reply)
        left = int(min(self.max_turns - self.turns, turns_in_budget(self.client, self.usage, next_call)))
        closing, made_no_call = self.blank.tools[-1].name, self.turns and not self._answers
        return prompt("loop/notices", closing=closing, made_no_call=made_no_call, left=left, is_full=is_full)

    def _carried(self, room: int) -> dict[str, Any]:
        """The last reply's text and results, within `room`. A result that is too long is fetched narrower."""
        pairs = zip(self._reply.calls, self._answers, strict=True)
        unseen = [(call, answer) for call, answer in pairs if call.name != "remember" or answer.is_error]
        carried: dict[str, Any] = {"results": []}
        if self._reply.text and room > 1500:
            carried["last_words"] = fence(one_line(self._reply.text, 400))
            room -= self._measure(_first_message(**carried))
        for position, (call, answer) in enumerate(unseen):
            title, content = defuse(one_line(f"{call.name} {call.arguments}", 100)), answer.content
            room -= self._measure(_first_message(results=[(title, "")]))
            if room < 60:
                break
            if self._measure(content) > room:
                if not answer.is_error:
                    share = max(room // (len(unseen) - position), min(room, SMALLEST_RESULT))
                    content = self.toolbox.call(call.name, parse_arguments(call.arguments), share)
                content = self.toolbox.fit(partial(cut_off, content), room)
            carried["results"].append((title, content))
            room -= self._measure(content)
        for call, answer in unseen[len(carried["results"]) :]:
            if call.name == "read_segment" and not answer.is_error:
                self.toolbox.withhold(parse_arguments(call.arguments))
        return carried


def cut_off(text: str, width: int) -> str:
    """The first `width` characters, closing a fence that the cut leaves open."""
    kept = text if len(text) <= width else text[:width] + "…"
    return kept + ("\n</log-data>" if kept.rfind("<log-data>") > kept.rfind("</log-data>") else "")
