"""The first message of each conversation: the task, the run's shape and how it ended."""

from collections import Counter
from collections.abc import Sequence

from safari.investigation.comparison import Divergence
from safari.llm.fence import fence
from safari.ranking.faults import Fault
from safari.resources import prompt
from safari.signals.ending import final_answer_step
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.view import RunView

_FAINT_LEAD = 0.1  # below it, a lead's reason distracts the model more than it helps


class Opening:
    def __init__(
        self,
        view: RunView,
        task: str,
        expected: str | None = None,
        leads: Sequence[Fault] = (),
        parting: Divergence | None = None,
    ) -> None:
        self.view = view
        self._task = _in_full(view, task)
        self._later = [s.index for s in view.run.steps if voice_of(s) is Voice.PERSON and task not in s.text][
            -40:
        ]
        self._expected = view.mask(expected or "")
        self._instructions = view.mask(view.run.instructions)
        self._leads, self._parting = leads, parting
        speakers = Counter(step.agent for step in view.run.steps).most_common(12)
        self._speakers = view.mask(", ".join(f"{name} ({steps})" for name, steps in speakers))
        self._answer = final_answer_step(view.run)

    def render(self, width: int, whole: bool) -> str:
        """About `width` characters, shared out by how much each part matters."""
        view, unit = self.view, max(width - 400, 100) // 20
        facts = {
            "Task": head_and_tail(self._task, 7 * unit) if whole else self._requests(7 * unit),
            "Expected result": head_and_tail(self._expected, 2 * unit),
            "Speakers (steps)": one_line(self._speakers, max(2 * unit, 60)),
            "Standing instructions": head_and_tail(self._instructions, (7 if whole else 2) * unit),
        }
        if not whole:
            facts |= self._ending(min(3 * unit, 2000))
        listed = "\n".join(f"{title}: {fact}" for title, fact in facts.items() if fact)
        parts = [prompt("opening", steps=f"{view.last + 1:,}", last=view.last, facts=fence(listed))]
        if facts["Standing instructions"] != self._instructions:
            parts.append(prompt("opening_instructions"))
        if self._parting and self._parting.step is not None:
            did = (one_line(text, 2 * unit) for text in (self._parting.failed_did, self._parting.passing_did))
            sides = fence("this run: {}\npassing run: {}".format(*did))
            parts.append(prompt("opening_parting", step=self._parting.step, sides=sides))
        if self._leads:
            parts.append(prompt("opening_leads", leads=fence(_list_leads(self._leads, min(unit, 240)))))
        return "\n".join(parts)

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
        lines = [
            f"  step {step}: {_ends(self.view.text(step), min(room // len(steps), 500))}" for step in steps
        ]
        return "\n".join([task, "The user's last messages:", *lines]) if lines else task

    def _ending(self, width: int) -> dict[str, str]:
        view, answer = self.view, self._answer
        ending = {"Final answer": "none; the run stops in the middle of its work"}
        if answer is not None:
            ending = {
                f"Final answer or last word [{view.label(answer)}]": head_and_tail(view.text(answer), width)
                or "(empty)"
            }
        if view.last >= 0 and answer != view.last:
            ending[f"Last [{view.label(view.last)}]"] = (
                head_and_tail(view.text(view.last), width // 2) or "(empty)"
            )
        return ending


def _in_full(view: RunView, task: str) -> str:
    """Some logs state only the task's first paragraph, and the user's opening message has the rest."""
    opening = next((step for step in view.run.steps[:3] if voice_of(step) is Voice.PERSON), None)
    return (
        view.text(opening.index) if task and opening and opening.prose.startswith(task) else view.mask(task)
    )


def _ends(message: str, width: int) -> str:
    """On one line, less its middle: a request often comes last."""
    line = " ".join(head_and_tail(message, 8 * width).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[len(line) - width // 2 :]}"


def _list_leads(leads: Sequence[Fault], width: int) -> str:
    lines = [
        f"step {lead.step}: {one_line(lead.summary, width)}"
        for lead in leads
        if lead.confidence >= _FAINT_LEAD
    ]
    if faint := [f"step {lead.step}" for lead in leads if lead.confidence < _FAINT_LEAD]:
        lines.append(f"faint: {', '.join(faint)}")
    return "\n".join(lines)
