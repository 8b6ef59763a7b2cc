"""Measuring a prompt on examples: by the outputs that it brings, or by how well it guides a judge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from safari.judging.asking import reply_room
from safari.judging.engine import JudgeOptions, judge
from safari.judging.rubric import Rubric
from safari.judging.subject import PAIRS, output_step, pair, part
from safari.judging.verdicts import Answer
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.usage import Usage
from safari.masking import masker
from safari.optimizing.generation import NoAnswer
from safari.resources import prompt
from safari.text.excerpts import head_and_tail
from safari.toolbox.view import RunView
from safari.trajectory import Run

PLACEHOLDER = re.compile(r"\{(input|context)\}")
_EXCERPT = 1200


@dataclass(frozen=True)
class Trial:
    """Tallies of questions: on one example, or added up over many."""

    passed: int = 0
    failed: int = 0
    unknown: int = 0
    failed_required: int = 0
    cases: tuple[str, ...] = ()  # one for each example with a failure, written for the model

    def __add__(self, other: "Trial") -> "Trial":
        return Trial(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def score(self, max_unknown: float) -> float | None:
        decided = self.passed + self.failed
        is_sound = decided and self.unknown / (decided + self.unknown) <= max_unknown
        return self.passed / decided if is_sound else None


class Objective(Protocol):
    @property
    def mode(self) -> str: ...

    @property
    def purpose(self) -> str:
        """What the prompt is for, told to the model that edits it."""

    @property
    def editor(self) -> Client: ...

    def attempt(self, candidate: str, run: Run, usage: Usage) -> Trial: ...


def _answers(
    run: Run, rubric: Rubric, client: Client, options: JudgeOptions, usage: Usage
) -> Sequence[Answer]:
    judgement = judge(run, rubric, client, options)
    usage.add(judgement.usage or Usage())
    if any(answer.cause == "budget" for answer in judgement.answers):
        raise NoAnswer(str(judgement.reason))
    return judgement.answers


def _case(run: Run, options: JudgeOptions, findings: Sequence[str]) -> tuple[str, ...]:
    if not findings:
        return ()
    view = RunView(run, masker(options.redact))
    if run.format == PAIRS:
        texts = {step.agent: view.text(step.index) for step in run.steps}
    else:
        final = output_step(run)
        texts = {"task": view.mask(run.task), "agent's last words": view.text(final.index) if final else ""}
    shown = [part(name, head_and_tail(text, _EXCERPT)) for name, text in texts.items()]
    return ("\n".join([*shown, part("findings", "\n".join(findings))]),)


@dataclass(frozen=True)
class SelfUpdate:
    """The model writes an output under the prompt, and then judges it."""

    editor: Client
    rubric: Rubric
    options: JudgeOptions
    mode = "self_update"

    @property
    def purpose(self) -> str:
        return prompt("optimize_self_purpose")

    def attempt(self, candidate: str, run: Run, usage: Usage) -> Trial:
        given = run.steps[0].text if run.format == PAIRS else run.task
        context = next((s.text for s in run.steps if run.format == PAIRS and s.agent == "context"), "")
        output = self._write(candidate, {"context": context, "input": given}, usage)
        if output is None:
            return Trial(unknown=len(self.rubric.questions))
        written = pair(given, output, context)
        answers = _answers(written, self.rubric, self.editor, self.options, usage)
        failed = [answer for answer in answers if answer.verdict == "no"]
        passed = sum(answer.verdict == "yes" for answer in answers)
        findings = [prompt("optimize_failed", question=a.asked.question, why=a.explanation) for a in failed]
        return Trial(
            passed,
            len(failed),
            len(answers) - passed - len(failed),
            sum(answer.asked.required for answer in failed),
            _case(written, self.options, findings),
        )

    def _write(self, candidate: str, fields: dict[str, str], usage: Usage) -> str | None:
        # No fence here: the prompt is measured as its owner's program would send it.
        mask, placed = masker(self.options.redact), PLACEHOLDER.findall(candidate)
        filled = PLACEHOLDER.sub(lambda match: mask(fields[match[1]]), mask(candidate))
        rest = [mask(text) for name, text in fields.items() if text and name not in placed]
        system, message = ("", [*rest, filled]) if "input" in placed or not rest else (filled, rest)
        request = Request(system, (UserTurn("\n\n".join(message)),), (), reply_room(self.editor))
        try:
            reply = self.editor.complete(request, usage, keep=lambda reply: reply.stop == "end")
        except ContextOverflow:
            return None
        except BudgetSpent as spent:
            raise NoAnswer(f"The budget is spent: {spent}.") from spent
        return reply.text if reply.stop == "end" and reply.text.strip() else None


@dataclass(frozen=True)
class CrossModel:
    """The prompt is a judge's guidance. A question passes where that judge agrees with a stronger one."""

    student: Client
    editor: Client  # the reference
    rubric: Rubric
    options: JudgeOptions
    mode = "cross_model"
    _reference: dict[int, Sequence[Answer]] = field(default_factory=dict)

    @property
    def purpose(self) -> str:
        return prompt("optimize_cross_purpose")

    def attempt(self, candidate: str, run: Run, usage: Usage) -> Trial:
        if id(run) not in self._reference:
            self._reference[id(run)] = _answers(run, self.rubric, self.editor, self.options, usage)
        answers = _answers(run, replace(self.rubric, guidance=candidate), self.student, self.options, usage)
        decided = [
            (own, reference)
            for own, reference in zip(answers, self._reference[id(run)], strict=True)
            if "unknown" not in (own.verdict, reference.verdict)
        ]
        findings = [
            prompt(
                "optimize_disagreed",
                question=own.asked.question,
                verdict=own.verdict,
                why=own.explanation,
                reference=reference.verdict,
                reference_why=reference.explanation,
            )
            for own, reference in decided
            if own.verdict != reference.verdict
        ]
        return Trial(
            passed=len(decided) - len(findings),
            failed=len(findings),
            unknown=len(answers) - len(decided),
            cases=_case(run, self.options, findings),
        )
