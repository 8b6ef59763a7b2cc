"""The first message of each conversation: the task, the run's shape and how it ended."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from safari.llm.fence import log_prompt
from safari.signals.ending import final_answer_step
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import head_and_tail
from safari.toolbox.view import RunView


class Lead(NamedTuple):
    """What a detector found at a step."""

    step: int
    summary: str


class Opening:
    def __init__(
        self,
        view: RunView,
        task: str,
        expected: str | None = None,
        findings: Sequence[Lead] = (),
        guesses: Sequence[int] = (),
        divergence: tuple[int, str, str]
        | None = None,  # the step, what this run did and what a passing one did
    ) -> None:
        self.view, run = view, view.run
        self._task = _in_full(view, task)
        self._later = [s.index for s in run.steps if voice_of(s) is Voice.PERSON and task not in s.text][-40:]
        self._expected, self._instructions = view.mask(expected or ""), view.mask(run.instructions)
        speakers = Counter(step.agent for step in run.steps).most_common(12)
        self._values = {
            "expected": self._expected,
            "instructions": self._instructions,
            "speakers": view.mask(", ".join(f"{name} ({steps})" for name, steps in speakers)),
            "answer": final_answer_step(run),
            "findings": findings,
            "guesses": guesses,
            "divergence": divergence,
        }

    def render(self, width: int, whole: bool) -> str:
        """About `width` characters, which the template shares out by how much each part matters."""
        unit = max(width - 400, 100) // 20
        task = head_and_tail(self._task, 7 * unit) if whole else self._requests(7 * unit)
        return log_prompt("loop/opening", view=self.view, task=task, unit=unit, whole=whole, **self._values)

    def requirements(self, width: int) -> str:
        """All that the run is measured against, for an evaluator."""
        given = {"Expected result": self._expected, "Standing instructions": self._instructions}
        lines = [f"{title}: {head_and_tail(text, width // 4)}" for title, text in given.items() if text]
        return "\n".join([self._requests(width - sum(map(len, lines))), *lines])

    def _requests(self, width: int) -> str:
        """The task, and what the user said later, since requests change."""
        task = head_and_tail(self._task, max(width // 2, width - 120 * len(self._later))) or "(not stated)"
        room = max(width - len(task), 0)
        steps = self._later[max(len(self._later) - room // 120, 0) :]
        lines = [f"  step {n}: {_ends(self.view.text(n), min(room // len(steps), 500))}" for n in steps]
        return "\n".join([task, "The user's last messages:", *lines]) if lines else task


def _in_full(view: RunView, task: str) -> str:
    """Some logs state only the task's first paragraph, and the user's opening message has the rest."""
    first = next((step for step in view.run.steps[:3] if voice_of(step) is Voice.PERSON), None)
    return view.text(first.index) if task and first and first.prose.startswith(task) else view.mask(task)


def _ends(message: str, width: int) -> str:
    """On one line, less its middle: a request often comes last."""
    line = " ".join(head_and_tail(message, 8 * width).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[len(line) - width // 2 :]}"
