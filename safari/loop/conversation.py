"""The messages that the model sees. When they fill the window, they start again from the memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from safari.llm.client import Client
from safari.llm.fence import defuse, fence
from safari.llm.messages import ContextOverflow, DroppedInput, Reply, Request, Tokens, ToolAnswer, UserTurn
from safari.llm.usage import Usage
from safari.loop.window import SMALLEST_RESULT, Window, affordable, turns_in_budget
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.arguments import parse_arguments
from safari.toolbox.memory import Memory
from safari.toolbox.read_segment import numbered
from safari.toolbox.toolbox import Toolbox

_OUTLINE = 2500  # tokens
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
        self._knows_of_restarts = False  # whether the model was told that old results are dropped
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
        if self.holds_whole_run:
            self.toolbox.memory.record_read(self.toolbox.view.between(None, None))

    def add(self, reply: Reply, answers: tuple[ToolAnswer, ...]) -> None:
        self._reply, self._answers = reply, answers
        self._messages += [reply, UserTurn(self._notices(), answers)]
        free = self.window.prompt - self.client.size(self.request())
        if free < 60:
            self.restart()
        elif free < self.window.one_result and not self._knows_of_restarts:
            self._knows_of_restarts = True
            self._messages[-1] = UserTurn(self._notices(is_full=True), answers)

    def restart(self) -> None:
        """Begin with the opening, the memory, and the results that the model has not seen."""
        window, toolbox = self.window, self.toolbox
        steps, free = ("", 0) if self.turns else self._whole_run()
        self.holds_whole_run = whole = bool(steps)
        # What a whole run leaves free goes to its task and instructions, which belong to it.
        opening = toolbox.fit(lambda width: self.opening(width, whole), window.opening + free)
        sections: dict[str, Any] = {"steps": steps} if whole else {}
        parts = [opening, _first_message(**sections)]
        if self.turns or toolbox.memory != Memory():
            sections["memory"] = toolbox.recall(window.memory)
            parts.append(_first_message(memory=sections["memory"]))
        room = window.room - self._measure("\n\n".join(parts))
        # Said at the start, and not after a read, where a model takes it as a call to hurry.
        sections["is_full"] = self._knows_of_restarts = not whole
        if not whole and room > 4 * SMALLEST_RESULT:
            outline = {"outline": toolbox.outline(self._outline_room(room))}
            sections |= outline | {"characters": round(window.results * 2.5, -2)}
            room -= self._measure(_first_message(**outline, characters=0))
        if self.turns:
            sections |= self._carried(room)
        text = _first_message(opening=opening, **sections)
        self._messages: list[UserTurn | Reply] = [UserTurn(text)]
        if notices := self._notices():  # they depend on the size of the message before them
            self._messages = [UserTurn(f"{text}\n\n{notices}")]

    def _outline_room(self, room: int) -> int:
        """Half of the room at first; later what the carried results leave, but at least a quarter."""
        carried = sum(self._measure(answer.content) + 60 for answer in self._answers)
        return min(max(room - carried - 200, room // 4), room // 2, _OUTLINE)

    def _notices(self, is_full: bool = False) -> str:
        next_call = Tokens(min(self.client.size(self.request()), self.window.prompt), self.window.reply)
        left = int(min(self.max_turns - self.turns, turns_in_budget(self.client, self.usage, next_call)))
        closing, made_no_call = self.blank.tools[-1].name, self.turns and not self._answers
        return prompt("loop/notices", closing=closing, made_no_call=made_no_call, left=left, is_full=is_full)

    def _whole_run(self) -> tuple[str, int]:
        """The run's text if it fits, and the tokens that it leaves free."""
        view, window = self.toolbox.view, self.window
        # Every turn sends it again, so a small budget is better spent on searching.
        budget = affordable(self.client, Tokens(input=1_000_000)) / 3
        spare = window.memory if self.toolbox.memory != Memory() else 0
        limit = min(window.room - window.opening - spare, max(budget, window.one_result))
        if sum(len(step.text) + 20 for step in view.run.steps) > limit * 8:  # not worth counting tokens
            return "", 0
        text = fence("\n\n".join(numbered(view, step) for step in view.between(None, None)))
        free = int(limit) - self._measure(text)
        return ("", 0) if free < 0 else (text, free - self.client.count(_first_message(steps="")))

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
        return carried


def cut_off(text: str, width: int) -> str:
    """The first `width` characters, closing a fence that the cut leaves open."""
    kept = text if len(text) <= width else text[:width] + "…"
    return kept + ("\n</log-data>" if kept.rfind("<log-data>") > kept.rfind("</log-data>") else "")
