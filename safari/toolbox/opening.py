"""The first message of each conversation: the question, how the run ended, and what code knows of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from safari.llm.fence import log_prompt
from safari.signals.harness import is_from_person
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.abridging import Abridger
from safari.toolbox.ending import Ending
from safari.toolbox.question import shortened_task
from safari.toolbox.rules import standing_instructions
from safari.toolbox.user_words import UserWords
from safari.toolbox.view import RunView, without_colours

_FIXED_WORDS = 400  # characters of the template
_LONGEST_ENDING, _LONGEST_GRADER_OUTPUT = 4000, 6000
_GRADER_TAIL = 150_000  # characters; the verdicts come last


class Lead(NamedTuple):
    """What a detector found at a step."""

    step: int
    summary: str


class _Section(NamedTuple):
    weight: int  # its claim on the room, where not all sections fit
    render: Callable[[int], str]  # in about so many characters


@dataclass
class Opening:
    view: RunView
    expected: str = ""
    findings: Sequence[Lead] = ()
    changes: Sequence[str] = ()  # what a coding run changed, and how its tests ended
    divergence: tuple[int, str, str] | None = None  # a step, what this run did, and what a passing run did
    verdict: str = ""  # the grader's
    diagnosis: str = ""  # a model's reading of the grader's output
    ask: str = ""  # the user's complaint or question

    def render(self, width: int, whole: bool) -> str:
        """About `width` characters. If `whole`, the steps follow, so their ending is not repeated."""
        run = self.view.run
        sections = self._question() | {
            "said": _Section(3, partial(self._user.before, run.scope.start if whole else run.scope.stop)),
            "ending": _Section(4, lambda room: "" if whole else self.ending(room)),
            "grader_output": _Section(2 if self.diagnosis else 5, self._graded),
            "instructions": _Section(2, partial(head_and_tail, self.view.mask(run.instructions))),
            "changes": _Section(2, partial(head_and_tail, "\n".join(self.changes))),
            "findings": _Section(2, self.found),
            "divergence": _Section(2, self._divergence),
        }
        parts = _share_out(sections, width - _FIXED_WORDS)
        is_cut = parts["instructions"] != self.view.mask(run.instructions)
        system_step = next((step.index for step in run.steps[:5] if step.role == "system"), None)
        if whole and system_step in run.scope:
            system_step = None
        return self._rendered(parts, is_cut=is_cut, system_step=system_step, has_tools=True)

    def brief(self, width: int, first: int) -> str:
        """For a reader who sees only the piece that begins at `first`, and has no tool to read more."""
        sections = self._question() | {
            "said": _Section(3, partial(self._user.before, first)),
            "ending": _Section(3, lambda room: self.ending(min(room, width // 4))),
            "grader_output": _Section(3, lambda room: "" if self.diagnosis else self._graded(room)),
            "instructions": _Section(2, self._policy),
        }
        return self._rendered(_share_out(sections, width - _FIXED_WORDS // 2))

    def requirements(self, width: int, about: str = "") -> str:
        """All that the run is measured against. Of a long policy, the clauses nearest to `about` stay."""
        sections = self._question() | {
            "said": _Section(4, partial(self._user.before, self.view.run.scope.stop)),
            "grader_output": _Section(4, self._graded),
            "instructions": _Section(6, partial(self._policy, about=about)),
        }
        del sections["diagnosis"]  # it is a model's word, and no evidence
        return log_prompt("loop/facts", **_share_out(sections, width), verdict=self.verdict)

    def grading(self, width: int) -> str:
        """The task and the grader's output, with nothing of the run."""
        sections = {name: self._question()[name] for name in ("task", "expected")}
        parts = _share_out(sections | {"grader_output": _Section(28, self._grader_output)}, width)
        return log_prompt("loop/facts", **parts, verdict=self.verdict)

    def ending(self, width: int) -> str:
        return self._ending.render(min(width, _LONGEST_ENDING))

    def _question(self) -> dict[str, _Section]:
        mask = self.view.mask
        return {
            "task": _Section(14, partial(shortened_task, self._task)),
            "ask": _Section(8, partial(head_and_tail, mask(self.ask))),
            "expected": _Section(3, partial(head_and_tail, mask(self.expected))),
            "diagnosis": _Section(5, partial(head_and_tail, self.diagnosis)),
            "said_next": _Section(3, partial(self._user.after, self.view.run.scope.stop - 1)),
        }

    def _rendered(self, parts: dict[str, str], **notes: object) -> str:
        origins = self._ending.origins
        return log_prompt(
            "loop/opening", view=self.view, verdict=self.verdict, origins=origins, **parts, **notes
        )

    @cached_property
    def _task(self) -> str:
        """Some logs state only the task's first paragraph, and the user's opening message has the rest."""
        view, task = self.view, self.view.run.task
        opening = (view.run.steps[index] for index in view.run.scope[:3])
        first = next(filter(is_from_person, opening), None)
        return view.text(first.index) if task and first and first.prose.startswith(task) else view.mask(task)

    @cached_property
    def _user(self) -> UserWords:
        return UserWords(self.view)

    @cached_property
    def _ending(self) -> Ending:
        return Ending(self.view)

    @cached_property
    def _standing_instructions(self) -> str:
        return standing_instructions(self.view)

    def _policy(self, width: int, about: str = "") -> str:
        return Abridger(self.view, about).abridge_text(self._standing_instructions, width)

    def _graded(self, width: int) -> str:
        return self._grader_output(min(width, _LONGEST_GRADER_OUTPUT))

    def _grader_output(self, width: int) -> str:
        """A test log is mostly set-up and passes, so it is abridged as a step is."""
        output = without_colours(self.view.grader_output).strip()
        return Abridger(self.view).abridge_text(output[-_GRADER_TAIL:], width)

    def found(self, width: int) -> str:
        most = min(max(width // 150, 2), 10)
        shown, rest = self.findings[:most], self.findings[most:]
        share = min(max(width // max(len(shown), 1), 120), 300)
        lines = [f"step {step}: {one_line(summary, share)}" for step, summary in shown]
        return "\n".join([*lines, f"and {len(rest)} more, from step {rest[0].step}"] if rest else lines)

    def _divergence(self, width: int) -> str:
        if self.divergence is None:
            return ""
        step, here, there = self.divergence
        share = min(width // 2, 600)
        return f"at step {step}\nthis run: {one_line(here, share)}\npassing run: {one_line(there, share)}"


def _share_out(sections: dict[str, _Section], width: int) -> dict[str, str]:
    """Each section gets its weight's share of the room. What a short one leaves goes to the others."""
    width = max(width, 100)
    texts = {name: section.render(width) for name, section in sections.items()}
    waiting = sorted(filter(texts.get, texts), key=lambda name: len(texts[name]) / sections[name].weight)
    weights = sum(sections[name].weight for name in waiting)
    for name in waiting:
        share = max(width, 0) * sections[name].weight // weights
        if len(texts[name]) > share:
            texts[name] = sections[name].render(share)
        width -= len(texts[name])
        weights -= sections[name].weight
    return texts
