"""How a run ended, in a few lines: its diff or its answer, and where that answer first appeared."""

import re
from dataclasses import replace
from functools import cached_property

from safari.signals.ending import announced_answer, final_answer_step
from safari.signals.harness import submission_step, submitted_patch
from safari.toolbox.abridging import Abridger
from safari.toolbox.origin import Origin
from safari.toolbox.patch_digest import patch_digest
from safari.toolbox.view import EMPTY, RunView

_LONGEST_ANSWER, _MOST_VALUES = 160, 3
_LONGEST_LAST_WORD = 1200
_MOST_BARE_WORDS = 4  # a longer message is a sentence, and no value
_LIST_SEPARATOR = re.compile(r";|,(?!\d{3}\b)")


class Ending:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._run = replace(view.run, steps=view.run.steps[: view.run.scope.stop])  # up to the request's end
        self._answer = final_answer_step(self._run)

    def render(self, width: int) -> str:
        view, abridger, last = self._view, Abridger(self._view), len(self._run.steps) - 1
        if patch := submitted_patch(self._run):
            digest = patch_digest(view.text(patch[0])[patch[1] :], width)
            return f"Submitted diff [{view.label(patch[0])}]:\n{digest}"

        def shown(title: str, step: int, room: int) -> str:
            return f"{title} [{view.label(step)}]: {abridger.abridge(step, room)[0] or EMPTY}"

        room, answer = min(width * 3 // 5, _LONGEST_LAST_WORD), self._answer
        if answer is not None:
            lines = [shown("Final answer or last word", answer, room)]
        elif (answer := submission_step(self._run)) is not None:
            lines = [shown("Submitted", answer, room)]
        else:
            lines = ["Final answer: none; the run stops in the middle of its work"]
        if last >= 0 and answer != last:
            lines.append(shown("Last", last, room // 2))
        return "\n".join(lines)

    @cached_property
    def origins(self) -> list[str]:
        """Where a short final answer first appeared. A list that is new as a whole is traced by its items."""
        answer = self._short_answer()
        if len(answer) < 2:  # a lone digit is everywhere
            return []
        traced = {answer: Origin(self._view, answer)}
        items = [item.strip() for item in _LIST_SEPARATOR.split(answer) if len(item.strip()) > 1]
        if len(items) > 1 and len(traced[answer].uses) <= 1:
            traced = {item: Origin(self._view, item) for item in items[:_MOST_VALUES]}
        return [f'"{value}": {origin.total()}' for value, origin in traced.items() if origin.uses]

    def _short_answer(self) -> str:
        if self._answer is None:
            return ""
        step, text = self._run.steps[self._answer], self._view.text(self._answer)
        if (start := announced_answer(step)) is not None:
            first_line = text[start:].strip().partition("\n")[0]
            answer = re.sub(r'^\{"\w+": ', "", first_line)  # the argument of a call that ends the run
        else:
            message = "" if step.tool_calls else text[step.reasoning_end :]
            answer = message if len(message.split()) <= _MOST_BARE_WORDS else ""
        answer = answer.strip(" \n\"'`*.{})")
        return answer if len(answer) <= _LONGEST_ANSWER else ""
