"""The two ways to ask a model without tools that SAFARI is compared with. The prompts are ours."""

from collections.abc import Callable
from typing import Any

from safari.llm.client import Client
from safari.llm.fence import fence
from safari.llm.json_reply import json_object
from safari.llm.messages import ContextOverflow, Reply, Request, UserTurn
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.resources import prompt
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

_LONGEST_TOKEN = 8  # characters; no more text than this for each token of the window is worth measuring
_OVERFLOWS = 3


class Baselines:
    def __init__(self, run: Run, client: Client, usage: Usage, mask: Mask) -> None:
        self.run, self.client, self.usage, self.mask = run, client, usage, mask
        self._reach = client.window * _LONGEST_TOKEN

    def whole_log(self) -> tuple[int, ...]:
        """One call, with as much of the log from its start as fits the window."""
        log = ""
        for step in self.run.steps:
            log += self._shown(step)
            if len(log) > self._reach:
                break
        steps = self._ask("baseline_whole_log", lambda size: log[:size], len(log), self._steps_in)
        return tuple(steps or ())

    def step_by_step(self) -> tuple[int, ...]:
        """One call for each turn, with the log so far, until the model says that the turn is at fault."""
        log = ""
        for step in self.run.steps:
            log = (log + self._shown(step))[-self._reach :]
            if voice_of(step) in (Voice.AGENT, Voice.PERSON):
                verdict = self._is_at_fault(step, log)
                if verdict is not False:  # a reply that is no verdict is not a "no"
                    return (step.index,) if verdict else ()
        return ()

    def _is_at_fault(self, step: Step, log: str) -> Any:
        return self._ask(
            "baseline_step", lambda size: log[len(log) - size :], len(log), _verdict_in, step.index
        )

    def _shown(self, step: Step) -> str:
        return f"[{step.index}] {self.mask(step.agent)}: {self.mask(step.text)}\n\n"

    def _steps_in(self, reply: Reply) -> list[int] | None:
        steps = (json_object(reply.text) or {}).get("steps")
        is_sound = isinstance(steps, list) and all(type(step) is int for step in steps)
        return list(dict.fromkeys(steps))[:3] if steps and is_sound else None

    def _ask(
        self, name: str, part: Callable[[int], str], size: int, read: Callable[[Reply], Any], step: int = 0
    ) -> Any:
        """Send as many characters of the log as fit, and fewer if the provider says that they do not."""
        client, overflows = self.client, 0
        task = fence(self.mask(self.run.task)[: client.window // 2])
        reply_room = min(4096, client.window // 8)
        while size > 0 and overflows < _OVERFLOWS:
            text = prompt(name, task=task, log=fence(part(size)), step=step)
            request = Request(prompt("baseline_system"), (UserTurn(text),), max_output_tokens=reply_room)
            excess = client.size(request) / (client.window - reply_room)
            if excess > 1:
                size = int(size / excess * 0.98)
                continue
            try:
                reply = client.complete(request, self.usage, keep=lambda reply: read(reply) is not None)
            except ContextOverflow:
                size, overflows = int(size * 0.7), overflows + 1
            else:
                return None if reply.stop == "refusal" else read(reply)
        return None


def _verdict_in(reply: Reply) -> bool | None:
    verdict = (json_object(reply.text) or {}).get("fault")
    return verdict if isinstance(verdict, bool) else None
