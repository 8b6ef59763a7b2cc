"""`safari judge`, and the options that `optimize` and `bench judge` share with it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from safari.cli.flags.common import BatchOptions, DryRun, InputOptions, Paths, Redact
from safari.cli.flags.model import ModelOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.judging.engine import JudgeOptions
    from safari.judging.rubric import Rubric

Guidance = Annotated[
    Path | None, Option(metavar="FILE", help="Further instructions for the judge, as `optimize` writes them.")
]


@dataclass(frozen=True)
class QuestionOptions:
    question: Annotated[
        list[str] | None,
        Option("-q", "--question", metavar="TEXT", help="A yes/no question, where yes is good. Repeatable."),
    ] = None
    require: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A question, or a rubric's dimension, whose no trips the gate."),
    ] = None
    rubric: Annotated[
        list[str] | None,
        Option(metavar="FILE|NAME", help="A file, or consistency, summary, dialogue or agent."),
    ] = None
    votes: Annotated[int, Option(min=1, metavar="N", help="Ask N times; the majority decides.")] = 1
    max_unknown: Annotated[
        float, Option(min=0, max=1, metavar="SHARE", help="More unknown verdicts are inconclusive.")
    ] = 0.25
    max_turns: Annotated[
        int, Option(min=1, metavar="N", help="Turns for one question about a text beyond the window.")
    ] = 30
    concurrency: Annotated[int, Option(min=1, metavar="N", help="Questions to ask at once.")] = 8
    redact: Redact = True

    @property
    def has_questions(self) -> bool:
        return bool(self.question or self.require or self.rubric)

    def assemble(self, guidance: Path | None = None) -> "Rubric":
        from safari.judging.rubric import assemble
        from safari.storage import read_text

        if self.rubric and len(self.rubric) > 1:  # taking only the last would drop questions unseen
            raise UsageError("give one --rubric, as each has its own task and guidance; -q adds questions")
        rubric = assemble(self.rubric[0] if self.rubric else None, self.question or (), self.require or ())
        return replace(rubric, guidance=read_text(guidance).strip()) if guidance else rubric

    def for_engine(self, dry_run: bool = False) -> "JudgeOptions":
        from safari.judging.engine import JudgeOptions

        return JudgeOptions(
            self.votes, self.max_unknown, self.max_turns, self.concurrency, self.redact, dry_run
        )


def judge(
    paths: Paths,
    asked: QuestionOptions,
    model: ModelOptions,
    inputs: InputOptions,
    batch: BatchOptions,
    fail_under: Annotated[
        float | None, Option(metavar="X", help="Exit with 1 if a score is under X (0 to 1).")
    ] = None,
    guidance: Guidance = None,
    task: Annotated[
        str | None, Option(metavar="TEXT", help="What the text was meant to do. Default: the rubric's.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Answer yes/no questions about runs, or about rows of input and output.

    Needs --model PROVIDER/NAME, or --model local for a small model on the CPU with no key.
    """
    from safari.cli.driver import drive
    from safari.judging import engine
    from safari.judging.verdicts import Judgement
    from safari.llm.client import Client
    from safari.reports.terminal.judge import VerdictsView

    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UsageError("--fail-under is a score, from 0 to 1")
    opened = engine.open_model(model.settings())
    rubric = asked.assemble(guidance)
    work = partial(
        engine.judge,
        rubric=replace(rubric, task=task) if task else rubric,
        model=opened,
        options=asked.for_engine(dry_run),
    )
    client = opened if isinstance(opened, Client) else None
    gate = partial(Judgement.fails, fail_under=fail_under)
    view = VerdictsView(fail_under)
    drive(paths, work, view, inputs, batch, gate, client=client, redact=asked.redact, reads_masked=True)
