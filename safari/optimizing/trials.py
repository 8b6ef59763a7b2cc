"""Measuring a prompt on examples: by the outputs that it brings, or by how well it guides a judge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from safari.errors import UsageError
from safari.judging.asking import reply_room
from safari.judging.engine import JudgeSettings, judge, open_writer
from safari.judging.rubric import Rubric
from safari.judging.subject import PAIRS, output_step, pair
from safari.judging.verdicts import Answer
from safari.llm.client import Client
from safari.llm.fence import fence
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.usage import Usage
from safari.optimizing.generation import NoAnswer
from safari.resources import prompt
from safari.text.excerpts import head_and_tail
from safari.toolbox.view import RunView
from safari.trajectory import Run

PLACEHOLDER = re.compile(r"\{(input|context)\}")
_EXCERPT = 1200  # characters


@dataclass
class Trial:
    """How one prompt did on some examples, counted in questions."""

    passed: int = 0
    failed: int = 0
    unknown: int = 0
    failed_required: int = 0
    cases: list[str] = field(default_factory=list)  # each example with a failure, written for the editor

    def score(self, max_unknown: float) -> float | None:
        """The share that passed, or None if too many verdicts are unknown."""
        decided = self.passed + self.failed
        is_sound = decided and self.unknown / (decided + self.unknown) <= max_unknown
        return self.passed / decided if is_sound else None


@dataclass
class Objective:
    """With a `reference`, the prompt is guidance for `model` as a judge, which should agree with it.

    Without one, `model` writes an output under the prompt, and judges that itself.
    """

    model: Client
    rubric: Rubric
    options: JudgeSettings
    reference: Client | None = None
    usage: Usage = field(default_factory=Usage)
    _reference_answers: dict[int, Sequence[Answer]] = field(default_factory=dict)  # by the run's id()

    def attempt(self, candidate: str, run: Run, trial: Trial) -> None:
        """Try the prompt on one example, and add the result to `trial`."""
        if not self.reference:
            self._write_and_judge(candidate, run, trial)
            return
        if id(run) not in self._reference_answers:
            self._reference_answers[id(run)] = self._answers(run, self.rubric, self.reference)
        answers = self._answers(run, replace(self.rubric, guidance=candidate), self.model)
        self._tally(run, list(zip(answers, self._reference_answers[id(run)], strict=True)), trial)

    def _write_and_judge(self, candidate: str, run: Run, trial: Trial) -> None:
        given, context = run.steps[0].text if run.format == PAIRS else run.task, context_in(run)
        output = self._write(candidate, {"context": context, "input": given}, run)
        if output is None:
            trial.unknown += len(self.rubric.questions)
            return
        written = pair(given, output, context)
        answers = self._answers(written, self.rubric, self.model)
        trial.failed_required += sum(answer.asked.required and answer.verdict == "no" for answer in answers)
        self._tally(written, [(answer, None) for answer in answers], trial)

    def _answers(self, run: Run, rubric: Rubric, client: Client) -> Sequence[Answer]:
        judgement = judge(run, rubric, client, self.options)
        self.usage.add(judgement.usage or Usage())
        if any(answer.cause == "budget" for answer in judgement.answers):
            raise NoAnswer(str(judgement.reason))
        return judgement.answers

    def _tally(self, run: Run, answers: Sequence[tuple[Answer, Answer | None]], trial: Trial) -> None:
        """An answer passes if its verdict is that of the reference's answer beside it, or else a yes."""
        findings = []
        for answer, reference in answers:
            wanted = reference.verdict if reference else "yes"
            if "unknown" in (answer.verdict, wanted):
                trial.unknown += 1
            elif answer.verdict == wanted:
                trial.passed += 1
            else:
                trial.failed += 1
                findings.append((answer, reference))
        if findings:
            texts = _excerpts(RunView(run, self.options.mask))
            trial.cases.append(prompt("optimize/case", texts=texts, findings=findings, fence=fence))

    def _write(self, candidate: str, fields: dict[str, str], run: Run) -> str | None:
        # No fence here: the prompt is measured as its owner's program would send it.
        mask, placed = self.options.mask.knowing(run), PLACEHOLDER.findall(candidate)
        filled = PLACEHOLDER.sub(lambda match: mask(fields[match[1]]), mask(candidate))
        rest = [mask(text) for name, text in fields.items() if text and name not in placed]
        if rest and "input" not in placed:
            system, message = filled, rest
        else:
            system, message = "", [*rest, filled]
        request = Request(system, (UserTurn("\n\n".join(message)),), (), reply_room(self.model))
        try:
            reply = self.model.complete(request, self.usage, keep=lambda reply: reply.stop == "end")
        except ContextOverflow:
            return None
        except BudgetSpent as spent:
            raise NoAnswer(f"The budget is spent: {spent}.") from spent
        return reply.text if reply.stop == "end" and reply.text.strip() else None


def context_in(run: Run) -> str:
    return next((step.text for step in run.steps if run.format == PAIRS and step.agent == "context"), "")


def _excerpts(view: RunView) -> dict[str, str]:
    run = view.run
    if run.format == PAIRS:
        texts = {step.agent: view.text(step.index) for step in run.steps}
    else:
        final = output_step(run)
        texts = {"task": view.mask(run.task), "agent's last words": view.text(final.index) if final else ""}
    return {name: head_and_tail(text, _EXCERPT) for name, text in texts.items()}


def open_reference(client: Client, model: str | None, base_url: str | None) -> Client | None:
    """The stronger judge, if one is named. It has the settings of `client`, and shares its budget."""
    if base_url and not model:
        raise UsageError("--reference-base-url needs --reference-model")
    settings = replace(client.settings, model=model or "", base_url=base_url)
    return open_writer(settings, "the reference", client.ledger) if model else None
