"""The first message of each conversation: the task, the run's shape and how it ended."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from safari.llm.fence import log_prompt
from safari.signals.ending import final_answer_step
from safari.signals.harness import is_from_person, submission_step, submitted_patch
from safari.text.excerpts import head_and_tail
from safari.toolbox.abridging import Abridger
from safari.toolbox.patch_digest import patch_digest
from safari.toolbox.rules import policies
from safari.toolbox.view import RunView, without_colours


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
        divergence: tuple[int, str, str] | None = None,
        grader_log: str | None = None,
    ) -> None:
        """`divergence` is a step, what this run did there, and what a passing run did."""
        self.view, run = view, view.run
        self._task = _in_full(view, task)
        self._later = [s.index for s in run.steps if is_from_person(s) and not (task and task in s.text)][
            -40:
        ]
        self._expected, self._policy = view.mask(expected or ""), next(iter(policies(view)), "")
        self._grader_log = without_colours(view.mask(grader_log or "")).strip()
        speakers = Counter(step.agent for step in run.steps).most_common(12)
        self._values = {
            "expected": self._expected,
            "system_step": next((step.index for step in run.steps[:5] if step.role == "system"), None),
            "speakers": view.mask(", ".join(f"{name} ({steps})" for name, steps in speakers)),
            "findings": findings,
            "guesses": guesses,
            "divergence": divergence,
        }

    def render(self, width: int, whole: bool) -> str:
        """About `width` characters, which the template shares out by how much each part matters."""
        view, unit = self.view, max(width - 400, 100) // 20
        parts = {
            "task": head_and_tail(self._task, 7 * unit) if whole else self._requests(6 * unit),
            "outcome": "" if whole else self.outcome(min(5 * unit, 6000)),
            "grader_log": self._graded(5 * unit),
        }
        # With the whole run in view, the instructions get all that the other parts leave.
        left = 17 * unit - sum(map(len, parts.values())) - min(len(self._expected), 2 * unit)
        instructions = view.mask(view.run.instructions)
        parts["instructions"] = head_and_tail(instructions, max(left, 5 * unit) if whole else 2 * unit)
        is_cut = parts["instructions"] != instructions
        return log_prompt(
            "loop/opening", view=view, is_cut=is_cut, unit=unit, whole=whole, **parts, **self._values
        )

    def outcome(self, width: int) -> str:
        """How the run ended: its submitted diff, or its answer and its last step."""
        view, abridger = self.view, Abridger(self.view)
        if patch := submitted_patch(view.run):
            digest = patch_digest(view.text(patch[0])[patch[1] :], width)
            return f"Submitted diff [{view.label(patch[0])}]:\n{digest}"

        def shown(title: str, step: int, room: int) -> str:
            return f"{title} [{view.label(step)}]: {abridger.abridge(step, room)[0] or '(empty)'}"

        room, answer = min(width * 3 // 5, 2000), final_answer_step(view.run)
        if answer is not None:
            lines = [shown("Final answer or last word", answer, room)]
        elif (answer := submission_step(view.run)) is not None:
            lines = [shown("Submitted", answer, room)]
        else:
            lines = ["Final answer: none; the run stops in the middle of its work"]
        if view.last >= 0 and answer != view.last:
            lines.append(shown("Last", view.last, room // 2))
        return "\n".join(lines)

    def requirements(self, width: int, about: str = "") -> str:
        """All that the run is measured against. Of a long policy, the clauses nearest to `about` stay."""
        policy_width = max(width // 4, width - len(self._task) - 300 * len(self._later) - width // 4)
        given = {
            "Expected result": head_and_tail(self._expected, width // 4),
            "Standing instructions": Abridger(self.view, about).abridge_text(self._policy, policy_width),
        }
        lines = [f"{title}: {text}" for title, text in given.items() if text]
        lines += [f"The grader recorded: {self._graded(width // 4)}"] if self._grader_log else []
        return "\n".join([self._requests(max(width - sum(map(len, lines)), 0)), *lines])

    def _graded(self, width: int) -> str:
        """A test log is mostly passes, so it is abridged as a step is."""
        return Abridger(self.view).abridge_text(self._grader_log, width)

    def _requests(self, width: int) -> str:
        """The task, and what the user said later, since requests change."""
        task = head_and_tail(self._task, max(width // 2, width - 120 * len(self._later))) or "(not stated)"
        room = max(width - len(task), 0)
        steps = self._later[max(len(self._later) - room // 120, 0) :]
        lines = [f"  step {n}: {_ends(self.view.text(n), min(room // len(steps), 500))}" for n in steps]
        return "\n".join([task, "The user's last messages:", *lines]) if lines else task


def _in_full(view: RunView, task: str) -> str:
    """Some logs state only the task's first paragraph, and the user's opening message has the rest."""
    first = next((step for step in view.run.steps[:3] if is_from_person(step)), None)
    return view.text(first.index) if task and first and first.prose.startswith(task) else view.mask(task)


def _ends(message: str, width: int) -> str:
    """On one line, less its middle: a request often comes last."""
    line = " ".join(head_and_tail(message, 8 * width).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[len(line) - width // 2 :]}"
