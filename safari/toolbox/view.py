"""A run as it may be shown: masked, and addressed by step number."""

import re
from collections.abc import Callable

from safari.masking import DEFAULT_MASK, Mask
from safari.signals.harness import is_harness_message
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import one_line
from safari.trajectory import Run

Measure = Callable[[str], int]
EMPTY = "(empty)"  # how a step with no text is shown
COLOUR_CODE = r"(?:\x1b|\\++u001[bB])\[[0-9;?]{0,30}[A-Za-z]"  # as a terminal gets it, or escaped in JSON


def without_colours(text: str) -> str:
    return re.sub(COLOUR_CODE, "", text)


class BadCall(ValueError):
    """A tool was used wrongly. The message says how to mend the call."""


class RunView:
    def __init__(self, run: Run, mask: Mask = DEFAULT_MASK, grader_output: str = "") -> None:
        self.run = run
        self.mask = mask.knowing(run)
        self.grader_output = self.mask(grader_output)  # no step, but it can be read and quoted
        self.last = len(run.steps) - 1
        self._masked: dict[int, str] = {}

    def text(self, step: int) -> str:
        if step not in self._masked:
            self._masked[step] = self.mask(self.run.steps[step].text)
        return self._masked[step]

    def agent(self, step: int) -> str:
        return self.mask(self.run.steps[step].agent)

    def speaker(self, step: int) -> str:
        """The agent's name, except that what a harness sends in the user's role is called the harness's."""
        return "harness" if is_harness_message(self.run.steps[step]) else self.agent(step)

    def label(self, index: int) -> str:
        """`step 12 · billing (assistant)`"""
        step = self.run.steps[index]
        role = "" if step.agent.lower() == step.role else f" ({step.role})"
        return (
            f"step {index} · {one_line(self.speaker(index), 60)}{role}{' · ERROR' if step.is_error else ''}"
        )

    def turns(self) -> list[int]:
        """The steps in which an agent speaks or acts, of those that are in question."""
        return [step for step in self.run.scope if voice_of(self.run.steps[step]) is Voice.AGENT]

    def has(self, step: int) -> bool:
        return 0 <= step <= self.last

    def no_such_step(self, step: int) -> str:
        return f"There is no step {step}: the run has steps 0 to {self.last}."

    def require(self, step: int) -> int:
        if not self.has(step):
            raise BadCall(self.no_such_step(step))
        return step

    def between(self, start: int | None, end: int | None) -> range:
        """The steps from `start` to `end`, both included, clamped to the run."""
        if start is not None and end is not None and start > end:
            raise BadCall(f"The range {start}:{end} ends before it starts.")
        first = min(max(start or 0, 0), max(self.last, 0))
        return range(first, (self.last if end is None else min(max(end, 0), self.last)) + 1)


def widest_fit(render: Callable[[int], str], tokens: int, measure: Measure) -> tuple[str, int]:
    """Render with ever fewer characters until the text fits `tokens`; give it with that width.

    Where even the narrowest rendering is too large, that is returned: the caller checks the whole.
    """
    width = max(tokens, 0) * 4
    while True:
        text = render(width)
        size = measure(text)
        if size <= tokens or width == 0:
            return text, width
        width = max(int(min(width, len(text)) * 0.95 * tokens / size), 0)
