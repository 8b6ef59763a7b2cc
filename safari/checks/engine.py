"""Holding one run against checks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from safari.checks.calls import CallHistory
from safari.checks.check import Check
from safari.checks.result import CheckResult, Undecided, Violation
from safari.checks.rules import apply
from safari.checks.wording import violation
from safari.errors import InputError
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK, Mask
from safari.toolbox.view import RunView
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.llm.client import Client
    from safari.llm.local.models import LocalModel

_NO_MODEL = "A question needs a model: name one with --model."


def model_for(checks: Sequence[Check], settings: ModelSettings | None) -> "Client | LocalModel | None":
    """None unless a check is a question, so that SAFARI_MODEL costs the other kinds nothing."""
    if settings is None or not any(check.question for check in checks):
        return None
    from safari.judging.engine import open_model

    return open_model(settings)


def check_run(
    run: Run, checks: Sequence[Check], model: "Client | LocalModel | None" = None, mask: Mask = DEFAULT_MASK
) -> CheckResult:
    """Checks see the run as it was logged. Only what is reported, or sent to a model, is masked."""
    if not run.steps:
        raise InputError(f"{run.path or 'the run'} has no steps to check")
    view, history = RunView(run, mask), CallHistory(run)
    violations, undecided, usage = _ask([check for check in checks if check.question], run, model, mask)
    violations += _findings([check for check in checks if check.finding], view)
    lacking = []
    for check in (check for check in checks if check.tool):
        applied = apply(check, history)
        violations += [violation(check, call, value, history, view) for call, value in applied.broken]
        undecided += [
            Undecided(check.name, call.step, f"It cannot be worked out: {reason}.")
            for call, reason in applied.undecided
        ]
        lacking += [(check.name, what) for what in applied.lacking]
    return CheckResult(
        tuple(sorted(violations, key=lambda each: each.step)),
        tuple(undecided),
        len(checks),
        tuple(check.name for check in checks if check.tool and not history.calls_of(check.tool)),
        tuple(lacking),
        mask.is_on,
        usage,
    )


def _findings(checks: list[Check], view: RunView) -> list[Violation]:
    if not checks:
        return []
    from safari.detectors.scan import scan

    return [
        Violation(check.name, detection.step, finding.summary, finding.evidence)
        for detection in scan(view.run).at_end()
        for check in checks
        if check.finding == detection.kind and (finding := detection.finding(view.text, view.mask))
    ]


def _ask(
    checks: list[Check], run: Run, model: "Client | LocalModel | None", mask: Mask
) -> tuple[list[Violation], list[Undecided], Usage | None]:
    if not checks or model is None:
        return [], [Undecided(check.name, None, _NO_MODEL) for check in checks], None
    from safari.judging.engine import JudgeSettings, judge
    from safari.judging.rubric import assemble

    questions = list(dict.fromkeys(check.question for check in checks))
    judgement = judge(run, assemble(None, questions), model, JudgeSettings(mask=mask))
    answers = dict(zip(questions, judgement.answers, strict=True))
    violations, undecided = [], []
    for check in checks:
        answer = answers[check.question]
        if answer.verdict == "no":
            step = max((each.step for each in answer.evidence), default=len(run.steps) - 1)
            violations.append(Violation(check.name, step, answer.explanation, answer.evidence))
        elif answer.verdict == "unknown":
            undecided.append(Undecided(check.name, None, f"The question has no answer. {answer.explanation}"))
    return violations, undecided, judgement.usage
