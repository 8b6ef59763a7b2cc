"""Judging a run by a rubric, with a hosted model or a local one."""

from dataclasses import dataclass, replace

from safari.errors import InputError, UsageError
from safari.judging.hosted import HostedJudge
from safari.judging.local import judge_locally
from safari.judging.rubric import Question, Rubric
from safari.judging.verdicts import MAX_UNKNOWN, Judgement
from safari.llm.budget import Ledger
from safari.llm.client import Client, connect
from safari.llm.local.models import LocalModel
from safari.llm.settings import ModelSettings
from safari.masking import DEFAULT_MASK, Mask
from safari.resources import prompt
from safari.signals.requests import without_later_requests
from safari.toolbox.view import RunView
from safari.trajectory import Run

NO_MODEL = """judging needs a model, and none is named. There are two choices:
  --model PROVIDER/NAME   a language model, such as anthropic/claude-haiku-4-5. It answers any question
                          about text of any length. It needs a key, and the text is sent to the provider.
                          cli/claude, cli/codex and cli/gemini use your signed-in coding agent, with no key.
  --model local           a small model on this machine's CPU, good for --rubric consistency. It needs no
                          key and sends no text. It downloads 3 GB once. Install: pip install '.[local]'
SAFARI_MODEL sets a default."""


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    votes: int = 1
    max_unknown: float = MAX_UNKNOWN
    max_turns: int = 30
    concurrency: int = 8
    mask: Mask = DEFAULT_MASK
    dry_run: bool = False
    fail_under: float | None = None

    def is_gated(self, rubric: Rubric) -> bool:
        return self.fail_under is not None or any(question.required for question in rubric.questions)


def open_model(settings: ModelSettings | None) -> Client | LocalModel:
    """Loads and sends nothing yet."""
    if settings is None or not settings.model:
        raise UsageError(NO_MODEL)
    local = LocalModel.named(settings.model)
    if local and settings.base_url:
        raise UsageError("--model local runs in this process; for a server, use --model openai/NAME")
    return local or connect(settings)


def open_writer(settings: ModelSettings | None, purpose: str, ledger: Ledger | None = None) -> Client:
    """A hosted model, for work that needs written replies: a local one only gives the odds of a yes."""
    if settings is None or LocalModel.named(settings.model):
        why = "--model local only answers questions" if settings else "none is named"
        raise UsageError(
            f"{purpose} needs a language model, and {why}. Name one such as --model "
            "anthropic/claude-sonnet-5-5, or a server of your own: --model openai/NAME --base-url URL"
        )
    return connect(settings, ledger)


def judge(
    run: Run, rubric: Rubric, model: Client | LocalModel, options: JudgeSettings | None = None
) -> Judgement:
    options = options or JudgeSettings()
    if not run.steps:
        raise InputError(f"{run.path or 'the run'} has no steps to judge")
    view = RunView(without_later_requests(run), options.mask.knowing(run))
    if run.request and run.request.number > 1:
        scope = prompt("judge/request", request=run.request)
        rubric = replace(rubric, guidance=f"{rubric.guidance}\n\n{scope}".strip())
    rubric = masked(rubric, view.mask)
    if isinstance(model, LocalModel):
        if options.votes > 1:
            raise UsageError("--votes needs a hosted model: a local one gives the same answer every time")
        model = replace(model, may_fall_back=False) if options.is_gated(rubric) else model
        judgement = judge_locally(view, rubric, model, dry_run=options.dry_run)
    else:
        hosted = HostedJudge(view, rubric, model, options.votes, options.max_turns)
        judgement = hosted.estimate() if options.dry_run else hosted.judge(options.concurrency)
    judgement = replace(
        judgement,
        rubric=rubric.name,
        max_unknown=options.max_unknown,
        redacted=options.mask.is_on,
        fail_under=options.fail_under,
    )
    if judgement.score is not None and (unknowns := judgement.count("unknown")):
        warning = f"the score leaves out unknown verdicts: {unknowns} of {len(judgement.answers)}"
        return replace(judgement, warnings=(*judgement.warnings, warning))
    return judgement


def masked(rubric: Rubric, mask: Mask) -> Rubric:
    questions = tuple(
        Question(mask(one.question), one.dimension, mask(one.violation), one.required)
        for one in rubric.questions
    )
    return replace(rubric, questions=questions, task=mask(rubric.task), guidance=mask(rubric.guidance))
