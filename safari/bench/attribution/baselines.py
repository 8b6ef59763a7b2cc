"""The two ways to ask a model without tools that SAFARI is compared with. The prompts are ours."""

from typing import Any, TypeVar

from safari.judging.subject import MOST_CHARACTERS_A_TOKEN
from safari.llm.client import Client
from safari.llm.fence import fence
from safari.llm.messages import ContextOverflow, Request, UserTurn
from safari.llm.structured import Read, Unusable, ask_json, sender
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.resources import prompt
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

T = TypeVar("T")

_OVERFLOWS = 3


class Baselines:
    def __init__(self, run: Run, client: Client, usage: Usage, mask: Mask) -> None:
        self.run, self.client, self.usage, self.mask = run, client, usage, mask
        self._most_characters = client.window * MOST_CHARACTERS_A_TOKEN

    def whole_log(self) -> tuple[int, ...]:
        """One call, with as much of the log from its start as fits the window."""
        log = ""
        for step in self.run.steps:
            log += self._shown(step)
            if len(log) > self._most_characters:
                break
        return self._ask("bench/whole_log", log, _steps_in) or ()

    def step_by_step(self) -> tuple[int, ...]:
        """One call for each turn, with the log so far, until the model says that the turn is at fault."""
        log = ""
        for step in self.run.steps:
            log = (log + self._shown(step))[-self._most_characters :]
            if voice_of(step) in (Voice.AGENT, Voice.PERSON):
                verdict = self._ask("bench/step_by_step", log, _fault_in, step.index)
                if verdict is not False:  # a reply that is no verdict is not a "no"
                    return (step.index,) if verdict else ()
        return ()

    def _shown(self, step: Step) -> str:
        return f"[{step.index}] {self.mask(step.agent)}: {self.mask(step.text)}\n\n"

    def _ask(self, template: str, log: str, read: Read[T], step: int | None = None) -> T | None:
        """Send the start of the log, or with `step` its end: what fits, and less if the provider objects."""
        client, size, overflows = self.client, len(log), 0
        task = fence(self.mask(self.run.task)[: client.window // 2])
        reply_room = min(4096, client.window // 8)
        while size > 0 and overflows < _OVERFLOWS:
            shown = log[:size] if step is None else log[-size:]
            text = prompt(template, task=task, log=fence(shown), step=step)
            request = Request(prompt("bench/attribution_system"), (UserTurn(text),), (), reply_room)
            excess = client.size(request) / (client.window - reply_room)
            if excess > 1:
                size = int(size / excess * 0.98)
                continue
            try:
                answer = ask_json(sender(client, self.usage), request, read)
            except ContextOverflow:
                size, overflows = int(size * 0.7), overflows + 1
            else:
                return None if isinstance(answer, Unusable) else answer
        return None


def _steps_in(record: dict[str, Any]) -> tuple[int, ...] | Unusable:
    steps = record.get("steps")
    if steps and isinstance(steps, list) and all(type(step) is int for step in steps):
        return tuple(dict.fromkeys(steps))[:3]
    return Unusable("The reply named no steps.")


def _fault_in(record: dict[str, Any]) -> bool | Unusable:
    fault = record.get("fault")
    return fault if isinstance(fault, bool) else Unusable("The reply gave no verdict.")
