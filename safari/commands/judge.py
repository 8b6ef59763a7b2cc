"""`safari judge` and `safari.judge`, with the options that `optimize` and `bench judge` share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, with_keywords
from safari.commands.options import PATHS, BatchOptions, DryRun, MaskOptions, ModelOptions, Runs
from safari.errors import InputError, UsageError

if TYPE_CHECKING:
    from safari.batch.stream import Batch
    from safari.judging.engine import JudgeSettings
    from safari.judging.rubric import Question, Rubric
    from safari.judging.verdicts import Judgement


def _one_rubric(given: list[str]) -> str:
    if len(given) > 1:  # taking only the last would drop questions unseen
        raise UsageError("give one --rubric, as each has its own task and guidance; -q adds questions")
    return given[0]


def _text_of(path: Path) -> str:
    from safari.storage import read_text

    return read_text(path).strip()


Guidance = Annotated[
    str | None,
    Flag(
        "Further instructions for the judge, as `optimize` writes them.",
        "FILE",
        typed_as=Path,
        parse=_text_of,
    ),
]


@dataclass(frozen=True, kw_only=True)
class QuestionOptions(MaskOptions):
    section = "Questions"

    questions: Annotated[
        "str | Iterable[str | Question]",
        Flag(
            "A yes/no question, where yes is good. Repeatable.",
            "TEXT",
            ("-q", "--question"),
            typed_as=list[str],
        ),
    ] = ()
    required: Annotated[
        str | Iterable[str],
        Flag(
            "A question, or a rubric's dimension, whose no trips the gate.",
            "TEXT",
            ("--require",),
            typed_as=list[str],
        ),
    ] = ()
    rubric: Annotated[
        "Rubric | str | Path | None",
        Flag(
            "A file, or consistency, summary, dialogue or agent.",
            "FILE|NAME",
            typed_as=list[str],
            parse=_one_rubric,
        ),
    ] = None
    votes: Annotated[int, Flag("Ask N times; the majority decides.", "N", least=1)] = 1
    max_unknown: Annotated[
        float, Flag("More unknown verdicts are inconclusive.", "SHARE", least=0, most=1)
    ] = 0.25
    max_turns: Annotated[
        int, Flag("Turns for one question about a text beyond the window.", "N", least=1)
    ] = 30
    concurrency: Annotated[int, Flag("Questions to ask at once.", "N", least=1)] = 8

    @property
    def has_questions(self) -> bool:
        return bool(self.questions or self.required or self.rubric)

    def assembled(self, guidance: str | None = None) -> "Rubric":
        from safari.judging.rubric import assemble

        questions = [self.questions] if isinstance(self.questions, str) else self.questions
        required = [self.required] if isinstance(self.required, str) else self.required
        rubric = assemble(self.rubric, questions, required)
        return rubric if guidance is None else replace(rubric, guidance=guidance)

    def judge_settings(self, dry_run: bool = False) -> "JudgeSettings":
        from safari.judging.engine import JudgeSettings

        return JudgeSettings(
            votes=self.votes,
            max_unknown=self.max_unknown,
            max_turns=self.max_turns,
            concurrency=self.concurrency,
            mask=self.masking,
            dry_run=dry_run,
        )


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(QuestionOptions, ModelOptions, BatchOptions):
    run: Annotated[Runs, PATHS] = field(kw_only=False)
    guidance: Guidance = None
    task: Annotated[str | None, Flag("What the text was meant to do. Default: the rubric's.", "TEXT")] = None
    fail_under: Annotated[float | None, Flag("Exit with 1 if a score is under X (0 to 1).", "X")] = None
    dry_run: DryRun = False


def judge(options: JudgeOptions) -> "Batch[Judgement]":
    from safari.judging import engine
    from safari.llm.client import Client

    if options.fail_under is not None and not 0 <= options.fail_under <= 1:
        raise UsageError("--fail-under is a score, from 0 to 1")
    model = engine.open_model(options.model_settings)
    rubric = options.assembled(options.guidance)
    if options.task:
        rubric = replace(rubric, task=options.task)
    settings = replace(options.judge_settings(options.dry_run), fail_under=options.fail_under)
    return options.batch(
        _with_pair_read(options.run),
        partial(engine.judge, rubric=rubric, model=model, options=settings),
        gate=(lambda result: result.gate().is_tripped) if settings.is_gated(rubric) else None,
        client=model if isinstance(model, Client) else None,
        reads_masked=True,
    )


@with_keywords(JudgeOptions)
def judge_one(options: JudgeOptions) -> "Judgement":
    """Answer yes/no questions about a run, or about a mapping with `input`, `output` and maybe `context`.

    `model` is "PROVIDER/NAME" or "local". `rubric` is a file or a built-in name; `questions` and
    `required` questions are added to it. The result's `score` is None where its `status` is
    "inconclusive", and its `fails()` is true unless the gate passes.
    Raises ProviderError if the provider fails.
    """
    return judge(options).only_result()


def _with_pair_read(given: Runs) -> Runs:
    """A mapping with no messages is a pair of `input` and `output`."""
    from safari.judging.subject import pair
    from safari.readers.formats.pairs import context_of

    if not isinstance(given, Mapping) or "messages" in given:
        return given
    if not all(isinstance(given.get(key), str) for key in ("input", "output")):
        raise InputError("a pair needs text under 'input' and 'output'")
    return pair(given["input"], given["output"], context_of(given))
